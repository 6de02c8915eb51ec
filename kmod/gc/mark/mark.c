// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The marking loops. Words are first sifted, without a branch, for those that may lead somewhere;
 * those are located, and their states prefetched; and only then are the states read. So the cache
 * misses of a whole batch overlap. Pointers within a block need none of that: see near.c.
 *
 * An ordinary object is marked with a plain store. Two workers that race for it store the same
 * value and both scan it, which is harmless. Whatever has to happen only once goes through
 * kgc_mark_object(), which is atomic.
 */
#include <linux/prefetch.h>

#include "gc/mark/mark.h"
#include "gc/mark/near.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/mark/sift.h"
#include "gc/work/deque.h"

/* Tasks are prefetched this many at a time, while as many before them are scanned. */
#define BATCH 16
/* Fewer words than this are not worth filtering first. */
#define FILTER_WORDS 64
/* Following pointers within blocks pays while it marks this many objects for each one tried. */
#define NEAR_YIELD 4
#define TABLE_BYTES (KGC_PAGE_SIZE / 4)

static_assert(KGC_ZONES == KGC_PAGE_SLOTS);

bool kgc_mark_object(struct kgc_worker *worker, const struct kgc_obj *object)
{
	const struct view view = view_of(worker);
	u8 state = READ_ONCE(*object->state), action = view.actions[object->kind->id];

	if ((state & view.mask) != view.unmarked ||
	    !kgc_state_claim(object->state, KGC_STATE_MARK, KGC_STATE_LIVE))
		return kgc_state_stays_young(state);

	if (state & KGC_STATE_KEY)
		kgc_ephemerons_wake(worker, object->offset);
	if (action == KGC_ACTION_CALLBACK) {
		kgc_callbacks_add(worker, object);
	} else if (action != KGC_ACTION_NONE) {
		if (worker->tracer.marking == KGC_MARK_YOUNG_SHADE && state & KGC_STATE_OLD)
			kgc_task_shade(worker->gc, kgc_task_for(object));
		else
			kgc_deque_push(worker, kgc_task_for(object));
	}
	return kgc_state_stays_young(state);
}

bool kgc_mark_address(struct kgc_worker *worker, u64 address, bool interior)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj object;

	return kgc_object_at(&gc->space, address, &object) &&
	       (interior || kgc_object_accepts(&gc->space, &object, address)) &&
	       kgc_mark_object(worker, &object);
}

bool kgc_address_is_dead(const struct kgc_worker *worker, u64 address)
{
	return kgc_is_dead(worker, address, kgc_state_at(&worker->gc->space, address));
}

static __always_inline u64 *sift_all(const struct view *view, u64 *end, const u64 *words,
				     size_t count)
{
	const u64 *last = words + count;

	if (view->young_pages) {
		for (; words < last; words++)
			end = sift(view, end, kgc_load(words), true);
	} else {
		for (; words < last; words++)
			end = sift(view, end, kgc_load(words), false);
	}
	return end;
}

/* Sifts the words that the filter has kept. */
static __always_inline u64 *sift_kept(const struct view *view, u64 *end,
				      const struct kgc_filter *filter, bool young)
{
	for (u32 group = 0; group < KGC_FILTER_GROUPS; group++) {
		const u64 *words = filter->words + group * 64;

		for (u64 keep = filter->keep[group]; keep; keep &= keep - 1)
			end = sift(view, end, kgc_load(&words[__ffs(keep)]), young);
	}
	return end;
}

static noinline u64 *sift_filtered(struct kgc_worker *worker, u64 *end, struct kgc_filter *filter)
{
	const struct view view = view_of(worker);

	filter->base = view.base;
	filter->top = view.top;
	kgc_os_filter(filter);
	return view.young_pages ? sift_kept(&view, end, filter, true) :
				  sift_kept(&view, end, filter, false);
}

/* Up to a page of words. Long stretches are often mostly not pointers. */
static __always_inline u64 *sift_many(struct kgc_worker *worker, const struct view *view, u64 *end,
				      const u64 *words, size_t count)
{
	if (count >= FILTER_WORDS) {
		struct kgc_filter filter = {
			.words = words,
			.ahead = count == KGC_PAGE_WORDS ? words + count : words,
		};
		size_t lines = count / KGC_LINE_WORDS;

		memset(filter.keep, 0xff, lines);
		end = sift_filtered(worker, end, &filter);
		words += lines * KGC_LINE_WORDS;
		count %= KGC_LINE_WORDS;
	}
	return sift_all(view, end, words, count);
}

