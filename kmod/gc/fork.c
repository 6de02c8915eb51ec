// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Giving a forked child a collector of its own. */
#include <linux/err.h>

#include "gc/cycle.h"
#include "gc/gc.h"
#include "gc/heap/salvage.h"
#include "gc/work/cards.h"
#include "gc/work/steering.h"

void kgc_gc_fork_prepare(struct kgc_gc *gc)
{
	kgc_cycle_park(gc);
	mutex_lock(&gc->space.lock);
}

void kgc_gc_fork_parent(struct kgc_gc *gc)
{
	mutex_unlock(&gc->space.lock);
	if (gc->activity == KGC_IDLE)
		kgc_cycle_unpark(gc);
}

/* The record of what was written stays with the parent, and so does the marker. */
static void start_child(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->wanted, 0);
	if (gc->activity != KGC_IDLE) {
		gc->activity = KGC_BROKEN;
		return;
	}
	kgc_cycle_abandon(gc);
	kgc_cards_merge(gc, KGC_SET_DIRTY, KGC_SET_OLD);
}

void kgc_gc_fork_child(struct kgc_gc *gc)
{
	mutex_unlock(&gc->space.lock);
	start_child(gc);
}

/* Their lists and locks may be half-way through a change, so their memory is left as it is. */
static void forget_helpers(struct kgc_gc *gc)
{
	memset(&gc->workers[1], 0, sizeof(gc->workers) - sizeof(gc->workers[0]));
	gc->nr_allocated = 1;
	gc->nr_workers = 1;
	memset(&gc->job, 0, sizeof(gc->job));
	gc->cycle->running = false;
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++)
		kgc_bag_init(&gc->cycle->found[type]);
}

void kgc_gc_fork_unprepared(struct kgc_gc *gc)
{
	forget_helpers(gc);
	if (!mutex_trylock(&gc->space.lock)) {
		mutex_init(&gc->space.lock);
		mutex_lock(&gc->space.lock);
		kgc_space_salvage(&gc->space);
		kgc_publish(gc);
	}
	kgc_gc_fork_child(gc);
}

static void copy_chunk(struct kgc_gc *gc, const struct kgc_gc *parent, u32 index)
{
	const struct kgc_place *from = &parent->space.places[index];
	const struct kgc_place *to = &gc->space.places[index];
	struct kgc_chunk *chunk = to->chunk;
	u32 page;

	*chunk = *from->chunk;
	memcpy(to->map->pages, from->map->pages, sizeof(to->map->pages));
	for_each_set_bit(page, chunk->sets[KGC_SET_USED], KGC_CHUNK_PAGES) {
		memcpy(&to->words[page * KGC_PAGE_WORDS], &from->words[page * KGC_PAGE_WORDS],
		       KGC_PAGE_SIZE);
		memcpy(&to->map->state[page * KGC_PAGE_SLOTS],
		       &from->map->state[page * KGC_PAGE_SLOTS], KGC_PAGE_SLOTS);
	}
}

/* The links that came with the copy are the parent's. */
static void relink_pools(struct kgc_gc *gc, const struct kgc_gc *parent, struct kgc_chunk *chunk)
{
	struct kgc_span span;

	kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_BLOCKS) {
		struct kgc_block *block = kgc_block_at(&gc->space, span.offset);

		INIT_LIST_HEAD(&block->pool);
		if (!list_empty(&kgc_block_at(&parent->space, span.offset)->pool))
			list_add(&block->pool, &span.kind->pools[span.size_class]);
	}
}

/* Commits what the parent has; it may gain or lose chunks meanwhile. */
static int commit_like(struct kgc_gc *gc, struct kgc_gc *parent)
{
	for (u32 index = 0;; index++) {
		struct kgc_chunk *chunk;
		int err;

		mutex_lock(&parent->space.lock);
		chunk = kgc_chunk_from(&parent->space, index);
		if (chunk)
			index = chunk->index;
		mutex_unlock(&parent->space.lock);
		if (!chunk)
			return 0;
		if (index < kgc_nr_places(&gc->space) && kgc_chunk_at(&gc->space, index))
			continue;
		err = kgc_os_killed() ? -EINTR : kgc_space_commit(&gc->space, index, true);
		if (err)
			return err;
	}
}

static bool has_all_chunks(const struct kgc_gc *gc, const struct kgc_gc *parent)
{
	struct kgc_chunk *chunk;

	kgc_for_each_chunk(chunk, &parent->space)
		if (chunk->index >= kgc_nr_places(&gc->space) ||
		    !kgc_chunk_at(&gc->space, chunk->index))
			return false;
	return true;
}

static int copy(struct kgc_gc *gc, const struct kgc_gc *parent)
{
	u64 committed = gc->space.bytes.committed;
	struct kgc_chunk *chunk;
	int err;

	lockdep_assert_held(&parent->space.lock);
	err = kgc_kinds_clone(&gc->space, &parent->space);
	if (err)
		return err;
	kgc_for_each_chunk(chunk, &parent->space) {
		copy_chunk(gc, parent, chunk->index);
		cond_resched();
	}
	gc->activity = parent->activity;
	/* A safepoint changes the rest without the lock. */
	if (gc->activity != KGC_IDLE)
		return 0;

	kgc_for_each_chunk(chunk, &gc->space)
		relink_pools(gc, parent, chunk);
	gc->space.unswept = parent->space.unswept;
	gc->space.bytes = parent->space.bytes;
	gc->space.bytes.committed = committed;
	gc->policy = parent->policy;
	gc->space.frees = parent->space.frees;
	*gc->status = *parent->status;
	bitmap_copy(gc->space.displacements, parent->space.displacements, KGC_MAX_DISPLACEMENT);
	kgc_publish(gc);
	return kgc_tables_clone(gc, parent);
}

/* The two space locks never nest, so the child's chunks are committed before the copy. */
static int commit_and_copy(struct kgc_gc *gc, struct kgc_gc *parent)
{
	for (;;) {
		int err = commit_like(gc, parent);
		bool ready;

		if (err)
			return err;
		mutex_lock(&parent->space.lock);
		ready = has_all_chunks(gc, parent);
		if (ready)
			err = copy(gc, parent);
		mutex_unlock(&parent->space.lock);
		if (ready)
			return err;
	}
}

struct kgc_gc *kgc_gc_clone(struct kgc_gc *parent, struct kgc_os *os, struct kgc_status *status)
{
	struct kgc_gc *gc = kgc_gc_create(&(struct kgc_gc_params){
		.os = os,
		.status = status,
		.base = parent->space.base,
		.reserved = parent->space.reserved,
		.flags = parent->space.flags,
		.root_tag_mask = parent->root_tag_mask,
		.root_tag = parent->root_tag,
		.pinned = parent->pinned,
	});
	int err;

	if (IS_ERR(gc))
		return gc;
	err = commit_and_copy(gc, parent);
	if (err) {
		kgc_gc_destroy(gc);
		return ERR_PTR(err);
	}
	start_child(gc);
	return gc;
}
