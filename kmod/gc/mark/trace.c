// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Running a tracing job to completion. */
#include "gc/cards/cards.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/work/deque.h"

/* Seeding stops to trace at this depth, while what it pushed is still in the cache. */
#define CROWDED 1024
#define SLICE_NS (500 * NSEC_PER_USEC)

void kgc_trace_make_room(struct kgc_worker *worker)
{
	struct kgc_deque *deque = &worker->deque;
	u32 phase;

	if (deque->top - deque->bottom < min_t(size_t, CROWDED, (deque->end - deque->tasks) / 2) ||
	    worker->gc->job.seeding)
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
	kgc_cards_work(worker, set, scan_grey_card);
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

/* Only worker 0 is sure to take part in the next job. */
static void hand_over(struct kgc_worker *worker)
{
	if (worker->id)
		kgc_deque_spill(worker);
}

static void only_seed(struct kgc_worker *worker)
{
	worker->gc->job.seed(worker);
	hand_over(worker);
}

/* Where the owner polls, this leaves the tracing to kgc_trace_slice(). */
void kgc_trace(struct kgc_gc *gc, kgc_work_fn *seed)
{
	struct kgc_job *job = &gc->job;

	job->seed = seed;
	job->seeding = gc->plan.flags & KGC_PAUSE_POLL && gc->plan.major &&
		       gc->progress.stage == KGC_STAGE_TRACING;
	gc->progress.untraced = job->seeding;
	kgc_job_run(gc, job->seeding ? only_seed : seed_and_trace);
	job->seeding = false;
}

static void trace_on(struct kgc_worker *worker)
{
	if (worker->id && !atomic_inc_not_zero(&worker->gc->job.active))
		return;
	kgc_trace_work(worker);
	hand_over(worker);
}

void kgc_trace_slice(struct kgc_gc *gc)
{
	struct kgc_job *job = &gc->job;

	job->phase = KGC_PHASE_TRACE;
	job->deadline_ns = ktime_get_ns() + SLICE_NS;
	kgc_job_run(gc, trace_on);
	job->deadline_ns = 0;
	gc->progress.untraced = job->stop == -EAGAIN;
	if (!gc->progress.untraced)
		return;
	job->stop = 0;
	/* A worker may have been half-way through the grey cards. */
	atomic_inc(&job->grey);
}
