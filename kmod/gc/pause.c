// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A pause, from its call to its return: it is planned, takes the steps of steps.c, and is accounted
 * for. Until it commits, whatever one step marked is traced to the end before the next, which can
 * take round trips to user space for its callbacks.
 */
#include "gc/base/status.h"
#include "gc/entries/entries.h"
#include "gc/gc.h"
#include "gc/inspect/verify.h"
#include "gc/internal.h"
#include "gc/mark/bundles.h"
#include "gc/mark/phases.h"
#include "gc/mark/roots.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"

/* The requests that such a pause answers. */
static u64 serves(const struct kgc_gc *gc, enum kgc_pause_kind kind)
{
	switch (kind) {
	case KGC_PAUSE_YOUNG:
		return KGC_WANT_YOUNG | (kgc_cycle_has_marks(gc->status) ? KGC_WANT_CYCLE : 0);
	case KGC_PAUSE_CONCURRENT_START:
		return KGC_WANT_YOUNG | KGC_WANT_CYCLE;
	case KGC_PAUSE_REMARK:
		return KGC_WANT_REMARK;
	case KGC_PAUSE_FULL:
		return KGC_WANT_FULL | (gc->status->reliance ? KGC_WANT_YOUNG | KGC_WANT_CYCLE : 0);
	default:
		return KGC_WANT_VERIFY;
	}
}

static void begin(struct kgc_gc *gc, const struct kgc_ioc_pause *arg, u64 start_ns)
{
	const struct kgc_sample now = kgc_steering_sample(gc);
	struct kgc_choice choice = kgc_policy_choose(&gc->policy, &now, arg->kind, arg->flags,
						     start_ns);
	bool major = choice.kind == KGC_PAUSE_REMARK || choice.kind == KGC_PAUSE_FULL;

	gc->plan = (struct kgc_plan){
		.kind = choice.kind,
		.cause = choice.cause,
		.flags = arg->flags & ~KGC_PAUSE_KEEP_DEAD,
		.major = major,
		.thorough = choice.kind == KGC_PAUSE_FULL ||
			    (major && gc->survey.stage != KGC_SURVEY_DONE),
		.shades = choice.kind == KGC_PAUSE_CONCURRENT_START ||
			  (choice.kind == KGC_PAUSE_YOUNG &&
			   choice.cause == KGC_CAUSE_MARKING_DONE),
		.tenure_all = kgc_nursery_tenures_early(&gc->policy, &now, choice),
		.blind = kgc_nursery_goes_blind(&gc->policy, &now, choice),
		.unloading = (major || choice.kind == KGC_PAUSE_CONCURRENT_START) &&
			     now.options[KGC_OPT_UNLOADING],
		.verify = choice.kind == KGC_PAUSE_VERIFY || arg->flags & KGC_PAUSE_CHECK ||
			  now.options[KGC_OPT_VERIFY],
		.soft_age_ms = kgc_policy_soft_age_ms(&gc->policy, &now),
		.allocated_bytes = now.bytes.fresh,
		.aged_bytes = now.bytes.young,
		.start_ns = start_ns,
		.goal_ns = kgc_pause_goal_ns(&now),
	};
	gc->progress = (struct kgc_progress){ .stage = KGC_STAGE_TRACING, .pending = arg->pending };
	kgc_report_begin(gc, kgc_gc_unwant(gc, serves(gc, choice.kind)));
	gc->nr_workers = kgc_workers_prepare(gc, now.options[KGC_OPT_WORKERS]);
	/* Only a plain young pause can tell the dead of the last cycle from the living. */
	if (now.cycle == KGC_CYCLE_SWEEPING &&
	    (choice.kind != KGC_PAUSE_YOUNG || arg->flags & KGC_PAUSE_SHOW_MARKS ||
	     now.options[KGC_OPT_VERIFY] == KGC_VERIFY_STRICT)) {
		kgc_worker_enter(gc->workers[0], KGC_PHASE_SWEEP);
		kgc_sweep_finish(gc);
		kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
	}
	kgc_steps_begin(gc);
}

