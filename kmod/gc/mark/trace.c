// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Running a tracing job to completion. */
#include "gc/mark/mark.h"
#include "gc/mark/trace.h"
#include "gc/work/cards.h"
#include "gc/work/deque.h"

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

void kgc_trace_grey_cards(struct kgc_worker *worker, enum kgc_set set)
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
		if (grey != worker->tracer.grey_seen) {
			worker->tracer.grey_seen = grey;
			kgc_trace_grey_cards(worker, kgc_worker_grey_set(worker));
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

void kgc_trace(struct kgc_gc *gc, kgc_work_fn *seed)
{
	gc->job.seed = seed;
	kgc_job_run(gc, seed_and_trace);
}