/* @words is the task's first word. Sets *@young for what it had to mark by itself. */
static noinline u64 *sift_layout(struct kgc_worker *worker, u64 *end, const u64 *words,
				 struct kgc_task task, bool *young)
{
	const struct kgc_kind *kind = worker->gc->space.kinds[KGC_TASK_KIND(task)];
	const struct view view = view_of(worker);
	u32 to = min(task.to, kind->words);

	if (kind->uniform && view.interior) {
		const struct kgc_tags tags = kind->tags;

		for (const u64 *last = words + (task.to - task.from); words < last; words++)
			end = sift(&view, end, kgc_untag(&tags, kgc_load(words)), view.young_pages);
		return end;
	}
	if (kind->scan == KGC_SCAN_REFERENCE)
		*young |= kgc_refs_scan(worker, KGC_TASK_OFFSET(task));
	for (u32 from = task.from; from < to; from += 64, words += 64) {
		for (u64 bits = kgc_kind_pointers(kind, from, to); bits; bits &= bits - 1) {
			u64 address = kgc_untag(&kind->tags, kgc_load(&words[__ffs(bits)]));

			if (view.interior || kind->ambiguous)
				end = sift(&view, end, address, view.young_pages);
			else
				*young |= kgc_mark_address(worker, address, true);
		}
	}
	return end;
}

static noinline bool visit_page(struct kgc_worker *worker, u64 offset, u64 desc, bool interior)
{
	if (KGC_DESC_CLASS(desc) != KGC_CLASS_FREE)
		return kgc_mark_address(worker, worker->gc->space.base + offset, interior);
	kgc_page_add(&worker->gc->space, KGC_SET_BLACK, kgc_page_of(offset));
	return false;
}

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
		*young |= visit_page(worker, offset, desc, interior);
		return target;
	}

	page -= KGC_DESC_RUN(desc);
	within = offset % KGC_CHUNK_SIZE - kgc_page_offset(page);
	target->offset = offset;
	target->desc = desc;
	target->within = within;
	target->index = (u64)within * kgc_classes[KGC_DESC_CLASS(desc)].reciprocal >> 32;
	target->state = &map->state[page * KGC_PAGE_SLOTS + target->index];
	prefetch(target->state);
	return target + 1;
}

/* kgc_mark_address() for the common case: a small object that is marked, or ordinary. */
static __always_inline bool visit(struct kgc_worker *worker, const struct view *view,
				  const struct kgc_target *target, bool interior)
{
	u8 state = READ_ONCE(*target->state), action;
	u64 desc = target->desc, object;
	u32 size;

	if ((state & view->mask) != view->unmarked)
		return kgc_state_stays_young(state);
	/* A stale word must not bring a dead object back, with the dangling pointers in it. */
	if (unlikely(!kgc_state_exists(state, target->index, KGC_DESC_FRESH(desc))))
		return false;

	size = kgc_classes[KGC_DESC_CLASS(desc)].size;
	object = target->offset - (target->within - target->index * size);
	action = view->actions[KGC_DESC_KIND(desc)];
	if (!interior && !kgc_displacement_counts(&worker->gc->space, target->offset - object))
		return false;
	if (unlikely(state & view->rare || action >= KGC_ACTION_REFERENCE))
		return kgc_mark_address(worker, view->base + target->offset, true);
	WRITE_ONCE(*target->state, state | KGC_STATE_MARK | KGC_STATE_LIVE);
	if (action != KGC_ACTION_NONE)
		kgc_deque_push(worker, kgc_task(object, KGC_DESC_KIND(desc), 0, size));
	return kgc_state_stays_young(state);
}

static __always_inline bool visit_batch(struct kgc_worker *worker, const struct view *view,
					const u64 *end, bool interior)
{
	const u64 *offset = worker->tracer.sifted;
	bool young = false;

	while (offset < end) {
		const u64 *stop = offset + min_t(size_t, end - offset, KGC_TARGETS);
		struct kgc_target *last = worker->tracer.targets;

		for (; offset < stop; offset++)
			last = locate(worker, view, last, *offset, interior, &young);
		for (const struct kgc_target *target = worker->tracer.targets; target < last;
		     target++)
			young |= visit(worker, view, target, interior);
	}
	return young;
}

/* Visits the worker's batch, which ends at @end, and returns the end of an empty one. */
u64 *kgc_mark_sifted(struct kgc_worker *worker, const u64 *end)
{
	const struct view view = view_of(worker);

	visit_batch(worker, &view, end, view.interior);
	return worker->tracer.sifted;
}

