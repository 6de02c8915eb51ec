/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the marking loops share. */
#ifndef KGC_GC_SIFT_H
#define KGC_GC_SIFT_H

#include "gc/mark/mark.h"

/* What the loops need to know, by value: a store to a state byte could alias anything else. */
struct view {
	u64 base;
	u64 top;
	const struct kgc_place *places;
	const u8 *actions;
	const unsigned long *young_pages; /* if set, no other page is of interest */
	u8 mask; /* an object is passed over unless (state & mask) == unmarked */
	u8 unmarked;
	u8 rare; /* state bits that call for kgc_mark_object() */
	bool interior; /* every pointer into an object counts */
};

static __always_inline struct view view_of(const struct kgc_worker *worker)
{
	const struct kgc_gc *gc = worker->gc;
	enum kgc_marking marking = worker->tracer.marking;
	bool one_generation = marking == KGC_MARK_YOUNG || marking == KGC_MARK_OLD;
	bool only_young = marking == KGC_MARK_YOUNG || marking == KGC_MARK_NONE;

	return (struct view){
		.base = gc->space.base,
		.top = (u64)kgc_nr_places(&gc->space) << KGC_CHUNK_SHIFT,
		.places = gc->space.places,
		.actions = gc->space.actions,
		.young_pages = only_young ? gc->progress.young_pages : NULL,
		.mask = KGC_STATE_MARK | (one_generation ? KGC_STATE_OLD : 0),
		.unmarked = marking == KGC_MARK_OLD ? KGC_STATE_OLD : 0,
		.rare = KGC_STATE_KEY | (marking == KGC_MARK_YOUNG_SHADE ? KGC_STATE_OLD : 0),
		.interior = !(gc->space.flags & KGC_HEAP_BASE_POINTERS),
	};
}

static __always_inline size_t may_matter(const struct view *view, u64 offset, bool young)
{
	u64 page = min(offset, view->top) >> KGC_PAGE_SHIFT;

	if (young)
		return view->young_pages[page / BITS_PER_LONG] >> page % BITS_PER_LONG & 1;
	return offset < view->top;
}

/* Appends the offset of @address to the batch at @end if it may matter; returns the new end. */
static __always_inline u64 *sift(const struct view *view, u64 *end, u64 address, bool young)
{
	*end = address - view->base;
	return end + may_matter(view, address - view->base, young);
}

u64 *kgc_sift_words(struct kgc_worker *worker, u64 *end, const u64 *words, size_t count);
u64 *kgc_sift_layout(struct kgc_worker *worker, u64 *end, const u64 *words, struct kgc_task task,
		     bool *young);
u64 *kgc_sift_card(struct kgc_worker *worker, const struct kgc_span *span, u32 page, u8 states);
u64 *kgc_mark_sifted(struct kgc_worker *worker, const u64 *end);

#endif
