// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Marking what single addresses, stretches of words and cards lead to. */
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/mark/visit.h"

/* Fewer words than this are not worth filtering first. */
#define FILTER_WORDS 64
/* An object of this size is taken for a table. */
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
u64 *kgc_sift_words(struct kgc_worker *worker, u64 *end, const u64 *words, size_t count)
{
	const struct view view = view_of(worker);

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
	return sift_all(&view, end, words, count);
}

/* @words is the task's first word. Sets *@young for what it had to mark by itself. */
u64 *kgc_sift_layout(struct kgc_worker *worker, u64 *end, const u64 *words, struct kgc_task task,
		     bool *young)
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

/* For a word that hits a page with no small block. */
bool kgc_visit_page(struct kgc_worker *worker, u64 offset, u64 desc, bool interior)
{
	if (KGC_DESC_CLASS(desc) != KGC_CLASS_FREE)
		return kgc_mark_address(worker, worker->gc->space.base + offset, interior);
	kgc_page_add(&worker->gc->space, KGC_SET_BLACK, kgc_page_of(offset));
	return false;
}

static __always_inline bool visit_batch(struct kgc_worker *worker, const struct view *view,
					const u64 *end, bool interior)
{
	bool young = false;

	for (const u64 *offset = worker->tracer.sifted; offset < end; offset += KGC_TARGETS) {
		const struct kgc_target *last = locate_all(
			worker, view, offset, min(offset + KGC_TARGETS, end), interior, &young);

		for (const struct kgc_target *target = worker->tracer.targets; target < last;
		     target++)
			young |= visit_target(worker, view, target, interior, NULL);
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

	visit_batch(worker, &view, kgc_sift_words(worker, worker->tracer.sifted, words, count),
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
u64 *kgc_sift_card(struct kgc_worker *worker, const struct kgc_span *span, u32 page, u8 states)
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
		end = kgc_sift_layout(worker, end, kgc_words_at(&worker->gc->space, from),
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
		      kgc_sift_card(worker, &span, page, states) :
		      sift_described_card(worker, &span, page, states, &young);
	worker->credit -= 16 + (end - worker->tracer.sifted) / 4;
	return visit_batch(worker, &view, end, view.interior) || young;
}
