// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Committing and releasing chunks, and their sets of pages. */
#include "gc/base/status.h"
#include "gc/heap/runs.h"
#include "gc/heap/space.h"

void kgc_pages_assign(struct kgc_space *space, enum kgc_set set, u32 page, u32 pages, bool value)
{
	while (pages) {
		unsigned long *word = kgc_place_of(space, page)->chunk->sets[set] +
				      page % KGC_CHUNK_PAGES / BITS_PER_LONG;
		u32 count = min_t(u32, pages, BITS_PER_LONG - page % BITS_PER_LONG);
		unsigned long bits = ~0UL >> (BITS_PER_LONG - count) << page % BITS_PER_LONG;

		*word = value ? *word | bits : *word & ~bits;
		if (value && kgc_set_wakes(set))
			kgc_chunk_wake(space, page / KGC_CHUNK_PAGES);
		page += count;
		pages -= count;
	}
}

u64 kgc_space_limit(const struct kgc_space *space)
{
	u64 limit = kgc_option(space->status, KGC_OPT_MAX_HEAP) ?: space->reserved;

	return clamp_t(u64, limit, KGC_CHUNK_SIZE, space->reserved);
}

/* Whether blocks may take @pages more. A heap whose limit is lowered can still use what it had. */
bool kgc_space_admits(const struct kgc_space *space, u32 pages)
{
	const struct kgc_accounts *bytes = &space->bytes;

	return READ_ONCE(bytes->blocks) + kgc_page_offset(pages) <=
	       max(kgc_space_limit(space), bytes->committed - bytes->overdraft);
}

/* If even a full pause leaves the free pages too scattered, a large object gets chunks of its own. */
static u64 committable(const struct kgc_space *space, u32 pages, bool last_resort)
{
	u64 bytes = round_up(kgc_space_limit(space), KGC_CHUNK_SIZE);

	return pages > KGC_MAX_BLOCK_PAGES && last_resort ? 2 * bytes : bytes;
}

void kgc_space_publish(struct kgc_space *space)
{
	const struct kgc_accounts *bytes = &space->bytes;
	struct kgc_status *status = space->status;

	WRITE_ONCE(status->top, (u64)space->nr_places << KGC_CHUNK_SHIFT);
	WRITE_ONCE(status->committed_bytes, bytes->committed);
	WRITE_ONCE(status->block_bytes, bytes->blocks);
	WRITE_ONCE(status->old_bytes, bytes->old);
	WRITE_ONCE(status->young_bytes, bytes->young);
	WRITE_ONCE(status->allocated_bytes, bytes->allocated);
}

/* The four arrays share one allocation, so that they always have the same room. */
bool kgc_space_reserve(struct kgc_space *space, u32 nr_places)
{
	size_t room = round_up(max_t(size_t, nr_places, 2 * space->room), BITS_PER_LONG);
	size_t longs = room / BITS_PER_LONG, old_longs = space->room / BITS_PER_LONG;
	struct kgc_run_bounds *bounds;
	unsigned long *active, *cold;
	struct kgc_place *places;

	if (nr_places <= space->room)
		return true;
	places = kgc_os_alloc(space->os, room * sizeof(*places) +
						 longs * (2 * sizeof(long) + sizeof(*bounds)));
	if (!places)
		return false;
	active = (unsigned long *)(places + room);
	cold = active + longs;
	bounds = (struct kgc_run_bounds *)(cold + longs);
	if (space->room) {
		memcpy(places, space->places, space->room * sizeof(*places));
		memcpy(active, space->active, old_longs * sizeof(long));
		memcpy(cold, space->cold, old_longs * sizeof(long));
		memcpy(bounds, space->bounds, old_longs * sizeof(*bounds));
	}
	kgc_os_free(space->places);
	space->places = places;
	space->active = active;
	space->cold = cold;
	space->bounds = bounds;
	space->room = room;
	return true;
}

void kgc_space_wake_all(struct kgc_space *space)
{
	struct kgc_chunk *chunk;

	kgc_for_each_chunk(chunk, space)
		kgc_chunk_wake(space, chunk->index);
}

/* Unless @index is below space->room already, nobody may be looking at the places unlocked. */
bool kgc_space_make_place(struct kgc_space *space, u32 index)
{
	bool made;

	if (index < space->room)
		return true;
	mutex_lock(&space->lock);
	made = kgc_space_reserve(space, index + 1);
	mutex_unlock(&space->lock);
	return made;
}

