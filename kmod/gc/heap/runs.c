// SPDX-License-Identifier: GPL-2.0 OR MIT
/* First fit by address, which leaves the high chunks to empty and be given back. */
#include "gc/heap/runs.h"

struct search {
	struct kgc_page_run *run;
	u32 end; /* of the free pages that start at run->page */
};

static bool extend(struct search *search, u32 start, u32 end)
{
	struct kgc_page_run *run = search->run;

	if (start != search->end || run->small)
		run->page = start;
	search->end = end;
	return end - run->page >= run->pages;
}

static bool search_chunk(struct search *search, const struct kgc_chunk *chunk, u32 page)
{
	u32 first = chunk->index * KGC_CHUNK_PAGES, end;
	unsigned long taken[KGC_CHUNK_LONGS];

	if (chunk->closed || !chunk->free_pages)
		return false;
	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
		taken[i] = chunk->sets[KGC_SET_USED][i];
		if (search->run->shun_black)
			taken[i] |= READ_ONCE(chunk->sets[KGC_SET_BLACK][i]);
	}
	for (; (page = find_next_zero_bit(taken, KGC_CHUNK_PAGES, page)) < KGC_CHUNK_PAGES;
	     page = end) {
		end = find_next_bit(taken, KGC_CHUNK_PAGES, page);
		if (extend(search, first + page, first + end))
			return true;
	}
	return false;
}

bool kgc_runs_find(struct kgc_space *space, struct kgc_page_run *run)
{
	u32 *rover = run->small ? &space->rovers[run->shun_black][run->pages] : NULL;
	u32 limit = run->holes ? space->reserved >> KGC_CHUNK_SHIFT : kgc_nr_places(space);
	struct search search = { .run = run, .end = U32_MAX };
	u32 page = rover ? *rover : 0;
	bool found = false;

	lockdep_assert_held(&space->lock);
	for (u32 i = page / KGC_CHUNK_PAGES; !found && i < limit; i++, page = 0) {
		struct kgc_chunk *chunk = i < kgc_nr_places(space) ? kgc_chunk_at(space, i) : NULL;

		if (chunk)
			found = search_chunk(&search, chunk, page % KGC_CHUNK_PAGES);
		else if (run->holes)
			found = extend(&search, i * KGC_CHUNK_PAGES, (i + 1) * KGC_CHUNK_PAGES);
	}
	if (rover)
		*rover = found ? run->page : limit * KGC_CHUNK_PAGES;
	return found;
}

/* There may be new room from @page on. */
void kgc_runs_freed(struct kgc_space *space, u32 page)
{
	for (u32 black = 0; black < 2; black++)
		for (u32 pages = 0; pages <= KGC_MAX_BLOCK_PAGES; pages++)
			space->rovers[black][pages] = min(space->rovers[black][pages], page);
}
