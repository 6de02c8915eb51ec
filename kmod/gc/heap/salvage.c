// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Mending a space whose lock was held by a thread that a fork left behind. That thread may have
 * been sweeping a chunk or releasing one. A block ends with the one store that frees its first
 * descriptor, so the descriptors can be trusted, and the rest is worked out from them again.
 */
#include "gc/heap/blocks.h"
#include "gc/heap/salvage.h"

static void empty_pools(struct kgc_space *space)
{
	for (u32 kind = 0; kind < space->nr_kinds; kind++)
		for (u32 size_class = 0; size_class < KGC_SMALL_CLASSES; size_class++)
			INIT_LIST_HEAD(&space->kinds[kind]->pools[size_class]);
}

static void count_chunks(struct kgc_space *space)
{
	for (u32 index = 0; index < kgc_nr_places(space); index++) {
		struct kgc_place *place = &space->places[index];

		if (!place->map || !place->words || !place->chunk) {
			*place = (struct kgc_place){};
			continue;
		}
		place->chunk->free_pages = 0;
		space->bytes.committed += KGC_CHUNK_SIZE;
	}
}

static void free_page(struct kgc_space *space, u32 page)
{
	static const enum kgc_set sets[] = {
		KGC_SET_USED,	       KGC_SET_OLD,	 KGC_SET_BLOCKS, KGC_SET_YOUNG,
		KGC_SET_UNCOLLECTABLE, KGC_SET_CALLBACK, KGC_SET_WEAK,
	};
	struct kgc_place *place = kgc_place_of(space, page);

	if (!place->chunk)
		return;
	place->map->pages[page % KGC_CHUNK_PAGES] = KGC_CLASS_FREE;
	place->chunk->free_pages++;
	for (u32 i = 0; i < ARRAY_SIZE(sets); i++)
		kgc_pages_assign(space, sets[i], page, 1, false);
}

static void count_block(struct kgc_space *space, const struct kgc_span *span)
{
	struct kgc_block *block = kgc_block_at(space, span->offset);
	struct kgc_accounts *bytes = &space->bytes;

	INIT_LIST_HEAD(&block->pool);
	kgc_block_set_fresh(space, span, span->fresh);
	kgc_block_list(space, kgc_page_of(span->offset), span->kind, true);
	bytes->blocks += kgc_page_offset(span->pages);
	bytes->old += block->old * span->size;
	bytes->young += block->young * span->size;
	if (span->kind->scan == KGC_SCAN_NONE)
		bytes->pointer_free += (block->old + block->young) * span->size;
}

static void count_blocks(struct kgc_space *space)
{
	struct kgc_span span;

	for (u32 page = 0; page < kgc_nr_places(space) * KGC_CHUNK_PAGES; page += span.pages) {
		if (kgc_span_at(space, kgc_page_offset(page), &span) &&
		    span.offset == kgc_page_offset(page)) {
			count_block(space, &span);
		} else {
			free_page(space, page);
			span.pages = 1;
		}
	}
}

/* An object that the sweep has kept looks like a dead one that it has yet to see. Both stay. */
static void sweep_again(struct kgc_space *space, u32 page)
{
	struct kgc_span span;

	if (!kgc_span_at(space, kgc_page_offset(page), &span))
		return;
	for (u32 i = 0; i < span.slots; i++)
		if (span.state[i] & KGC_STATE_LIVE)
			span.state[i] |= KGC_STATE_MARK;
	kgc_block_at(space, span.offset)->epoch = !space->epoch;
}

void kgc_space_salvage(struct kgc_space *space)
{
	lockdep_assert_held(&space->lock);
	space->bytes = (struct kgc_accounts){
		.allocated = space->bytes.allocated,
		.fresh = space->bytes.fresh,
	};
	empty_pools(space);
	count_chunks(space);
	count_blocks(space);
	if (space->nr_places)
		kgc_runs_freed(space, 0, space->nr_places * KGC_CHUNK_PAGES);
	if (space->sweeping)
		sweep_again(space, space->sweeping - 1);
	space->sweeping = 0;
	space->unswept = 0;
}
