// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The marking loops.
 *
 * An ordinary object is marked with a plain store. Two workers that race for it store the same
 * value and both scan it, which is harmless. Whatever has to happen only once goes through
 * kgc_mark_object(), which is atomic.
 */
#include <linux/prefetch.h>

#include "mark.h"

#define PREFETCH_DEPTH 8

/* What the loops need to know, by value: a store to a state byte could alias anything else. */
struct view {
	u64 base;
	u64 top;
	const struct kgc_place *places;
	const u8 *actions;
	u8 mask; /* an object is passed over unless (state & mask) == unmarked */
	u8 unmarked;
	u8 rare; /* state bits that call for kgc_mark_object() */
	bool interior; /* every pointer into an object counts */
};

static __always_inline struct view view_of(const struct kgc_worker *worker)
{
	const struct kgc_gc *gc = worker->gc;
	enum kgc_marking marking = worker->marking;
	bool one_generation = marking == KGC_MARK_YOUNG || marking == KGC_MARK_OLD;

	return (struct view){
		.base = gc->base,
		.top = (u64)kgc_nr_places(gc) << KGC_CHUNK_SHIFT,
		.places = gc->space.places,
		.actions = gc->actions,
		.mask = KGC_STATE_MARK | (one_generation ? KGC_STATE_OLD : 0),
		.unmarked = marking == KGC_MARK_OLD ? KGC_STATE_OLD : 0,
		.rare = KGC_STATE_KEY | (marking == KGC_MARK_YOUNG_SHADE ? KGC_STATE_OLD : 0),
		.interior = !(gc->flags & KGC_HEAP_BASE_POINTERS),
	};
}

bool kgc_mark_object(struct kgc_worker *worker, const struct kgc_object *object)
{
	const struct view view = view_of(worker);
	u8 state = READ_ONCE(*object->state), action = view.actions[object->kind->id];

	if ((state & view.mask) != view.unmarked ||
	    !kgc_state_claim(object->state, KGC_STATE_MARK, KGC_STATE_LIVE))
		return kgc_state_stays_young(state);

	if (state & KGC_STATE_KEY)
		kgc_ephemerons_wake(worker, object->offset);
	if (action == KGC_ACTION_CALLBACK) {
		/* The marker leaves these to remark. */
		if (worker->marking != KGC_MARK_OLD)
			kgc_callbacks_add(worker, object);
	} else if (action != KGC_ACTION_NONE) {
		if (worker->marking == KGC_MARK_YOUNG_SHADE && state & KGC_STATE_OLD)
			kgc_task_shade(worker->gc, kgc_task_for(object));
		else
			kgc_deque_push(worker, kgc_task_for(object));
	}
	return kgc_state_stays_young(state);
}

bool kgc_mark_address(struct kgc_worker *worker, u64 address, bool interior)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_object object;

	return kgc_object_at(gc, address, &object) &&
	       (interior || kgc_object_accepts(gc, &object, address)) &&
	       kgc_mark_object(worker, &object);
}

bool kgc_address_is_dead(const struct kgc_worker *worker, u64 address)
{
	struct kgc_object object;

	if (!kgc_in_heap(worker->gc, address))
		return false;
	return !kgc_object_at(worker->gc, address, &object) ||
	       !kgc_state_reached(worker, READ_ONCE(*object.state));
}

static noinline bool visit_page(struct kgc_worker *worker, u64 address, u64 desc, bool interior)
{
	if (KGC_DESC_CLASS(desc) != KGC_CLASS_FREE)
		return kgc_mark_address(worker, address, interior);
	kgc_page_add(worker->gc, KGC_SET_BLACK, kgc_page_of(address - worker->gc->base));
	return false;
}

