// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sets of cards, and sharing one out among the workers. */
#include <linux/prefetch.h>

#include "gc/cards/cards.h"

/*
 * Most words on a card point at old objects all over the heap. One bit a page, for the young blocks
 * and the free pages, dismisses those without a cache miss. A clear bit at the end is for the words
 * that point elsewhere. A chunk that is not active keeps the bits that kgc_cards_retire() left.
 */
void kgc_cards_map_young(struct kgc_gc *gc)
{
	size_t longs = (size_t)kgc_nr_places(&gc->space) * KGC_CHUNK_LONGS + 1;
	struct kgc_zones *zones = &gc->progress.young_zones;
	unsigned long *map, carry = 0;
	struct kgc_chunk *chunk;
	u32 coarseness;

	gc->progress.young_pages = NULL;
	/* The heap may grow under the refiner. */
	if (!kgc_vec_reserve(gc->os, &gc->young_pages, gc->space.room * KGC_CHUNK_LONGS + 1))
		return;
	map = gc->young_pages.items;
	/* A zone has a whole number of the map's words. */
	coarseness = fls((longs - 1) / KGC_ZONES);
	zones->start = gc->space.base;
	zones->shift = KGC_PAGE_SHIFT + __ffs(BITS_PER_LONG) + coarseness;
	memset(zones->dull, 0xff, sizeof(zones->dull));
	kgc_for_each_active(chunk, &gc->space) {
		if (chunk->index && !test_bit(chunk->index - 1, gc->space.active))
			carry = 0;
		for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
			unsigned long first = chunk->sets[KGC_SET_YOUNG][i];
			unsigned long rest = ~chunk->sets[KGC_SET_BLOCKS][i];
			/* The addition's carry runs from a block's first page up to the next's. */
			unsigned long pages = first |
					      ((((first << 1 | carry) + rest) ^ rest) & rest);
			u32 at = chunk->index * KGC_CHUNK_LONGS + i, zone = at >> coarseness;

			carry = pages >> (BITS_PER_LONG - 1);
			map[at] = pages | ~chunk->sets[KGC_SET_USED][i];
			if (pages)
				zones->dull[zone / 64] &= ~BIT_ULL(zone % 64);
		}
	}
	gc->progress.young_pages = map;
}

/* For a chunk that stops being active, and so has no card that matters and no young page. */
void kgc_cards_retire(struct kgc_gc *gc, struct kgc_chunk *chunk)
{
	size_t row = (size_t)chunk->index * KGC_CHUNK_LONGS;

	for (enum kgc_set set = KGC_SET_DIRTY; set < KGC_NR_SETS; set++)
		bitmap_zero(chunk->sets[set], KGC_CHUNK_PAGES);
	for (u32 i = 0; i < KGC_CHUNK_LONGS && row + KGC_CHUNK_LONGS < gc->young_pages.room; i++)
		gc->young_pages.items[row + i] = ~chunk->sets[KGC_SET_USED][i];
}

/* A young pause cleans all cards, and dirties again those that still point at young objects. */
void kgc_cards_take(struct kgc_gc *gc)
{
	struct kgc_chunk *chunk;

	kgc_cards_map_young(gc);
	kgc_for_each_active(chunk, &gc->space) {
		for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
			unsigned long cards = chunk->sets[KGC_SET_DIRTY][i] &
					      chunk->sets[KGC_SET_OLD][i];

			chunk->sets[KGC_SET_SCAN][i] = cards | chunk->sets[KGC_SET_REFINED][i];
			chunk->sets[KGC_SET_REFINED][i] = 0;
			chunk->sets[KGC_SET_TO_SCAN][i] = cards;
			chunk->sets[KGC_SET_DIRTY][i] = 0;
			gc->progress.dirty_cards += hweight_long(cards);
		}
	}
}

/* Adds those pages of @from that have old objects to @to; returns how many that is. */
u64 kgc_cards_merge(struct kgc_gc *gc, enum kgc_set to, enum kgc_set from)
{
	struct kgc_chunk *chunk;
	u64 cards = 0;

	kgc_for_each_active(chunk, &gc->space) {
		for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
			unsigned long bits = chunk->sets[from][i] & chunk->sets[KGC_SET_OLD][i];

			cards += hweight_long(bits & ~chunk->sets[to][i]);
			chunk->sets[to][i] |= bits;
		}
	}
	return cards;
}

