/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * From words to marks. Words are first sifted, without a branch, for those that may lead somewhere;
 * those are located, and their states prefetched; and only then are the states read. So the cache
 * misses of a whole batch overlap. Pointers within a block need none of that: see near.c.
 *
 * An ordinary object is marked with a plain store. Two workers that race for it store the same
 * value and both scan it, which is harmless. Whatever has to happen only once goes through
 * kgc_mark_object(), which is atomic.
 */
#ifndef KGC_GC_VISIT_H
#define KGC_GC_VISIT_H

#include <linux/prefetch.h>

#include "gc/mark/sift.h"
#include "gc/work/deque.h"

bool kgc_visit_page(struct kgc_worker *worker, u64 offset, u64 desc, bool interior);

/* Fills in @target and returns the next. What is not in a small block is dealt with on the spot. */
static __always_inline struct kgc_target *locate(struct kgc_worker *worker, const struct view *view,
						 struct kgc_target *target, u64 offset,
						 bool interior, bool *young)
{
	struct kgc_map *map;
	u32 page, within;
	u64 desc;

	offset = array_index_nospec(offset, view->top);
	/* Pairs with the release in kgc_space_commit(). */
	map = smp_load_acquire(&view->places[offset >> KGC_CHUNK_SHIFT].map);
	if (unlikely(!map))
		return target;
	page = kgc_page_of(offset) % KGC_CHUNK_PAGES;
	desc = READ_ONCE(map->pages[page]);
	if (unlikely(KGC_DESC_CLASS(desc) - 1 >= KGC_CLASS_MAX_SMALL)) {
		*young |= kgc_visit_page(worker, offset, desc, interior);
		return target;
	}

	page -= KGC_DESC_RUN(desc);
	within = offset % KGC_CHUNK_SIZE - kgc_page_offset(page);
	target->offset = offset;
	target->desc = desc;
	target->slot = (u64)within * kgc_classes[KGC_DESC_CLASS(desc)].reciprocal;
	target->state = &map->state[page * KGC_PAGE_SLOTS + (target->slot >> 32)];
	prefetch(target->state);
	return target + 1;
}

/* Up to KGC_TARGETS offsets. Returns the end of the worker's targets. */
static __always_inline struct kgc_target *locate_all(struct kgc_worker *worker,
						     const struct view *view, const u64 *offset,
						     const u64 *end, bool interior, bool *young)
{
	struct kgc_target *last = worker->tracer.targets;

	for (; offset < end; offset++)
		last = locate(worker, view, last, *offset, interior, young);
	return last;
}

static __always_inline const u64 *words_at(const struct view *view, u64 offset)
{
	return READ_ONCE(view->places[offset >> KGC_CHUNK_SHIFT].words) +
	       offset % KGC_CHUNK_SIZE / sizeof(u64);
}

/*
 * kgc_mark_address() for the common case: a small object that is marked, or ordinary. With @next,
 * a short conservative one goes there, and not through the deque.
 */
static __always_inline bool visit_target(struct kgc_worker *worker, const struct view *view,
					 const struct kgc_target *target, bool interior,
					 struct kgc_short **next)
{
	u32 state = READ_ONCE(*target->state), action, size, inside;
	u64 desc = target->desc, object;

	if ((state & view->mask) != view->unmarked)
		return kgc_state_stays_young(state);

	size = kgc_classes[KGC_DESC_CLASS(desc)].size;
	inside = (u64)(u32)target->slot * size >> 32;
	object = target->offset - inside;
	if (!interior && !kgc_displacement_counts(&worker->gc->space, inside))
		return false;
	/* A stale word must not bring a dead object back, with the dangling pointers in it. */
	state = state ?: target->slot >> 32 < KGC_DESC_FRESH(desc);
	action = view->actions[KGC_DESC_KIND(desc)];
	if (unlikely((state & (view->rare | KGC_STATE_LIVE)) != KGC_STATE_LIVE ||
		     action >= KGC_ACTION_REFERENCE))
		return kgc_mark_address(worker, view->base + object, true);

	WRITE_ONCE(*target->state, state | KGC_STATE_MARK);
	if (next &&
	    likely(action == KGC_ACTION_SCAN_ALL && size <= KGC_SHORT_WORDS * sizeof(u64))) {
		const u64 *words = words_at(view, object);

		prefetch(words);
		*(*next)++ = (struct kgc_short){ words, words + size / sizeof(u64), object };
	} else if (action != KGC_ACTION_NONE) {
		kgc_deque_push(worker, kgc_task(object, KGC_DESC_KIND(desc), 0, size));
	}
	return kgc_state_stays_young(state);
}

#endif