/* kgc_mark_address() for the common case: a small object that is marked, or ordinary. */
static __always_inline bool visit(struct kgc_worker *worker, const struct view *view, u64 address,
				  bool interior)
{
	u64 offset = address - view->base, desc;
	const struct kgc_class *class;
	u32 page, within, index;
	struct kgc_map *map;
	u8 *where, state, action;

	if (offset >= view->top)
		return false;
	offset = array_index_nospec(offset, view->top);
	/* Pairs with the release in kgc_space_commit(). */
	map = smp_load_acquire(&view->places[offset >> KGC_CHUNK_SHIFT].map);
	if (unlikely(!map))
		return false;
	page = kgc_page_of(offset) % KGC_CHUNK_PAGES;
	desc = READ_ONCE(map->pages[page]);
	if (unlikely(KGC_DESC_CLASS(desc) - 1 >= KGC_CLASS_MAX_SMALL))
		return visit_page(worker, address, desc, interior);

	class = &kgc_classes[KGC_DESC_CLASS(desc)];
	page -= KGC_DESC_RUN(desc);
	within = offset % KGC_CHUNK_SIZE - kgc_page_offset(page);
	index = (u64)within * class->reciprocal >> 32;
	where = &map->state[page * KGC_PAGE_SLOTS + index];
	state = READ_ONCE(*where);
	if ((state & view->mask) != view->unmarked)
		return kgc_state_stays_young(state);
	/* A stale word must not bring a dead object back, with the dangling pointers in it. */
	if (unlikely(!kgc_state_exists(state, index, KGC_DESC_FRESH(desc))))
		return false;

	within -= index * class->size;
	action = view->actions[KGC_DESC_KIND(desc)];
	if (unlikely(state & view->rare || action >= KGC_ACTION_REFERENCE || (!interior && within)))
		return kgc_mark_address(worker, address, interior);
	WRITE_ONCE(*where, state | KGC_STATE_MARK | KGC_STATE_LIVE);
	if (action != KGC_ACTION_NONE)
		kgc_deque_push(worker,
			       (struct kgc_task){
				       .object = (offset - within) | (u64)KGC_DESC_KIND(desc)
									     << KGC_TASK_KIND_SHIFT,
				       .to = class->size / sizeof(u64),
			       });
	return kgc_state_stays_young(state);
}

static __always_inline bool scan_all(struct kgc_worker *worker, const struct view *view,
				     const u64 *words, size_t count, bool interior)
{
	bool young = false;

	for (size_t i = 0; i < count; i++)
		young |= visit(worker, view, kgc_load(&words[i]), interior);
	return young;
}

void kgc_mark_words(struct kgc_worker *worker, const u64 *words, size_t count, bool interior)
{
	const struct view view = view_of(worker);

	scan_all(worker, &view, words, count, interior || view.interior);
}

/* The task lies in one chunk, and @words is its first word. */
static noinline bool scan_layout(struct kgc_worker *worker, const u64 *words, struct kgc_task task)
{
	const struct kgc_kind *kind = worker->gc->kinds[KGC_TASK_KIND(task)];
	const struct view view = view_of(worker);
	bool interior = view.interior || !kind->ambiguous, young = false;
	u32 to = min(task.to, kind->words);

	if (kind->scan == KGC_SCAN_REFERENCE)
		young = kgc_refs_scan(worker, KGC_TASK_OFFSET(task));
	for (u32 from = task.from; from < to; from += 64, words += 64) {
		for (u64 bits = kgc_kind_pointers(kind, from, to); bits; bits &= bits - 1)
			young |= visit(worker, &view,
				       kgc_kind_untag(kind, kgc_load(&words[__ffs(bits)])),
				       interior);
	}
	return young;
}

static bool scan_run(struct kgc_worker *worker, const struct view *view, u64 start, u64 end)
{
	return scan_all(worker, view, kgc_words_at(worker->gc, start), (end - start) / sizeof(u64),
			view->interior);
}

