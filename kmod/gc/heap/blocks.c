// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turning free pages into blocks and back, and the pools of blocks that have room. */
#include "gc/heap/blocks.h"

static void describe(struct kgc_space *space, u32 page, u64 desc)
{
	WRITE_ONCE(kgc_place_of(space, page)->map->pages[page % KGC_CHUNK_PAGES], desc);
	if (page % KGC_CHUNK_PAGES == 0)
		cond_resched();
}

void kgc_block_list(struct kgc_space *space, u32 page, const struct kgc_kind *kind, bool listed)
{
	kgc_pages_assign(space, KGC_SET_BLOCKS, page, 1, listed);
	kgc_pages_assign(space, KGC_SET_YOUNG, page, 1, listed);
	if (kind->uncollectable)
		kgc_pages_assign(space, KGC_SET_UNCOLLECTABLE, page, 1, listed);
	if (kind->scan == KGC_SCAN_CALLBACK)
		kgc_pages_assign(space, KGC_SET_CALLBACK, page, 1, listed);
	if (kind->scan == KGC_SCAN_WEAK_TABLE || kind->scan == KGC_SCAN_REFERENCE)
		kgc_pages_assign(space, KGC_SET_WEAK, page, 1, listed);
}

/* The block has no fresh slots yet. Returns whether its memory is known to be zero. */
bool kgc_block_make(struct kgc_space *space, const struct kgc_page_run *run, struct kgc_kind *kind,
		    u32 size_class)
{
	struct kgc_block *block = kgc_block_at(space, kgc_page_offset(run->page));
	bool zeroed = true;

	lockdep_assert_held(&space->lock);
	*block = (struct kgc_block){ .page = run->page, .epoch = space->epoch };
	INIT_LIST_HEAD(&block->pool);
	kind->ordered = true;
	for (u32 i = 0; i < run->pages; i++) {
		struct kgc_chunk *chunk = kgc_place_of(space, run->page + i)->chunk;
		u64 desc = KGC_DESC(size_class, i, kind->id, 0);

		if (size_class == KGC_CLASS_LARGE)
			desc = i ? KGC_DESC(KGC_CLASS_TAIL, i, kind->id, 0) :
				   KGC_DESC(KGC_CLASS_LARGE, run->pages, kind->id, 0);
		describe(space, run->page + i, desc);
		zeroed &= !kgc_page_in(space, KGC_SET_TOUCHED, run->page + i);
		chunk->free_pages--;
		chunk->idle = false;
	}
	kgc_pages_assign(space, KGC_SET_USED, run->page, run->pages, true);
	kgc_pages_assign(space, KGC_SET_TOUCHED, run->page, run->pages, true);
	kgc_block_list(space, run->page, kind, true);
	space->bytes.blocks += kgc_page_offset(run->pages);
	return zeroed;
}

/* Its states are all 0, and it is in no pool. */
void kgc_block_free(struct kgc_space *space, const struct kgc_span *span)
{
	u32 page = kgc_page_of(span->offset);

	lockdep_assert_held(&space->lock);
	kgc_block_list(space, page, span->kind, false);
	for (u32 i = 0; i < span->pages; i++) {
		describe(space, page + i, KGC_CLASS_FREE);
		kgc_place_of(space, page + i)->chunk->free_pages++;
	}
	kgc_pages_assign(space, KGC_SET_USED, page, span->pages, false);
	kgc_pages_assign(space, KGC_SET_OLD, page, span->pages, false);
	space->bytes.blocks -= kgc_page_offset(span->pages);
	kgc_runs_freed(space, page, span->pages);
}

void kgc_block_set_fresh(struct kgc_space *space, const struct kgc_span *span, u32 fresh)
{
	u32 page = kgc_page_of(span->offset);

	if (span->size_class == KGC_CLASS_LARGE) {
		describe(space, page,
			 KGC_DESC(KGC_CLASS_LARGE, span->pages, span->kind->id, fresh));
		return;
	}
	for (u32 i = 0; i < span->pages; i++)
		describe(space, page + i, KGC_DESC(span->size_class, i, span->kind->id, fresh));
}

static u32 free_slots(const struct kgc_span *span, const struct kgc_block *block)
{
	return span->slots - block->old - block->young;
}

/* Near its limit, a heap cannot be choosy. */
bool kgc_block_is_reusable(const struct kgc_space *space, const struct kgc_span *span, u32 free,
			   struct kgc_reuse reuse)
{
	u32 one_in = kgc_span_has_cards(span) ? reuse.with_cards : reuse.without_cards;

	return kgc_space_admits(space, KGC_CHUNK_PAGES / 8) ? free * one_in >= span->slots : free;
}

/* The newest goes first: it is likely to be in the cache, and its pages dirty already. */
void kgc_block_pool(struct kgc_space *space, const struct kgc_span *span, struct kgc_reuse reuse)
{
	struct kgc_block *block = kgc_block_at(space, span->offset);

	lockdep_assert_held(&space->lock);
	if (span->size_class == KGC_CLASS_LARGE || !span->kind->ordered ||
	    !kgc_block_is_reusable(space, span, free_slots(span, block), reuse))
		return;
	list_add(&block->pool, &span->kind->pools[span->size_class]);
	space->bytes.pooled += free_slots(span, block) * span->size;
}

void kgc_block_unpool(struct kgc_space *space, const struct kgc_span *span)
{
	struct kgc_block *block = kgc_block_at(space, span->offset);

	lockdep_assert_held(&space->lock);
	if (list_empty(&block->pool))
		return;
	list_del_init(&block->pool);
	space->bytes.pooled -= free_slots(span, block) * span->size;
}

/* The fresh slots from @from on that hold nothing. */
static u32 count_free(const struct kgc_space *space, const struct kgc_span *span, u32 from)
{
	const struct kgc_block *block = kgc_block_at(space, span->offset);
	u32 to = span->fresh, free = to - from;

	if (!block->old && !block->young)
		return free;
	for (u32 i = from; (i = kgc_span_find(span, i, to, U8_MAX)) < to;) {
		/* Counting to the end of the word spares a search for each object. */
		do
			free -= !!READ_ONCE(span->state[i]);
		while (++i % 8 && i < to);
	}
	return free;
}

/* Takes back the slots from @address on, which the owner did not use. */
int kgc_block_retire(struct kgc_space *space, u64 address)
{
	u64 offset = address - space->base, unused;
	struct kgc_span span;
	u32 index;

	if (!kgc_span_at(space, offset, &span))
		return -EINVAL;
	index = kgc_span_index(&span, offset);
	if (offset != span.offset + index * span.size)
		return -EINVAL;
	if (index >= span.fresh)
		return 0;
	unused = count_free(space, &span, index) * span.size;
	kgc_block_set_fresh(space, &span, index);
	space->bytes.allocated -= unused;
	space->bytes.fresh -= unused;
	return 0;
}