static void account(struct kgc_gc *gc, const struct kgc_tally *tally, u64 pause_ns)
{
	const struct kgc_pause_sample pause = {
		.kind = gc->plan.kind,
		.cause = gc->plan.cause,
		.tenured_all = gc->plan.tenure_all,
		.blind = gc->plan.blind,
		.gave_up = gc->progress.gave_up,
		.start_ns = gc->plan.start_ns,
		.pause_ns = pause_ns,
		.assist_ns = gc->progress.assist_ns,
		.finalizers = gc->tables[KGC_TABLE_FINALIZERS].count - tally->finalizers_ready,
		.old_callbacks = gc->progress.old_callbacks,
		.allocated_bytes = gc->plan.allocated_bytes,
		.aged_bytes = gc->plan.aged_bytes,
		.tenured_bytes = gc->progress.tenured_bytes,
	};
	struct kgc_status *status = gc->status;
	struct kgc_sample now;

	WRITE_ONCE(status->pauses[pause.kind], status->pauses[pause.kind] + 1);
	if (pause.kind == KGC_PAUSE_VERIFY)
		return;
	WRITE_ONCE(status->collections, status->collections + 1);
	WRITE_ONCE(status->pause_ns, status->pause_ns + pause_ns);
	WRITE_ONCE(status->dirty_cards, status->dirty_cards + gc->progress.dirty_cards);
	WRITE_ONCE(status->clock_ms, (pause.start_ns + pause_ns) / NSEC_PER_MSEC);
	mutex_lock(&gc->space.lock);
	gc->alone = kgc_os_gang_is_empty(gc->os);
	now = kgc_steering_sample(gc);
	kgc_policy_pause_done(&gc->policy, &now, &pause);
	kgc_publish(gc);
	mutex_unlock(&gc->space.lock);
}

static bool gives_back(const struct kgc_gc *gc)
{
	const struct kgc_sample now = kgc_steering_sample(gc);

	return gc->plan.flags & KGC_PAUSE_RELEASE || gc->progress.compacting ||
	       kgc_policy_gives_back(&gc->policy, &now);
}

static int finish(struct kgc_gc *gc)
{
	const struct kgc_progress *progress = &gc->progress;
	int err = gc->job.stop;
	bool complete = !kgc_steps_left(gc) && (progress->committed || !err);
	bool broken = err == -EINTR || (progress->committed && !complete);
	struct kgc_tally tally;
	u64 pause_ns;

	gc->job.stop = 0;
	if (!complete && !broken)
		kgc_steps_undo(gc);
	if (complete && gives_back(gc))
		kgc_trim(gc, false);
	kgc_ephemerons_forget(gc);
	kgc_events_count(gc);
	gc->plan.flags = 0;

	kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
	kgc_workers_tally(gc, &tally);
	kgc_report_work(gc, &tally);
	pause_ns = ktime_get_ns() - gc->plan.start_ns;
	if (complete && !broken)
		account(gc, &tally, pause_ns);
	err = err ?: progress->late_error;
	kgc_report_end(gc, pause_ns, err);

	if (broken) {
		kgc_safepoint_break(gc);
	} else {
		kgc_workers_reset(gc);
		kgc_safepoint_leave(gc);
	}
	return err;
}

/* Returns how many callback objects it put in the caller's batch. */
static u32 fill_batch(struct kgc_gc *gc, const struct kgc_ioc_pause *arg)
{
	u64 *words = gc->workers[0]->scratch;
	u32 filled = 0;

	for (u32 id = 0; id < gc->nr_workers; id++) {
		struct kgc_bag *bag = &gc->workers[id]->tracer.callbacks;

		while (bag->count && filled < max(arg->max_batch, 1U)) {
			u32 room = min(arg->max_batch - filled, KGC_PAGE_WORDS);
			size_t count = kgc_bag_pop(bag, words, room);
			int err = count ? kgc_os_write(arg->batch + (u64)filled * sizeof(u64),
						       words, count * sizeof(u64)) :
					  -EINVAL;

			if (err) {
				kgc_job_fail(gc, err);
				return 0;
			}
			filled += count;
			cond_resched();
		}
	}
	return filled;
}

static bool turns_to_owner(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	const struct kgc_progress *progress = &gc->progress;

	if (progress->untraced)
		kgc_trace_slice(gc);
	arg->out_nr_batch = kgc_job_stopped(gc) ? 0 : fill_batch(gc, arg);
	if (kgc_job_stopped(gc) ||
	    !(arg->out_nr_batch || progress->untraced || progress->stage == KGC_STAGE_MARKED ||
	      progress->stage == KGC_STAGE_JUDGED))
		return false;
	arg->out_stage = progress->stage;
	arg->out_traces_old = progress->marking != KGC_MARK_YOUNG;
	kgc_worker_enter(gc->workers[0], KGC_PHASE_CALLBACKS);
	kgc_worker_count(gc->workers[0], arg->out_nr_batch);
	return true;
}

