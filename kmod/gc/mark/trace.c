// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Tracing jobs: what they start from, and how they run to completion. */
#include "gc/mark/mark.h"

/* Seeding stops to trace at this depth, while what it pushed is still in the cache. */
#define CROWDED 1024

void kgc_trace_make_room(struct kgc_worker *worker)
{
	struct kgc_deque *deque = &worker->deque;
	u32 phase;

	if (deque->top - deque->bottom < min_t(size_t, CROWDED, (deque->end - deque->tasks) / 2))
		return;
	phase = kgc_worker_enter(worker, KGC_PHASE_TRACE);
	kgc_mark_drain(worker);
	kgc_worker_enter(worker, phase);
}

static void scan_grey_card(struct kgc_worker *worker, u32 page)
{
	kgc_mark_card(worker, page, kgc_states_reached(worker));
	kgc_worker_count(worker, 1);
	kgc_worker_spend(worker, 1);
	kgc_trace_make_room(worker);
}

static void scan_grey_cards(struct kgc_worker *worker, enum kgc_set set)
{
	kgc_cards_work(worker, set, kgc_states_reached(worker), scan_grey_card);
}

/* For a worker that counts as active. */
void kgc_trace_work(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	do {
		int grey = atomic_read_acquire(&gc->job.grey);

		kgc_worker_enter(worker, KGC_PHASE_TRACE);
		kgc_mark_drain(worker);
		if (grey != worker->grey_seen) {
			worker->grey_seen = grey;
			scan_grey_cards(worker, kgc_worker_grey_set(worker));
			kgc_mark_drain(worker);
		}
	} while (!kgc_job_stopped(gc) && kgc_deque_find_work(worker));
}

static void seed_and_trace(struct kgc_worker *worker)
{
	struct kgc_job *job = &worker->gc->job;

	if (worker->id && !atomic_inc_not_zero(&job->active))
		return;
	job->seed(worker);
	kgc_trace_work(worker);
}

void kgc_trace(struct kgc_gc *gc, enum kgc_phase phase, kgc_work_fn *seed)
{
	gc->job.seed = seed;
	kgc_job_run(gc, phase, seed_and_trace);
}

static void pay_debts(struct kgc_worker *worker)
{
	if (!worker->id)
		kgc_roots_pay_debts(worker);
}

static void trace_ranges(struct kgc_gc *gc, enum kgc_phase phase, kgc_work_fn *seed)
{
	kgc_trace(gc, phase, seed);
	if (kgc_roots_owed(gc))
		kgc_trace(gc, KGC_PHASE_OTHER_ROOTS, pay_debts);
}

static void scan_uncollectable(struct kgc_worker *worker)
{
	bool young_only = worker->marking == KGC_MARK_YOUNG;
	struct kgc_gc *gc = worker->gc;
	struct kgc_object object;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	while (gc->has_uncollectable && (chunk = kgc_job_claim_chunk(gc))) {
		kgc_for_each_span(&span, gc, chunk, KGC_SET_UNCOLLECTABLE) {
			if (young_only && !kgc_page_in(gc, KGC_SET_YOUNG, kgc_page_of(span.offset)))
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
		kgc_page_add(worker->gc, KGC_SET_DIRTY, page);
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
	if (!kgc_testing(worker->gc, KGC_TEST_NO_UNIT_BARRIER)) {
		kgc_worker_enter(worker, KGC_PHASE_UNIT_BARRIER);
		kgc_roots_await_threads(worker);
	}
	kgc_worker_enter(worker, KGC_PHASE_WEAK_UNITS);
	worker->marking = KGC_MARK_YOUNG;
	kgc_owners_scan_weak(worker);
}

static void scan_roots(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	kgc_roots_scan(worker, &gc->roots.threads);
	kgc_worker_enter(worker, KGC_PHASE_METADATA_ROOTS);
	kgc_owners_scan_strong(worker);
	kgc_worker_enter(worker, KGC_PHASE_OTHER_ROOTS);
	kgc_roots_scan(worker, &gc->roots.others);
	kgc_finalizers_scan_data(worker);
	scan_uncollectable(worker);
	if (!worker->id)
		kgc_mark_address(worker, gc->pause.pending, true);
	if (gc->pause.report.kind == KGC_PAUSE_REMARK) {
		kgc_worker_enter(worker, KGC_PHASE_CARD_SCAN);
		scan_grey_cards(worker, KGC_SET_GREY);
	}
	if (gc->pause.major)
		return;

	if (gc->pause.unloading)
		scan_weak_units(worker);
	/* An old object may be dead, so what it points at is not the marker's to keep. */
	worker->marking = KGC_MARK_YOUNG;
	kgc_worker_enter(worker, KGC_PHASE_CARD_SCAN);
	kgc_cards_work(worker, KGC_SET_TODO, KGC_STATE_OLD, scan_dirty_card);
	worker->marking = gc->pause.marking;
}

void kgc_trace_roots(struct kgc_gc *gc)
{
	trace_ranges(gc, KGC_PHASE_THREAD_ROOTS, scan_roots);
	gc->pause.tracing = true;
}

static void scan_answers(struct kgc_worker *worker)
{
	kgc_roots_scan(worker, &worker->gc->roots.answers);
}

void kgc_trace_answers(struct kgc_gc *gc)
{
	trace_ranges(gc, KGC_PHASE_OTHER_ROOTS, scan_answers);
}