/* Scans what lies on @page of the objects whose state has one of @states. */
bool kgc_mark_card(struct kgc_worker *worker, u32 page, u8 states)
{
	u64 card = kgc_page_offset(page), card_end = card + KGC_PAGE_SIZE;
	const struct view view = view_of(worker);
	struct kgc_gc *gc = worker->gc;
	struct kgc_span span;
	bool young = false;
	u32 index, end;
	u8 action;

	if (!kgc_span_at(gc, card, &span))
		return false;
	action = view.actions[span.kind->id];
	if (action == KGC_ACTION_NONE || action == KGC_ACTION_CALLBACK)
		return false;

	end = kgc_span_page_end(&span, page);
	index = kgc_span_index(&span, card);
	while ((index = kgc_span_find(&span, index, end, states)) < end) {
		u64 object = span.offset + index++ * span.size, from = max(object, card), to;

		/* Neighbours that are scanned alike are scanned together. */
		while (action == KGC_ACTION_SCAN_ALL && index < end &&
		       READ_ONCE(span.state[index]) & states)
			index++;
		to = min(span.offset + index * span.size, card_end);
		if (action == KGC_ACTION_SCAN_ALL)
			young |= scan_run(worker, &view, from, to);
		else
			young |= scan_layout(worker, kgc_words_at(gc, from),
					     (struct kgc_task){
						     .object = object |
							       (u64)span.kind->id
								       << KGC_TASK_KIND_SHIFT,
						     .from = (from - object) / sizeof(u64),
						     .to = (to - object) / sizeof(u64),
					     });
		worker->credit -= (to - from) / 64 + 1;
	}
	return young;
}

/* Keeps a page's worth, and leaves the rest in halves so that a thief gets a large piece. */
static noinline struct kgc_task split(struct kgc_worker *worker, struct kgc_task task)
{
	task.to = min(task.to, worker->gc->kinds[KGC_TASK_KIND(task)]->words);
	while (task.to > task.from + KGC_PAGE_WORDS) {
		struct kgc_task rest = task;

		rest.from += round_up((task.to - task.from) / 2, KGC_PAGE_WORDS);
		task.to = rest.from;
		kgc_deque_push(worker, rest);
	}
	worker->credit -= KGC_PAGE_WORDS / 4;
	return task;
}

static __always_inline const u64 *words_of(const struct view *view, struct kgc_task task)
{
	u64 offset = KGC_TASK_OFFSET(task) + (u64)task.from * sizeof(u64);

	return view->places[offset >> KGC_CHUNK_SHIFT].words +
	       offset % KGC_CHUNK_SIZE / sizeof(u64);
}

/* Tasks pass through a queue, so that an object is in the cache by the time it is scanned. */
void kgc_mark_drain(struct kgc_worker *worker)
{
	struct kgc_deque *deque = &worker->deque;
	const struct view view = view_of(worker);
	struct kgc_task queue[PREFETCH_DEPTH];
	const u64 *words[PREFETCH_DEPTH];
	size_t in = 0, out = 0;

	for (;;) {
		struct kgc_task task;

		while (in - out < PREFETCH_DEPTH && deque->top > deque->bottom) {
			task = *--deque->top;
			if (unlikely(task.to - task.from > KGC_PAGE_WORDS))
				task = split(worker, task);
			queue[in % PREFETCH_DEPTH] = task;
			words[in % PREFETCH_DEPTH] = words_of(&view, task);
			prefetch(words[in++ % PREFETCH_DEPTH]);
		}
		if (in == out || !kgc_worker_spend(worker, 1))
			break;
		task = queue[out % PREFETCH_DEPTH];
		if (likely(view.actions[KGC_TASK_KIND(task)] == KGC_ACTION_SCAN_ALL))
			scan_all(worker, &view, words[out % PREFETCH_DEPTH], task.to - task.from,
				 view.interior);
		else
			scan_layout(worker, words[out % PREFETCH_DEPTH], task);
		out++;
	}
	kgc_worker_count(worker, out);
	while (out < in)
		kgc_deque_push(worker, queue[out++ % PREFETCH_DEPTH]);
}