static int run(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	int err;

	while (!kgc_job_stopped(gc) && kgc_steps_left(gc)) {
		if (!gc->progress.committed) {
			if (turns_to_owner(gc, arg))
				return 0;
			if (kgc_job_stopped(gc) || kgc_ephemerons_settle(gc) ||
			    kgc_bundles_settle(gc))
				continue;
		}
		kgc_steps_take(gc);
	}

	err = finish(gc);
	arg->out_pending = gc->progress.pending;
	arg->out_nr_events = gc->nr_events;
	if (arg->report && kgc_os_write(arg->report, &gc->report,
					min_t(size_t, arg->report_size, sizeof(gc->report))))
		return err ?: -EFAULT;
	return err;
}

static int open_argument(struct kgc_ioc_pause *arg)
{
	arg->at.out_log_done = 0;
	arg->out_nr_batch = 0;
	arg->out_traces_old = 0;
	arg->out_stage = KGC_STAGE_OVER;
	arg->out_pending = arg->pending;
	arg->out_nr_events = 0;
	if (arg->flags & ~KGC_PAUSE_FLAGS || arg->kind >= KGC_NR_PAUSE_KINDS)
		return -EOPNOTSUPP;
	arg->kind = array_index_nospec(arg->kind, KGC_NR_PAUSE_KINDS);
	return 0;
}

int kgc_gc_pause(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	u64 start_ns = ktime_get_ns();
	int err = open_argument(arg) ?: kgc_check_idle(gc);

	if (!err && arg->flags & (KGC_PAUSE_POLL | KGC_PAUSE_SHOW_MARKS) &&
	    gc->space.flags & KGC_HEAP_MOVING)
		return -EINVAL;
	if (!err && arg->kind == KGC_PAUSE_REMARK && !kgc_cycle_has_marks(gc->status))
		return -ESRCH;
	err = err ?: kgc_safepoint_enter(gc, KGC_PAUSED, &arg->at);
	if (err)
		return err;
	begin(gc, arg, start_ns);
	return run(gc, arg);
}

/* The owner may have changed marks and let its threads run, which the verifier would take for faults. */
static void take_over_marks(struct kgc_gc *gc)
{
	gc->progress.stage = KGC_STAGE_JUDGING;
	gc->plan.verify = false;
	kgc_verify_destroy(gc);
	kgc_seeds_take_back_marks(gc);
}

static int take_verdict(struct kgc_gc *gc, const struct kgc_ioc_pause *arg)
{
	u32 keep = arg->flags & KGC_PAUSE_KEEP_DEAD;

	if (arg->at.nr_log || arg->at.nr_ranges || (keep && gc->space.flags & KGC_HEAP_MOVING))
		return -EINVAL;
	gc->plan.flags |= keep;
	gc->progress.stage = KGC_STAGE_JUDGING;
	return 0;
}

int kgc_gc_resume(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	int err = open_argument(arg);

	if (err)
		return err;
	if (gc->activity != KGC_PAUSED)
		return gc->activity == KGC_BROKEN ? -EOWNERDEAD : -ESRCH;
	if (gc->progress.stage == KGC_STAGE_JUDGED) {
		kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
		err = take_verdict(gc, arg);
		if (err)
			kgc_job_fail(gc, err);
		return run(gc, arg);
	}
	if (gc->plan.shades)
		gc->progress.overdue = ktime_get_ns() - gc->plan.start_ns > gc->plan.goal_ns;
	err = kgc_roots_gather_answers(gc, &arg->at);
	if (!err && gc->progress.stage == KGC_STAGE_MARKED)
		take_over_marks(gc);
	if (err)
		kgc_job_fail(gc, err);
	else
		kgc_seeds_trace_answers(gc);
	kgc_pin_answers(gc);
	kgc_verify_answers(gc);
	return run(gc, arg);
}

int kgc_gc_abort(struct kgc_gc *gc, struct kgc_ioc_plain *arg)
{
	if (arg->flags)
		return -EOPNOTSUPP;
	switch (gc->activity) {
	case KGC_PAUSED:
		kgc_job_fail(gc, -ECANCELED);
		finish(gc);
		return 0;
	case KGC_WALKING:
		kgc_walker_end(gc);
		return 0;
	default:
		return kgc_check_idle(gc) ?: -ESRCH;
	}
}
