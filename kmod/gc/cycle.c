// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The concurrent cycle: marking the old generation by incremental update, then sweeping it.
 *
 * Whenever the marker is parked it turns its tasks into grey cards. So between its runs all its
 * state is marks, cards and lists of references that are checked before use, and a pause may free,
 * move or reuse whatever it likes. The marker only shortens remark, which is a full pause that
 * starts from the marker's marks: it is correct however little the marker has done.
 */
#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/gc.h"
#include "gc/internal.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"
#include "gc/work/deque.h"

/* Remark may as well scan this many cards itself. */
#define FEW_CARDS 128
#define MAX_PASSES 6

/* Greys the cards written since the last pass; returns whether they are worth another. */
static bool next_pass(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_cycle *cycle = gc->cycle;
	struct kgc_chunk *chunk;
	u64 cards, before = cycle->last_cards;

	kgc_cooling_wake_written(gc, false);
	kgc_for_each_active(chunk, &gc->space) {
		if (kgc_job_stopped(gc))
			return false;
		kgc_cards_harvest_chunk(worker, chunk);
	}
	cards = kgc_cards_merge(gc, KGC_SET_GREY, KGC_SET_WRITTEN);
	kgc_cards_clear(gc, KGC_SET_WRITTEN);
	cycle->last_cards = cards;
	/* The first has the objects that the starting pause tenured, which can lead anywhere. */
	if (!cycle->passes++)
		return cards;
	return cards > FEW_CARDS && cards < before - before / 4 && cycle->passes < MAX_PASSES;
}

static void lead(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	bool complete;

	kgc_survey_roots(worker);
	for (;;) {
		kgc_trace_work(worker);
		if (kgc_job_stopped(gc) || !next_pass(worker))
			break;
		atomic_inc(&gc->job.grey);
		/* Shows the new cards to a follower that is still around to rejoin. */
		atomic_set_release(&gc->job.active, 1);
	}
	/* What lies behind callback objects waits for the next young pause. */
	complete = !READ_ONCE(gc->callbacks_await);
	if (complete)
		kgc_survey_entries(worker);
	if (kgc_job_stopped(gc))
		return;
	WRITE_ONCE(gc->status->cycle, KGC_CYCLE_MARKED);
	if (complete)
		kgc_gc_want(gc, KGC_WANT_REMARK);
}

static void mark(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	worker->tracer.marking = KGC_MARK_OLD;
	if (!atomic_xchg(&gc->cycle->led, 1)) {
		u64 start_ns = ktime_get_ns();

		lead(worker);
		WRITE_ONCE(gc->marking_ns, gc->marking_ns + ktime_get_ns() - start_ns);
	} else if (atomic_inc_not_zero(&gc->job.active)) {
		kgc_trace_work(worker);
	}
	kgc_deque_spill(worker);
	worker->tracer.marking = KGC_MARK_YOUNG;
}

static void mark_in_background(struct kgc_gang_job *gang, unsigned int id)
{
	mark(container_of(gang, struct kgc_gc, job.gang)->workers[id]);
}

static void prepare_to_mark(struct kgc_gc *gc)
{
	atomic_set(&gc->cycle->led, 0);
	atomic_set(&gc->job.active, 1);
	atomic_inc(&gc->job.grey);
}

static void put_references_aside(struct kgc_gc *gc)
{
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++)
		kgc_refs_collect(gc, type, &gc->cycle->found[type]);
}

static bool marker_may_run(const struct kgc_gc *gc)
{
	return kgc_cycle_state(gc->status) == KGC_CYCLE_MARKING &&
	       !kgc_testing(gc->status, KGC_TEST_HOLD_MARKER);
}

/* A marker that is behind, perhaps for want of a CPU, gets the gang for the end of a young pause. */
void kgc_cycle_assist(struct kgc_gc *gc)
{
	u64 start_ns = ktime_get_ns(), ns;
	struct kgc_sample now;

	if (!marker_may_run(gc) || gc->plan.cause == KGC_CAUSE_CALLER)
		return;
	now = kgc_steering_sample(gc);
	ns = kgc_policy_assist_ns(&gc->policy, &now, gc->plan.allocated_bytes);
	if (!ns)
		return;
	gc->job.deadline_ns = start_ns + ns;
	prepare_to_mark(gc);
	kgc_job_run(gc, mark);
	gc->job.deadline_ns = 0;
	if (gc->job.stop == -EAGAIN)
		gc->job.stop = 0;
	put_references_aside(gc);
	gc->progress.assist_ns = ktime_get_ns() - start_ns;
}

static bool sweep_may_run(const struct kgc_gc *gc)
{
	return kgc_cycle_state(gc->status) == KGC_CYCLE_SWEEPING &&
	       !kgc_testing(gc->status, KGC_TEST_HOLD_SWEEP);
}

static void sweep_in_background(struct kgc_gang_job *gang, unsigned int id)
{
	struct kgc_gc *gc = container_of(gang, struct kgc_gc, job.gang);
	bool more = true;

	while (more && kgc_worker_poll(gc->workers[id])) {
		mutex_lock(&gc->space.lock);
		more = kgc_sweep_next(gc);
		mutex_unlock(&gc->space.lock);
	}
}

