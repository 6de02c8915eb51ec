// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turning free pages into blocks and back, and the pools of blocks that have room. */
#include "gc/heap/object.h"

void kgc_pages_assign(struct kgc_gc *gc, enum kgc_set set, u32 page, u32 pages, bool value)
{
	while (pages) {
		unsigned long *word = kgc_place_of(gc, page)->chunk->sets[set] +
				      page % KGC_CHUNK_PAGES / BITS_PER_LONG;
		u32 count = min_t(u32, pages, BITS_PER_LONG - page % BITS_PER_LONG);
		unsigned long bits = ~0UL >> (BITS_PER_LONG - count) << page % BITS_PER_LONG;

		*word = value ? *word | bits : *word & ~bits;
		page += count;
		pages -= count;
	}
}

static void describe(struct kgc_gc *gc, u32 page, u64 desc)
{
	WRITE_ONCE(kgc_place_of(gc, page)->map->pages[page % KGC_CHUNK_PAGES], desc);
	if (page % KGC_CHUNK_PAGES == 0)
		cond_resched();
}

void kgc_block_list(struct kgc_gc *gc, u32 page, const struct kgc_kind *kind, bool listed)
{
	kgc_pages_assign(gc, KGC_SET_BLOCKS, page, 1, listed);
	kgc_pages_assign(gc, KGC_SET_YOUNG, page, 1, listed);
	if (kind->uncollectable)
		kgc_pages_assign(gc, KGC_SET_UNCOLLECTABLE, page, 1, listed);
	if (kind->scan == KGC_SCAN_CALLBACK)
		kgc_pages_assign(gc, KGC_SET_CALLBACK, page, 1, listed);
	if (kind->scan == KGC_SCAN_WEAK_TABLE)
		kgc_pages_assign(gc, KGC_SET_WEAK_TABLE, page, 1, listed);
}

/* The block has no fresh slots yet. Returns whether its memory is known to be zero. */
bool kgc_block_make(struct kgc_gc *gc, const struct kgc_run *run, struct kgc_kind *kind,
		    u32 size_class)
{
	struct kgc_block *block = kgc_block_at(gc, kgc_page_offset(run->page));
	bool zeroed = true;

	lockdep_assert_held(&gc->space.lock);
	*block = (struct kgc_block){ .page = run->page };
	INIT_LIST_HEAD(&block->pool);
	for (u32 i = 0; i < run->pages; i++) {
		struct kgc_chunk *chunk = kgc_place_of(gc, run->page + i)->chunk;
		u64 desc = KGC_DESC(size_class, i, kind->id, 0);

		if (size_class == KGC_CLASS_LARGE)
			desc = i ? KGC_DESC(KGC_CLASS_TAIL, i, kind->id, 0) :
				   KGC_DESC(KGC_CLASS_LARGE, run->pages, kind->id, 0);
		describe(gc, run->page + i, desc);
		zeroed &= !kgc_page_in(gc, KGC_SET_TOUCHED, run->page + i);
		chunk->free_pages--;
		chunk->idle = false;
	}
	kgc_pages_assign(gc, KGC_SET_USED, run->page, run->pages, true);
	kgc_pages_assign(gc, KGC_SET_TOUCHED, run->page, run->pages, true);
	kgc_block_list(gc, run->page, kind, true);
	gc->space.bytes.blocks += kgc_page_offset(run->pages);
	return zeroed;
}

/* Its states are all 0, and it is in no pool. The caller tells kgc_run_freed(). */
void kgc_block_free(struct kgc_gc *gc, const struct kgc_span *span)
{
	u32 page = kgc_page_of(span->offset);

	lockdep_assert_held(&gc->space.lock);
	kgc_block_list(gc, page, span->kind, false);
	for (u32 i = 0; i < span->pages; i++) {
		describe(gc, page + i, KGC_CLASS_FREE);
		kgc_place_of(gc, page + i)->chunk->free_pages++;
	}
	kgc_pages_assign(gc, KGC_SET_USED, page, span->pages, false);
	kgc_pages_assign(gc, KGC_SET_OLD, page, span->pages, false);
	gc->space.bytes.blocks -= kgc_page_offset(span->pages);
}

void kgc_block_set_fresh(struct kgc_gc *gc, const struct kgc_span *span, u32 fresh)
{
	u32 page = kgc_page_of(span->offset);

	if (span->size_class == KGC_CLASS_LARGE) {
		describe(gc, page, KGC_DESC(KGC_CLASS_LARGE, span->pages, span->kind->id, fresh));
		return;
	}
	for (u32 i = 0; i < span->pages; i++)
		describe(gc, page + i, KGC_DESC(span->size_class, i, span->kind->id, fresh));
}

static u32 free_slots(const struct kgc_span *span, const struct kgc_block *block)
{
	return span->slots - block->old - block->young;
}

/* The newest goes first: it is likely to be in the cache, and its pages dirty already. */
void kgc_block_pool(struct kgc_gc *gc, const struct kgc_span *span)
{
	struct kgc_block *block = kgc_block_at(gc, span->offset);

	lockdep_assert_held(&gc->space.lock);
	if (span->size_class == KGC_CLASS_LARGE ||
	    !kgc_nursery_may_reuse(gc, span, free_slots(span, block)))
		return;
	list_add(&block->pool, &span->kind->pools[span->size_class]);
	gc->space.bytes.pooled += free_slots(span, block) * span->size;
}

void kgc_block_unpool(struct kgc_gc *gc, const struct kgc_span *span)
{
	struct kgc_block *block = kgc_block_at(gc, span->offset);

	lockdep_assert_held(&gc->space.lock);
	if (list_empty(&block->pool))
		return;
	list_del_init(&block->pool);
	gc->space.bytes.pooled -= free_slots(span, block) * span->size;
}