void kgc_cards_clear(struct kgc_gc *gc, enum kgc_set set)
{
	struct kgc_chunk *chunk;

	kgc_for_each_active(chunk, &gc->space)
		bitmap_zero(chunk->sets[set], KGC_CHUNK_PAGES);
}

/* Fetches a card's states, and leaves its words for the filter to fetch. */
static const u64 *look_ahead(const struct kgc_gc *gc, u32 page)
{
	const struct kgc_map *map = kgc_place_of(&gc->space, page)->map;
	u64 desc = READ_ONCE(map->pages[page % KGC_CHUNK_PAGES]);
	u32 run = KGC_DESC_RUN(desc);

	if (KGC_DESC_CLASS(desc) - 1 < KGC_CLASS_MAX_SMALL) {
		u32 index = kgc_page_offset(run) * kgc_classes[KGC_DESC_CLASS(desc)].reciprocal >>
			    32;
		const u8 *state =
			&map->state[(page % KGC_CHUNK_PAGES - run) * KGC_PAGE_SLOTS + index];

		prefetch(state);
		prefetch(state + L1_CACHE_BYTES);
	}
	return kgc_words_at(&gc->space, kgc_page_offset(page));
}

static bool work_word(struct kgc_worker *worker, enum kgc_set set, u32 first, unsigned long cards,
		      kgc_card_fn *fn)
{
	bool stopped = false;

	for (; cards; cards &= cards - 1) {
		unsigned long next = cards & (cards - 1);

		worker->tracer.next_card = next ? look_ahead(worker->gc, first + __ffs(next)) :
						  NULL;
		stopped = stopped || kgc_job_stopped(worker->gc);
		/* A parked marker must find them again. */
		if (stopped)
			kgc_page_add(&worker->gc->space, set, first + __ffs(cards));
		else
			fn(worker, first + __ffs(cards));
	}
	return !stopped;
}

static bool work_chunks(struct kgc_worker *worker, u32 from, u32 to, enum kgc_set set,
			kgc_card_fn *fn)
{
	struct kgc_chunk *chunk;

	for (; (chunk = kgc_active_from(&worker->gc->space, from)) && chunk->index < to;
	     from = chunk->index + 1) {
		u32 first = chunk->index * KGC_CHUNK_PAGES;

		for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
			if (READ_ONCE(chunk->sets[set][i]) &&
			    !work_word(worker, set, first + i * BITS_PER_LONG,
				       xchg(&chunk->sets[set][i], 0), fn))
				return false;
		}
		if (!kgc_worker_spend(worker, 1))
			return false;
	}
	return true;
}

/* Takes cards out of @set, a word at a time, until it has been through every chunk once. */
void kgc_cards_work(struct kgc_worker *worker, enum kgc_set set, kgc_card_fn *fn)
{
	struct kgc_gc *gc = worker->gc;
	u32 start = (u64)kgc_nr_places(&gc->space) * (worker->id % gc->nr_workers) / gc->nr_workers;

	if (work_chunks(worker, start, U32_MAX, set, fn))
		work_chunks(worker, 0, start, set, fn);
}

void kgc_page_edges(struct kgc_worker *worker, u32 page, u8 states, kgc_edge_fn *fn)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj object;
	struct kgc_edges edges;
	struct kgc_edge edge;
	struct kgc_span span;
	u32 index, end;

	if (!kgc_span_at(&gc->space, kgc_page_offset(page), &span) ||
	    span.kind->scan == KGC_SCAN_NONE)
		return;
	states = kgc_span_living(&gc->space, &span, states);
	index = kgc_span_index(&span, kgc_page_offset(page));
	end = kgc_span_page_end(&span, page);
	for (; (index = kgc_span_find(&span, index, end, states)) < end; index++) {
		kgc_span_object(&span, index, &object);
		kgc_edges_init_page(&edges, &object, page);
		while (kgc_edges_next(&gc->space, &edges, &edge)) {
			fn(worker, &object, &edge);
			worker->credit--;
		}
	}
	kgc_worker_spend(worker, 16);
}