int kgc_space_commit(struct kgc_space *space, u32 index, bool dense)
{
	struct kgc_memory memory;
	struct kgc_chunk *chunk;
	int err;

	if (!kgc_space_make_place(space, index))
		return -ENOMEM;
	chunk = kgc_os_alloc(space->os, sizeof(*chunk));
	if (!chunk)
		return -ENOMEM;
	err = kgc_os_commit(space->os, index, dense, &memory);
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
				 min(space->bytes.committed, kgc_space_limit(space));
	kgc_runs_freed(space, index * KGC_CHUNK_PAGES, KGC_CHUNK_PAGES);
	kgc_chunk_wake(space, index);
	kgc_space_publish(space);
	mutex_unlock(&space->lock);
	return 0;
}

static bool is_hole(const struct kgc_space *space, u32 index)
{
	return index >= kgc_nr_places(space) || !kgc_chunk_at(space, index);
}

static bool find_holes(struct kgc_space *space, struct kgc_page_run *run)
{
	u32 index = 0;
	bool found;

	if (run->pages <= KGC_CHUNK_PAGES) {
		while (!is_hole(space, index))
			index++;
		run->page = index * KGC_CHUNK_PAGES;
		return index < space->reserved >> KGC_CHUNK_SHIFT;
	}
	mutex_lock(&space->lock);
	found = kgc_runs_find(space, run);
	mutex_unlock(&space->lock);
	return found;
}

/*
 * Finds what to commit for a free run of @pages, if the limit allows it. No more than a chunk means
 * a whole chunk.
 */
bool kgc_space_plan_growth(struct kgc_space *space, u32 pages, bool last_resort,
			   struct kgc_growth *growth)
{
	struct kgc_page_run run = { .pages = pages, .holes = true };
	u64 bytes = space->bytes.committed;

	if (!find_holes(space, &run))
		return false;
	growth->first = run.page / KGC_CHUNK_PAGES;
	growth->last = (run.page + pages - 1) / KGC_CHUNK_PAGES;
	growth->dense = pages <= KGC_MAX_BLOCK_PAGES;
	for (u32 i = growth->first; i <= growth->last; i++)
		if (is_hole(space, i))
			bytes += KGC_CHUNK_SIZE;
	return bytes <= committable(space, pages, last_resort) && kgc_space_admits(space, pages);
}

int kgc_space_grow(struct kgc_space *space, const struct kgc_growth *growth)
{
	int err = 0;

	for (u32 i = growth->first; !err && i <= growth->last; i++) {
		if (kgc_os_killed())
			return -EINTR;
		if (is_hole(space, i))
			err = kgc_space_commit(space, i, growth->dense);
	}
	return err;
}

static void release(struct kgc_space *space, u32 index)
{
	struct kgc_chunk *chunk = kgc_chunk_at(space, index);

	mutex_lock(&space->lock);
	space->places[index] = (struct kgc_place){};
	__clear_bit(index, space->active);
	__clear_bit(index, space->cold);
	space->bytes.committed -= KGC_CHUNK_SIZE;
	space->bytes.overdraft -= min(space->bytes.overdraft, KGC_CHUNK_SIZE);
	kgc_space_publish(space);
	mutex_unlock(&space->lock);
	kgc_os_release(space->os, index);
	kgc_os_free(chunk);
	cond_resched();
}

/*
 * Nobody may be looking at the places unlocked. Returns whether an empty chunk was spared, for not
 * having been idle yet or for I/O.
 */
bool kgc_space_release_empty(struct kgc_space *space, bool only_idle)
{
	bool spared = false;

	for (u32 i = 0; i < kgc_nr_places(space); i++) {
		struct kgc_chunk *chunk = kgc_chunk_at(space, i);

		if (!chunk || chunk->closed || chunk->free_pages < KGC_CHUNK_PAGES)
			continue;
		if ((only_idle && !chunk->idle) || kgc_os_pinned(space->os, i, 0, KGC_CHUNK_PAGES))
			chunk->idle = spared = true;
		else
			release(space, i);
	}
	return spared;
}

void kgc_space_release_all(struct kgc_space *space)
{
	for (u32 i = 0; i < kgc_nr_places(space); i++)
		if (kgc_chunk_at(space, i))
			release(space, i);
}

void kgc_space_destroy(struct kgc_space *space)
{
	kgc_space_release_all(space);
	kgc_os_free(space->places);
}