/* Up to a page of them. */
void kgc_mark_words(struct kgc_worker *worker, const u64 *words, size_t count, bool interior)
{
	const struct view view = view_of(worker);

	visit_batch(worker, &view, sift_many(worker, &view, worker->tracer.sifted, words, count),
		    interior || view.interior);
}

/* Callback objects are listed by a step of their own. */
static noinline bool pass_over_card(struct kgc_worker *worker, u32 page)
{
	struct kgc_gc *gc = worker->gc;

	if (worker->tracer.marking == KGC_MARK_OLD)
		kgc_callbacks_defer(gc, page, true);
	worker->credit -= KGC_PAGE_WORDS / 8;
	return kgc_worker_marks_young(worker) &&
	       kgc_callbacks_point_at_young(gc, kgc_words_at(&gc->space, kgc_page_offset(page)),
					    KGC_PAGE_WORDS);
}

/*
 * Sifts the objects of a conservative kind. Small ones mostly point at one another, which needs no visit,
 * and tables at old objects far from any young one.
 */
static u64 *sift_card(struct kgc_worker *worker, const struct kgc_span *span, u32 page, u8 states)
{
	const struct kgc_space *space = &worker->gc->space;
	struct kgc_zones granules = {
		.start = space->base + kgc_page_offset(page),
		.shift = __ffs(KGC_GRANULE),
	};
	struct kgc_filter filter = {
		.words = kgc_words_at(space, kgc_page_offset(page)),
		.zones = &granules,
	};

	if (span->size >= TABLE_BYTES && view_of(worker).young_pages)
		filter.zones = &worker->gc->progress.young_zones;
	filter.ahead = worker->tracer.next_card ?: filter.words;
	kgc_span_granules(span, page, states, granules.dull);
	for (u32 group = 0; group < KGC_FILTER_GROUPS; group++)
		filter.keep[group] = kgc_bits_doubled(granules.dull[group / 2] >> group % 2 * 32);
	return sift_filtered(worker, worker->tracer.sifted, &filter);
}

static u64 *sift_described_card(struct kgc_worker *worker, const struct kgc_span *span, u32 page,
				u8 states, bool *young)
{
	u64 card = kgc_page_offset(page), *end = worker->tracer.sifted;
	u32 index = kgc_span_index(span, card), last = kgc_span_page_end(span, page);

	while ((index = kgc_span_find(span, index, last, states)) < last) {
		u64 object = span->offset + index++ * span->size, from = max(object, card), to;

		/* Neighbours that are scanned alike are scanned together. */
		while (span->kind->uniform && index < last &&
		       READ_ONCE(span->state[index]) & states)
			index++;
		to = min(span->offset + index * span->size, card + KGC_PAGE_SIZE);
		end = sift_layout(worker, end, kgc_words_at(&worker->gc->space, from),
				  kgc_task(object, span->kind->id, from - object, to - object),
				  young);
	}
	return end;
}

/* Scans what lies on @page of the objects whose state has one of @states. */
bool kgc_mark_card(struct kgc_worker *worker, u32 page, u8 states)
{
	const struct view view = view_of(worker);
	struct kgc_gc *gc = worker->gc;
	struct kgc_span span;
	bool young = false;
	u8 action;
	u64 *end;

	if (!kgc_span_at(&gc->space, kgc_page_offset(page), &span))
		return false;
	action = view.actions[span.kind->id];
	if (action == KGC_ACTION_NONE)
		return false;
	if (action == KGC_ACTION_CALLBACK)
		return kgc_span_has_cards(&span) && pass_over_card(worker, page);

	states = kgc_span_living(&gc->space, &span, states);
	end = action == KGC_ACTION_SCAN_ALL ?
		      sift_card(worker, &span, page, states) :
		      sift_described_card(worker, &span, page, states, &young);
	worker->credit -= 16 + (end - worker->tracer.sifted) / 4;
	return visit_batch(worker, &view, end, view.interior) || young;
}

/* Keeps a page's worth, and leaves the rest in halves so that a thief gets a large piece. */
static noinline struct kgc_task split(struct kgc_worker *worker, struct kgc_task task)
{
	task.to = min(task.to, worker->gc->space.kinds[KGC_TASK_KIND(task)]->words);
	while (task.to > task.from + KGC_PAGE_WORDS) {
		struct kgc_task rest = task;

		rest.from += round_up((task.to - task.from) / 2, KGC_PAGE_WORDS);
		task.to = rest.from;
		kgc_deque_push(worker, rest);
	}
	return task;
}

