// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Committing and releasing chunks. */
#include "gc/heap/object.h"

u64 kgc_space_limit(const struct kgc_gc *gc)
{
	u64 limit = kgc_option(gc, KGC_OPT_MAX_HEAP) ?: gc->reserved;

	return clamp_t(u64, limit, KGC_CHUNK_SIZE, gc->reserved);
}

/* Whether blocks may take @pages more. A heap whose limit is lowered can still use what it had. */
bool kgc_space_admits(const struct kgc_gc *gc, u32 pages)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;

	return READ_ONCE(bytes->blocks) + kgc_page_offset(pages) <=
	       max(kgc_space_limit(gc), bytes->committed - bytes->overdraft);
}

/* If even a full pause leaves the free pages too scattered, a large object gets chunks of its own. */
static u64 committable(const struct kgc_gc *gc, u32 pages)
{
	u64 bytes = round_up(kgc_space_limit(gc), KGC_CHUNK_SIZE);

	return pages > KGC_MAX_BLOCK_PAGES && kgc_memory_is_short(gc) ? 2 * bytes : bytes;
}

static bool make_place(struct kgc_gc *gc, u32 index)
{
	struct kgc_space *space = &gc->space;
	bool parked, made;

	if (index < space->room)
		return true;
	parked = kgc_cycle_park(gc);
	mutex_lock(&space->lock);
	made = __kgc_vec_reserve(gc->os, (void **)&space->places, &space->room, index + 1,
				 sizeof(*space->places));
	mutex_unlock(&space->lock);
	if (parked)
		kgc_cycle_unpark(gc);
	return made;
}

int kgc_space_commit(struct kgc_gc *gc, u32 index, bool dense)
{
	struct kgc_space *space = &gc->space;
	struct kgc_memory memory;
	struct kgc_chunk *chunk;
	int err;

	if (!make_place(gc, index))
		return -ENOMEM;
	chunk = kgc_os_alloc(gc->os, sizeof(*chunk));
	if (!chunk)
		return -ENOMEM;
	err = kgc_os_commit(gc->os, index, dense, &memory);
	if (err) {
		kgc_os_free(chunk);
		return err;
	}
	chunk->index = index;
	chunk->free_pages = KGC_CHUNK_PAGES;

	mutex_lock(&space->lock);
	space->places[index].chunk = chunk;
	space->places[index].words = memory.words;
	/* The marker takes no lock; pairs with kgc_chunk_at() and the marking loop. */
	smp_store_release(&space->places[index].map, memory.map);
	WRITE_ONCE(space->nr_places, max(space->nr_places, index + 1));
	space->bytes.committed += KGC_CHUNK_SIZE;
	space->bytes.overdraft = space->bytes.committed -
				 min(space->bytes.committed, kgc_space_limit(gc));
	kgc_run_freed(gc, index * KGC_CHUNK_PAGES);
	kgc_gc_publish(gc);
	mutex_unlock(&space->lock);
	return 0;
}

static int commit_holes(struct kgc_gc *gc, const struct kgc_run *run)
{
	u32 first = run->page / KGC_CHUNK_PAGES;
	u32 last = (run->page + run->pages - 1) / KGC_CHUNK_PAGES;
	u64 bytes = gc->space.bytes.committed;
	int err = 0;

	for (u32 i = first; i <= last; i++)
		if (i >= kgc_nr_places(gc) || !kgc_chunk_at(gc, i))
			bytes += KGC_CHUNK_SIZE;
	if (bytes > committable(gc, run->pages) || !kgc_space_admits(gc, run->pages))
		return -ENOMEM;
	for (u32 i = first; !err && i <= last; i++) {
		if (kgc_os_killed())
			return -EINTR;
		if (i >= kgc_nr_places(gc) || !kgc_chunk_at(gc, i))
			err = kgc_space_commit(gc, i, run->pages <= KGC_MAX_BLOCK_PAGES);
	}
	return err;
}

/* Commits what it takes to have a free run of @pages; no more than a chunk means a whole chunk. */
int kgc_space_grow(struct kgc_gc *gc, u32 pages)
{
	struct kgc_run run = { .pages = pages, .holes = true };
	bool found;

	if (pages <= KGC_CHUNK_PAGES) {
		u32 index = 0;

		while (index < kgc_nr_places(gc) && kgc_chunk_at(gc, index))
			index++;
		run.page = index * KGC_CHUNK_PAGES;
		found = index < gc->reserved >> KGC_CHUNK_SHIFT;
	} else {
		mutex_lock(&gc->space.lock);
		found = kgc_run_find(gc, &run);
		mutex_unlock(&gc->space.lock);
	}
	return found ? commit_holes(gc, &run) : -ENOMEM;
}

static void release(struct kgc_gc *gc, u32 index)
{
	struct kgc_chunk *chunk = kgc_chunk_at(gc, index);

	mutex_lock(&gc->space.lock);
	gc->space.places[index] = (struct kgc_place){};
	gc->space.bytes.committed -= KGC_CHUNK_SIZE;
	gc->space.bytes.overdraft -= min(gc->space.bytes.overdraft, KGC_CHUNK_SIZE);
	kgc_gc_publish(gc);
	mutex_unlock(&gc->space.lock);
	kgc_os_release(gc->os, index);
	kgc_os_free(chunk);
	cond_resched();
}

/* Returns whether an empty chunk was spared, for not having been idle yet or for I/O. */
static bool release_empty(struct kgc_gc *gc, bool only_idle)
{
	bool parked = kgc_cycle_park(gc), spared = false;

	for (u32 i = 0; i < kgc_nr_places(gc); i++) {
		struct kgc_chunk *chunk = kgc_chunk_at(gc, i);

		if (!chunk || chunk->closed || chunk->free_pages < KGC_CHUNK_PAGES)
			continue;
		if ((only_idle && !chunk->idle) || kgc_os_pinned(gc->os, i, 0, KGC_CHUNK_PAGES))
			chunk->idle = spared = true;
		else
			release(gc, i);
	}
	if (parked)
		kgc_cycle_unpark(gc);
	return spared;
}

void kgc_space_release_empty(struct kgc_gc *gc)
{
	release_empty(gc, false);
}

bool kgc_gc_trim(struct kgc_gc *gc)
{
	if (gc->activity != KGC_IDLE)
		return gc->activity != KGC_BROKEN;

	/* Nobody else will, if the owner has gone idle and lends no worker. */
	mutex_lock(&gc->space.lock);
	while (kgc_sweep_next(gc))
		cond_resched();
	mutex_unlock(&gc->space.lock);
	return release_empty(gc, true);
}

void kgc_space_destroy(struct kgc_gc *gc)
{
	for (u32 i = 0; i < kgc_nr_places(gc); i++)
		if (kgc_chunk_at(gc, i))
			release(gc, i);
	kgc_os_free(gc->space.places);
}
