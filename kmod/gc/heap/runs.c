// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * First fit by address, which leaves the high chunks to empty and be given back. A search that passes
 * through a chunk notes the longest run that starts there, so that later ones can skip it, or all 64
 * chunks of its group.
 */
#include "gc/heap/runs.h"

#define NO_RUN U32_MAX

static bool is_ruled_out(u16 bound, const struct kgc_page_run *run)
{
	return bound && bound <= run->pages;
}

static void note_bound(struct kgc_run_bounds *bounds, bool black, u32 index, u16 bound)
{
	u16 *each = bounds->each[black], any = 0;

	each[index % BITS_PER_LONG] = bound;
	for (u32 i = 0; i < BITS_PER_LONG; i++) {
		if (!each[i])
			return;
		any = max(any, each[i]);
	}
	bounds->any[black] = any;
}

/* The pages of word @i, from @page on, that the run may have. */
static unsigned long usable_pages(const struct kgc_chunk *chunk, u32 i, u32 page, bool black)
{
	unsigned long taken = chunk->sets[KGC_SET_USED][i];

	if (black)
		taken |= READ_ONCE(chunk->sets[KGC_SET_BLACK][i]);
	return i == page / BITS_PER_LONG ? ~taken & ~0UL << page % BITS_PER_LONG : ~taken;
}

/* Goes from edge to edge between taken and free pages, since most holes are passed over. */
static bool search_chunk(struct kgc_space *space, const struct kgc_page_run *run, u32 *start,
			 const struct kgc_chunk *chunk, u32 page)
{
	u32 at = chunk->index * KGC_CHUNK_PAGES + round_down(page, BITS_PER_LONG), longest = 0;
	u32 from = *start;

	for (u32 i = page / BITS_PER_LONG; i < KGC_CHUNK_LONGS; i++, at += BITS_PER_LONG) {
		unsigned long free = usable_pages(chunk, i, page, run->shun_black);
		unsigned long before = free << 1 | (from != NO_RUN);
		unsigned long starts = free & ~before, ends = ~free & before;

		for (; ends; ends &= ends - 1) {
			if (from == NO_RUN) {
				from = at + __ffs(starts);
				starts &= starts - 1;
			}
			longest = max_t(u32, longest, at + __ffs(ends) - from);
			if (longest >= run->pages) {
				*start = from;
				return true;
			}
			from = NO_RUN;
		}
		if (starts)
			from = at + __ffs(starts);
	}
	*start = from;
	/* A run that reaches the chunk's end can be of any length. */
	if (from != NO_RUN)
		return at - from >= run->pages;
	if (!page)
		note_bound(&space->bounds[chunk->index / BITS_PER_LONG], run->shun_black,
			   chunk->index, min(longest, KGC_CHUNK_PAGES) + 1);
	return false;
}

/* The first chunk from @index on in which the run may start. */
static u32 skip(const struct kgc_space *space, const struct kgc_page_run *run, u32 index)
{
	while (index < kgc_nr_places(space)) {
		const struct kgc_run_bounds *bounds = &space->bounds[index / BITS_PER_LONG];

		if (is_ruled_out(bounds->any[run->shun_black], run))
			index = round_up(index + 1, BITS_PER_LONG);
		else if (is_ruled_out(bounds->each[run->shun_black][index % BITS_PER_LONG], run))
			index++;
		else
			break;
	}
	return index;
}

bool kgc_runs_find(struct kgc_space *space, struct kgc_page_run *run)
{
	u32 *rover = run->small ? &space->rovers[run->shun_black][run->pages] : NULL;
	u32 limit = run->holes ? space->reserved >> KGC_CHUNK_SHIFT : kgc_nr_places(space);
	u32 page = rover ? *rover : 0;
	u32 start = NO_RUN; /* of the free pages that reach up to chunk i */
	bool found = false;

	lockdep_assert_held(&space->lock);
	for (u32 i = page / KGC_CHUNK_PAGES; !found; i++) {
		struct kgc_chunk *chunk;

		if (start == NO_RUN || run->small) {
			start = NO_RUN;
			i = skip(space, run, i);
		}
		if (i >= limit)
			break;
		chunk = i < kgc_nr_places(space) ? kgc_chunk_at(space, i) : NULL;
		if (chunk ? chunk->closed : !run->holes) {
			start = NO_RUN;
		} else if (chunk) {
			found = search_chunk(space, run, &start, chunk,
					     page - min(page, i * KGC_CHUNK_PAGES));
		} else {
			start = min(start, i * KGC_CHUNK_PAGES);
			found = (i + 1) * KGC_CHUNK_PAGES - start >= run->pages;
		}
	}
	run->page = start;
	if (rover)
		*rover = found ? run->page : limit * KGC_CHUNK_PAGES;
	return found;
}

/* These pages have become free, or are no longer black or closed. */
void kgc_runs_freed(struct kgc_space *space, u32 page, u32 pages)
{
	u32 last = (page + pages - 1) / KGC_CHUNK_PAGES;

	for (u32 black = 0; black < 2; black++) {
		/* Free pages just before them may now be the start of a longer run. */
		for (u32 length = 0; length <= KGC_MAX_BLOCK_PAGES; length++)
			space->rovers[black][length] = min(space->rovers[black][length],
							   page - min(page, length));
		for (u32 index = page / KGC_CHUNK_PAGES; index <= last; index++) {
			space->bounds[index / BITS_PER_LONG].each[black][index % BITS_PER_LONG] = 0;
			space->bounds[index / BITS_PER_LONG].any[black] = 0;
		}
	}
}

void kgc_runs_clear_black(struct kgc_space *space)
{
	struct kgc_chunk *chunk;

	kgc_for_each_chunk(chunk, space) {
		if (bitmap_empty(chunk->sets[KGC_SET_BLACK], KGC_CHUNK_PAGES))
			continue;
		bitmap_zero(chunk->sets[KGC_SET_BLACK], KGC_CHUNK_PAGES);
		kgc_runs_freed(space, chunk->index * KGC_CHUNK_PAGES, KGC_CHUNK_PAGES);
	}
}