static __always_inline const u64 *words_of(const struct view *view, struct kgc_task task)
{
	u64 offset = KGC_TASK_OFFSET(task) + (u64)task.from * sizeof(u64);

	return READ_ONCE(view->places[offset >> KGC_CHUNK_SHIFT].words) +
	       offset % KGC_CHUNK_SIZE / sizeof(u64);
}

struct batch {
	struct kgc_task tasks[BATCH];
	const u64 *words[BATCH];
	u32 count;
};

/* A batch has less than two pages of words, which bounds what they sift down to. */
static __always_inline void fetch(struct kgc_worker *worker, const struct view *view,
				  struct batch *batch)
{
	struct kgc_deque *deque = &worker->deque;
	u32 count = 0, words = 0;

	while (count < BATCH && words < KGC_PAGE_WORDS && deque->top > deque->bottom) {
		struct kgc_task task = *--deque->top;

		if (unlikely(task.to - task.from > KGC_PAGE_WORDS))
			task = split(worker, task);
		words += task.to - task.from;
		batch->tasks[count] = task;
		batch->words[count++] = words_of(view, task);
	}
	batch->count = count;
	worker->credit -= words / 8;
}

/* One look is cheap, and the last word is where a list keeps its link as often as the first. */
static __always_inline bool leads_near(const u64 *start, const u64 *end, struct kgc_task task)
{
	u64 offset = KGC_TASK_OFFSET(task);

	return end > start && min(*start ^ offset, end[-1] ^ offset) < KGC_PAGE_SIZE;
}

/* The lines on either side are worth having for a long object, or for one that leads to its neighbours. */
static __always_inline void prefetch_task(const struct batch *batch, u32 i, bool near)
{
	const u64 *words = batch->words[i];

	prefetch(words);
	if (near || batch->tasks[i].to - batch->tasks[i].from > KGC_LINE_WORDS)
		prefetch(words + KGC_LINE_WORDS);
	if (near)
		prefetch(words - KGC_LINE_WORDS);
}

/*
 * Prefetches @coming a task at a time, since a burst would wait for the TLB with nothing else to do.
 * Returns whether following neighbours paid. Unless @near says that of the batch before, only the first
 * task tries it.
 */
static __always_inline bool scan(struct kgc_worker *worker, const struct view *view,
				 const struct batch *batch, const struct batch *coming, bool near)
{
	u64 *end = worker->tracer.sifted;
	const u32 tries = near ? batch->count : 1;
	const int credit = worker->credit;
	bool young = false;

	for (u32 i = 0; i < batch->count; i++) {
		const struct kgc_task task = batch->tasks[i];
		u32 count = task.to - task.from;
		u64 *start = end;

		if (i < coming->count)
			prefetch_task(coming, i, near);
		if (unlikely(view->actions[KGC_TASK_KIND(task)] != KGC_ACTION_SCAN_ALL)) {
			end = sift_layout(worker, end, batch->words[i], task, &young);
			if (i < tries && count <= KGC_NEAR_WORDS && leads_near(start, end, task))
				end = kgc_near_follow_tagged(worker, start, task) ?: end;
		} else if (unlikely(count > KGC_NEAR_WORDS)) {
			end = sift_many(worker, view, end, batch->words[i], count);
		} else {
			end = sift_all(view, end, batch->words[i], count);
			if (i < tries && leads_near(start, end, task))
				end = kgc_near_follow(worker, start, task) ?: end;
		}
	}
	for (u32 i = batch->count; i < coming->count; i++)
		prefetch_task(coming, i, near);
	visit_batch(worker, view, end, view->interior);
	return batch->count ? (credit - worker->credit) / NEAR_YIELD >= tries : near;
}

void kgc_mark_drain(struct kgc_worker *worker)
{
	struct batch batches[2], *ready = &batches[0], *coming = &batches[1];
	const struct view view = view_of(worker);
	bool near = false;
	u64 scanned = 0;

	ready->count = 0;
	do {
		fetch(worker, &view, coming);
		if (!ready->count && !coming->count)
			break;
		/* With nothing else to do, there is no use in waiting for the prefetch. */
		if (!ready->count && worker->deque.top == worker->deque.bottom)
			swap(ready, coming);
		near = scan(worker, &view, ready, coming, near);
		scanned += ready->count;
		swap(ready, coming);
	} while (kgc_worker_spend(worker, coming->count));
	kgc_worker_count(worker, scanned);
	while (ready->count)
		kgc_deque_push(worker, ready->tasks[--ready->count]);
}
