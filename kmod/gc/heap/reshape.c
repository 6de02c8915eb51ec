// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/heap/reshape.h"

static u64 *descriptor_of(const struct kgc_space *space, u32 page)
{
	if (page % KGC_CHUNK_PAGES == 0)
		cond_resched();
	return &kgc_place_of(space, page)->map->pages[page % KGC_CHUNK_PAGES];
}

/* As when an object is tenured, nobody has watched these pages or scanned them as they are now. */
static void take_as_written(struct kgc_space *space, u32 page, u32 pages)
{
	kgc_pages_assign(space, KGC_SET_OLD, page, pages, true);
	kgc_pages_assign(space, KGC_SET_DIRTY, page, pages, true);
	kgc_pages_assign(space, KGC_SET_WRITTEN, page, pages, true);
}

static void count_growth(struct kgc_space *space, const struct kgc_span *span, u64 added)
{
	const struct kgc_block *block = kgc_block_at(space, span->offset);
	struct kgc_accounts *bytes = &space->bytes;

	bytes->blocks += added;
	bytes->allocated += added;
	if (block->old)
		bytes->old += added;
	else if (block->young)
		bytes->young += added;
	else
		bytes->fresh += added;
	if ((block->old || block->young) && span->kind->scan == KGC_SCAN_NONE)
		bytes->pointer_free += added;
}

bool kgc_block_extend(struct kgc_space *space, const struct kgc_span *span, u32 pages)
{
	u32 first = kgc_page_of(span->offset), end = first + span->pages;
	bool zeroed = true;

	lockdep_assert_held(&space->lock);
	for (u32 page = end; page < end + pages; page++) {
		struct kgc_chunk *chunk = kgc_place_of(space, page)->chunk;

		WRITE_ONCE(*descriptor_of(space, page),
			   KGC_DESC(KGC_CLASS_TAIL, page - first, span->kind->id, 0));
		zeroed &= !kgc_page_in(space, KGC_SET_TOUCHED, page);
		chunk->free_pages--;
		chunk->idle = false;
	}
	WRITE_ONCE(*descriptor_of(space, first),
		   KGC_DESC(KGC_CLASS_LARGE, span->pages + pages, span->kind->id, span->fresh));
	kgc_pages_assign(space, KGC_SET_USED, end, pages, true);
	kgc_pages_assign(space, KGC_SET_TOUCHED, end, pages, true);
	if (kgc_block_at(space, span->offset)->old && kgc_span_has_cards(span))
		take_as_written(space, end, pages);
	count_growth(space, span, kgc_page_offset(pages));
	return zeroed;
}

static bool is_exchangeable(const struct kgc_kind *kind)
{
	return !kind->uncollectable &&
	       (kind->scan <= KGC_SCAN_CONSERVATIVE || kind->scan == KGC_SCAN_CALLBACK);
}

static void renew_cards(struct kgc_space *space, const struct kgc_span *span)
{
	u32 first = kgc_page_of(span->offset);

	kgc_pages_assign(space, KGC_SET_OLD, first, span->pages, false);
	for (u32 page = first; page < first + span->pages && kgc_span_has_cards(span); page++) {
		u32 index = kgc_span_index(span, kgc_page_offset(page));
		u32 end = kgc_span_page_end(span, page);

		if (kgc_span_find(span, index, end, KGC_STATE_OLD) < end)
			take_as_written(space, page, 1);
		if (page % KGC_CHUNK_PAGES == 0)
			cond_resched();
	}
}

int kgc_block_set_kind(struct kgc_space *space, u64 offset, u64 id)
{
	u32 first = kgc_page_of(offset);
	const struct kgc_block *block;
	struct kgc_kind *kind;
	struct kgc_span span;
	u64 held;

	lockdep_assert_held(&space->lock);
	if (id >= space->nr_kinds)
		return -ENOENT;
	kind = space->kinds[array_index_nospec(id, KGC_MAX_KINDS)];
	if (space->flags & KGC_HEAP_MOVING || !kgc_span_at(space, offset, &span) ||
	    span.offset != offset || !is_exchangeable(kind) || !is_exchangeable(span.kind))
		return -EINVAL;

	block = kgc_block_at(space, span.offset);
	held = (block->old + block->young) * span.size;
	space->bytes.pointer_free -= span.kind->scan == KGC_SCAN_NONE ? held : 0;
	space->bytes.pointer_free += kind->scan == KGC_SCAN_NONE ? held : 0;
	kgc_block_unpool(space, &span);
	kgc_block_list(space, first, span.kind, false);
	kgc_block_list(space, first, kind, true);
	for (u32 page = first; page < first + span.pages; page++) {
		u64 *desc = descriptor_of(space, page);

		WRITE_ONCE(*desc, KGC_DESC(KGC_DESC_CLASS(*desc), KGC_DESC_RUN(*desc), kind->id,
					   KGC_DESC_FRESH(*desc)));
	}
	span.kind = kind;
	renew_cards(space, &span);
	return 0;
}