static void refine_in_background(struct kgc_gang_job *gang, unsigned int id)
{
	kgc_refine(container_of(gang, struct kgc_gc, job.gang)->workers[id]);
}

static void offer(struct kgc_gc *gc, void (*run)(struct kgc_gang_job *, unsigned int), u32 helpers)
{
	helpers = kgc_workers_prepare(gc, helpers + 1) - 1;
	if (!helpers)
		return;

	gc->cycle->running = true;
	gc->job.stop = 0;
	prepare_to_mark(gc);
	gc->job.gang = (struct kgc_gang_job){ .run = run, .helpers = helpers, .background = true };
	kgc_os_gang_start(gc->os, &gc->job.gang);
}

void kgc_cycle_unpark(struct kgc_gc *gc)
{
	if (gc->cycle->running)
		return;
	if (marker_may_run(gc))
		offer(gc, mark_in_background, max(gc->nr_workers / 2, 1U));
	else if (sweep_may_run(gc))
		offer(gc, sweep_in_background, 1);
}

static bool refinement_is_due(struct kgc_gc *gc)
{
	struct kgc_sample now;

	/* The verifier takes a changed word on a clean card for a lost write. */
	if (!kgc_os_harvest_is_final() || gc->verifier ||
	    gc->cycle->refined_at == gc->status->collections)
		return false;
	now = kgc_steering_sample(gc);
	return kgc_nursery_refines(&gc->policy, &now, ktime_get_ns());
}

/* Between cycles the marker's helper is free to refine cards, once for each pause. Parking ends that. */
void kgc_cycle_offer_refinement(struct kgc_gc *gc)
{
	if (kgc_cycle_state(gc->status) != KGC_CYCLE_IDLE ||
	    !(kgc_testing(gc->status, KGC_TEST_REFINE_EAGERLY) || refinement_is_due(gc)))
		return;
	kgc_cycle_park(gc);
	gc->cycle->refined_at = gc->status->collections;
	offer(gc, refine_in_background, 1);
}

bool kgc_cycle_park(struct kgc_gc *gc)
{
	if (!gc->cycle->running)
		return false;
	kgc_job_fail(gc, -EAGAIN);
	kgc_os_gang_finish(gc->os);
	gc->job.stop = 0;
	gc->cycle->running = false;
	put_references_aside(gc);
	return true;
}

/* Just before the sweep of a young pause: if it has shaded anything, the marker has work. */
void kgc_cycle_start(struct kgc_gc *gc)
{
	if (!gc->plan.shades)
		return;
	if (gc->plan.kind == KGC_PAUSE_CONCURRENT_START) {
		kgc_cards_clear(gc, KGC_SET_WRITTEN);
		kgc_runs_clear_black(&gc->space);
		gc->survey = (struct kgc_survey){};
		WRITE_ONCE(gc->marking_ns, 0);
	}
	kgc_gc_unwant(gc, KGC_WANT_REMARK);
	gc->cycle->passes = 0;
	WRITE_ONCE(gc->status->cycle, KGC_CYCLE_MARKING);
}

static void rescan_references(struct kgc_gc *gc, const struct kgc_bag *bag)
{
	struct kgc_segment *segment;
	struct kgc_obj object;

	list_for_each_entry(segment, &bag->segments, link) {
		/* One huge object may have taken the place of any number that were freed. */
		for (size_t i = 0; i < segment->len; i++)
			if (kgc_object_at(&gc->space, gc->space.base + segment->words[i],
					  &object) &&
			    object.kind->scan == KGC_SCAN_REFERENCE)
				kgc_task_shade(gc, kgc_task_for(&object));
		cond_resched();
	}
}

/*
 * Remark inherits the marker's references and cards. It adds the young pauses' cards, because the
 * marker ignored the pointers to young objects that those hold.
 */
void kgc_cycle_take_over(struct kgc_gc *gc)
{
	gc->progress.dirty_cards = kgc_cards_merge(gc, KGC_SET_GREY, KGC_SET_WRITTEN) +
				   kgc_cards_merge(gc, KGC_SET_GREY, KGC_SET_DIRTY);
	if (gc->space.has_self_contained)
		kgc_cards_merge(gc, KGC_SET_CALL, KGC_SET_GREY);
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++) {
		if (gc->plan.flags & KGC_PAUSE_NO_REFERENCES)
			rescan_references(gc, &gc->cycle->found[type]);
		kgc_bag_move(&gc->workers[0]->tracer.found[type], &gc->cycle->found[type]);
	}
}

/* Ends a cycle that has marks, and leaves those where they are. */
void kgc_cycle_forget(struct kgc_gc *gc)
{
	kgc_cards_clear(gc, KGC_SET_GREY);
	kgc_cards_clear(gc, KGC_SET_CALL);
	gc->callbacks_await = false;
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++)
		kgc_bag_clear(&gc->cycle->found[type]);
	kgc_gc_unwant(gc, KGC_WANT_REMARK);
	WRITE_ONCE(gc->status->cycle, KGC_CYCLE_IDLE);
}

void kgc_cycle_abandon(struct kgc_gc *gc)
{
	if (!kgc_cycle_has_marks(gc->status))
		return;
	kgc_sweep_unmark(gc, true);
	kgc_cycle_forget(gc);
}
