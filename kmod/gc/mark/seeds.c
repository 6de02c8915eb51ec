// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What tracing starts from: the roots, the cards, and the answers of callbacks. */
#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/mark/bundles.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/mark/roots.h"
#include "gc/work/deque.h"

static void pay_debts(struct kgc_worker *worker)
{
	if (!worker->id)
		kgc_roots_pay_debts(worker);
}

static void trace_ranges(struct kgc_gc *gc, kgc_work_fn *seed)
{
	kgc_trace(gc, seed);
	gc->job.phase = KGC_PHASE_OTHER_ROOTS;
	if (kgc_roots_owed(gc))
		kgc_trace(gc, pay_debts);
}

static void scan_uncollectable(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	bool young_only = !gc->plan.thorough;
	struct kgc_obj object;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	while (gc->space.has_uncollectable &&
	       (chunk = young_only ? kgc_job_claim_active(gc) : kgc_job_claim_chunk(gc))) {
		kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_UNCOLLECTABLE) {
			if (young_only &&
			    !kgc_page_in(&gc->space, KGC_SET_YOUNG, kgc_page_of(span.offset)))
				continue;
			for (u32 i = 0; i < span.slots; i++)
				if (kgc_span_object(&span, i, &object))
					kgc_mark_object(worker, &object);
			kgc_worker_spend(worker, span.slots);
			kgc_trace_make_room(worker);
		}
	}
}

static void scan_dirty_card(struct kgc_worker *worker, u32 page)
{
	if (kgc_mark_card(worker, page, KGC_STATE_OLD))
		kgc_page_add(&worker->gc->space, KGC_SET_DIRTY, page);
	kgc_worker_count(worker, 1);
	kgc_worker_spend(worker, 1);
	kgc_trace_make_room(worker);
}

/*
 * A visit claims a code unit for the pause, so a weak one that came first would hide the strong
 * one. All else that does not depend on the threads is done before waiting for them.
 */
static void scan_weak_units(struct kgc_worker *worker)
{
	if (!kgc_testing(worker->gc->status, KGC_TEST_NO_UNIT_BARRIER)) {
		kgc_worker_enter(worker, KGC_PHASE_UNIT_BARRIER);
		kgc_roots_await_threads(worker);
	}
	kgc_worker_enter(worker, KGC_PHASE_WEAK_UNITS);
	worker->tracer.marking = KGC_MARK_YOUNG;
	kgc_bundles_scan_weak(worker);
}

static void scan_roots(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	kgc_roots_scan(worker, &gc->roots->threads);
	kgc_worker_enter(worker, KGC_PHASE_METADATA_ROOTS);
	kgc_bundles_scan_strong(worker);
	kgc_worker_enter(worker, KGC_PHASE_OTHER_ROOTS);
	kgc_roots_scan(worker, &gc->roots->others);
	kgc_finalizers_scan_data(worker);
	scan_uncollectable(worker);
	if (!worker->id)
		kgc_mark_address(worker, gc->progress.pending, true);
	if (gc->plan.kind == KGC_PAUSE_REMARK) {
		kgc_worker_enter(worker, KGC_PHASE_CARD_SCAN);
		kgc_trace_grey_cards(worker, KGC_SET_GREY);
	}
	if (gc->plan.major)
		return;

	if (gc->plan.unloading)
		scan_weak_units(worker);
	/* An old object may be dead, so what it points at is not the marker's to keep. */
	worker->tracer.marking = KGC_MARK_YOUNG;
	kgc_worker_enter(worker, KGC_PHASE_CARD_SCAN);
	kgc_cards_work(worker, KGC_SET_TO_SCAN, scan_dirty_card);
	worker->tracer.marking = gc->progress.marking;
}

/* Eight states at a time, as kgc_state_exists() does one. */
static void keep_block(const struct kgc_span *span)
{
	u64 *states = (u64 *)span->state;

	for (u32 i = 0; i < span->slots; i += 8, states++) {
		u64 eight = READ_ONCE(*states), fresh = span->fresh - min(span->fresh, i);
		u64 taken = (((eight & KGC_EACH(0x7f)) + KGC_EACH(0x7f)) | eight) >> 7;
		u64 below = fresh < 8 ? BIT_ULL(8 * fresh) - 1 : U64_MAX;
		u64 exist = eight / KGC_STATE_LIVE | (~taken & below);
		u64 young = exist & ~(eight / KGC_STATE_OLD) & KGC_EACH(1);

		if (young)
			WRITE_ONCE(*states, eight | young * (KGC_STATE_MARK | KGC_STATE_LIVE));
	}
}

static void keep_young(struct kgc_worker *worker)
{
	struct kgc_chunk *chunk;
	struct kgc_span span;

	while ((chunk = kgc_job_claim_active(worker->gc))) {
		kgc_for_each_span(&span, &worker->gc->space, chunk, KGC_SET_YOUNG) {
			keep_block(&span);
			kgc_worker_spend(worker, 1 + span.slots / 32);
		}
	}
}

/* With every young object marked, there is nothing for roots and cards to lead to. */
void kgc_seeds_keep_young(struct kgc_gc *gc)
{
	kgc_job_run(gc, keep_young);
	gc->progress.tracing = true;
}

/* The marker loses nothing by it: the old objects that were marked for it are grey already. */
static void go_blind(struct kgc_gc *gc)
{
	gc->job.stop = 0;
	kgc_roots_abandon(gc);
	for (u32 id = 0; id < gc->nr_workers; id++)
		kgc_deque_empty(&gc->workers[id]->deque);
	kgc_cards_clear(gc, KGC_SET_TO_SCAN);
	kgc_cards_clear(gc, KGC_SET_YOUNG_GREY);
	gc->progress.gave_up = true;
	gc->plan.blind = true;
	gc->plan.tenure_all = true;
	gc->job.phase = KGC_PHASE_TRACE;
	kgc_seeds_keep_young(gc);
}

void kgc_seeds_trace_roots(struct kgc_gc *gc)
{
	const struct kgc_choice choice = { .kind = gc->plan.kind, .cause = gc->plan.cause };
	const struct kgc_sample now = kgc_steering_sample(gc);
	u64 ns = kgc_nursery_patience_ns(&gc->policy, &now, choice, gc->progress.dirty_cards);

	gc->job.deadline_ns = ns ? ktime_get_ns() + ns : 0;
	trace_ranges(gc, scan_roots);
	gc->job.deadline_ns = 0;
	if (gc->job.stop == -EAGAIN)
		go_blind(gc);
	gc->progress.tracing = true;
}

static void scan_answers(struct kgc_worker *worker)
{
	kgc_roots_scan(worker, &worker->gc->roots->answers);
}

/* Only a full pause goes on to visit every entry that may name an old object. */
static void unmark(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	size_t count = (piece->end - piece->start) / sizeof(u64);
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj object;

	for (size_t i = 0; piece->flags & KGC_RANGE_UNMARK && i < count; i++) {
		if (kgc_object_at(&gc->space, words[i], &object) && !object.kind->uncollectable &&
		    (gc->plan.kind == KGC_PAUSE_FULL || !(*object.state & KGC_STATE_OLD)))
			kgc_state_unclaim(object.state, KGC_STATE_MARK);
	}
}

void kgc_seeds_take_back_marks(struct kgc_gc *gc)
{
	kgc_roots_read_queue(gc, &gc->roots->answers, unmark);
}

void kgc_seeds_trace_answers(struct kgc_gc *gc)
{
	gc->job.phase = KGC_PHASE_OTHER_ROOTS;
	trace_ranges(gc, scan_answers);
}
