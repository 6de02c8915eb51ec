// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A pause is a list of steps. Before each, whatever the last one marked is traced to the end,
 * which can take round trips to user space for its callbacks. Up to commit() the pause can be
 * given up, and leaves nothing changed that the owner sees.
 */
#include "gc/mark/mark.h"

#define KNOWN_FLAGS                                                           \
	(KGC_PAUSE_CLEAR_SOFT | KGC_PAUSE_NO_REFERENCES | KGC_PAUSE_RELEASE | \
	 KGC_PAUSE_NO_MEMORY | KGC_PAUSE_CHECK)

static void read_owners(struct kgc_gc *gc)
{
	int err;

	kgc_worker_enter(gc->workers[0], KGC_PHASE_METADATA_ROOTS);
	err = kgc_owners_gather(gc, gc->pause.unloading);
	kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
	if (err)
		kgc_job_fail(gc, err);
}

static void start_afresh(struct kgc_gc *gc)
{
	kgc_cycle_abandon(gc);
	kgc_cards_clear(gc, KGC_SET_BLACK);
}

static void commit(struct kgc_gc *gc)
{
	gc->pause.committed = true;
}

/* clang-format off */
#define PREPARE								\
	read_owners, kgc_cards_harvest, kgc_verify_before

#define PROCESS_REFERENCES						\
	kgc_refs_judge_weak, kgc_refs_judge_final, kgc_finalizers_find,	\
	kgc_links_judge_short,						\
	kgc_finalizers_trace_ordered, kgc_finalizers_trace_unordered,	\
	kgc_finalizers_keep, kgc_refs_keep_final,			\
	kgc_refs_keep_late_final, kgc_refs_judge_rest,			\
	kgc_verify_marked, commit,					\
	kgc_refs_enqueue, kgc_finalizers_report, kgc_links_clear,	\
	kgc_weak_tables_clean

static kgc_step_fn *const young_pause[] = {
	PREPARE, kgc_cards_take, kgc_trace_roots, kgc_callbacks_rescan, kgc_refs_preserve,
	PROCESS_REFERENCES, kgc_evacuate, kgc_sweep_now, kgc_cycle_assist, kgc_verify_after, NULL,
};

static kgc_step_fn *const concurrent_start[] = {
	PREPARE, kgc_cards_take, kgc_trace_roots, kgc_callbacks_rescan,
	PROCESS_REFERENCES, kgc_evacuate, kgc_cycle_start, kgc_sweep_now, kgc_verify_after, NULL,
};

static kgc_step_fn *const remark[] = {
	PREPARE, kgc_cycle_take_over, kgc_callbacks_rescan, kgc_trace_roots,
	PROCESS_REFERENCES, kgc_owners_unload, kgc_sweep_later, kgc_verify_after, NULL,
};

static kgc_step_fn *const full_pause[] = {
	start_afresh, PREPARE, kgc_trace_roots,
	PROCESS_REFERENCES, kgc_owners_unload, kgc_evacuate, kgc_sweep_now, kgc_verify_after, NULL,
};

static kgc_step_fn *const verify_only[] = { PREPARE, NULL };

static const struct {
	kgc_step_fn *const *steps;
	enum kgc_marking marking;
	u32 serves;
} plans[KGC_NR_PAUSE_KINDS] = {
	[KGC_PAUSE_YOUNG]	= { young_pause, KGC_MARK_YOUNG, KGC_WANT_YOUNG },
	[KGC_PAUSE_CONCURRENT_START]
				= { concurrent_start, KGC_MARK_YOUNG_SHADE, KGC_WANT_YOUNG },
	[KGC_PAUSE_REMARK]	= { remark, KGC_MARK_ALL, KGC_WANT_REMARK },
	[KGC_PAUSE_FULL]	= { full_pause, KGC_MARK_ALL, KGC_WANT_FULL },
	[KGC_PAUSE_VERIFY]	= { verify_only, KGC_MARK_YOUNG, KGC_WANT_VERIFY },
};
/* clang-format on */

void kgc_pause_fault(struct kgc_gc *gc, u64 address)
{
	gc->pause.report.failure.slot = address;
	/* Once objects have moved, the heap is only whole again at the end. */
	if (gc->pause.committed)
		gc->pause.late_error = -EFAULT;
	else
		kgc_job_fail(gc, -EFAULT);
}

static void undo(struct kgc_gc *gc)
{
	enum kgc_pause_kind kind = gc->pause.report.kind;

	kgc_refs_forget(gc);
	kgc_links_restore(gc);
	if (kind == KGC_PAUSE_REMARK)
		kgc_cycle_abandon(gc);
	else
		kgc_sweep_unmark(gc, kind == KGC_PAUSE_FULL || kind == KGC_PAUSE_CONCURRENT_START);
	if (!kgc_cycle_has_marks(gc))
		kgc_cards_clear(gc, KGC_SET_GREY);
	kgc_cards_clear(gc, KGC_SET_YOUNG_GREY);
	kgc_cards_clear(gc, KGC_SET_TODO);
	/* Those of an earlier pause, if this one took none: too many cards do no harm. */
	if (!gc->pause.major && kind != KGC_PAUSE_VERIFY)
		kgc_cards_merge(gc, KGC_SET_DIRTY, KGC_SET_SCAN);
}

static u64 used_bytes(const struct kgc_gc *gc)
{
	return gc->space.bytes.old + gc->space.bytes.young + gc->space.bytes.fresh;
}

static void account(struct kgc_gc *gc, const struct kgc_report *report)
{
	struct kgc_status *status = gc->status;

	WRITE_ONCE(status->pauses[report->kind], status->pauses[report->kind] + 1);
	if (report->kind == KGC_PAUSE_VERIFY)
		return;
	WRITE_ONCE(status->collections, status->collections + 1);
	WRITE_ONCE(status->pause_ns, status->pause_ns + report->pause_ns);
	WRITE_ONCE(status->dirty_cards, status->dirty_cards + report->dirty_cards);
	WRITE_ONCE(status->clock_ms, (report->start_ns + report->pause_ns) / NSEC_PER_MSEC);
	mutex_lock(&gc->space.lock);
	kgc_policy_pause_done(gc, report);
	kgc_gc_publish(gc);
	mutex_unlock(&gc->space.lock);
}

static void announce(struct kgc_gc *gc, int err)
{
	const struct kgc_timing *timings[KGC_MAX_WORKERS];

	for (u32 id = 0; id < gc->nr_workers; id++)
		timings[id] = gc->workers[id]->timings;
	kgc_os_pause_done(gc->os, err, &gc->pause.report, timings, gc->nr_workers);
}

static int finish(struct kgc_gc *gc)
{
	struct kgc_pause *pause = &gc->pause;
	struct kgc_report *report = &pause->report;
	int err = gc->job.stop;
	bool complete = !*pause->step && (pause->committed || !err);
	bool broken = err == -EINTR || (pause->committed && !complete);

	gc->job.stop = 0;
	if (!complete && !broken)
		undo(gc);
	if (complete && pause->flags & KGC_PAUSE_RELEASE)
		kgc_space_release_empty(gc);
	kgc_ephemerons_forget(gc);
	kgc_events_count(gc);
	pause->flags = 0;

	kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
	kgc_workers_merge(gc, report);
	report->used_after = used_bytes(gc);
	report->committed_bytes = gc->space.bytes.committed;
	report->pause_ns = ktime_get_ns() - report->start_ns;
	if (complete && !broken)
		account(gc, report);
	report->sequence = gc->status->collections;
	err = err ?: pause->late_error;
	announce(gc, err);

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
		struct kgc_bag *bag = &gc->workers[id]->callbacks;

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

static int run(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	struct kgc_pause *pause = &gc->pause;
	int err;

	while (!kgc_job_stopped(gc) && *pause->step) {
		if (!pause->committed) {
			arg->out_nr_batch = fill_batch(gc, arg);
			if (arg->out_nr_batch) {
				kgc_worker_enter(gc->workers[0], KGC_PHASE_CALLBACKS);
				kgc_worker_count(gc->workers[0], arg->out_nr_batch);
				return 0;
			}
			if (kgc_job_stopped(gc) || kgc_ephemerons_settle(gc) ||
			    kgc_owners_settle(gc))
				continue;
		}
		pause->again = false;
		(*pause->step)(gc);
		if (!pause->again && !(kgc_job_stopped(gc) && *pause->step != kgc_verify_after))
			pause->step++;
	}

	err = finish(gc);
	arg->out_pending = pause->pending;
	arg->out_nr_events = gc->nr_events;
	if (arg->report && kgc_os_write(arg->report, &pause->report,
					min_t(size_t, arg->report_size, sizeof(pause->report))))
		return err ?: -EFAULT;
	return err;
}

static void plan(struct kgc_gc *gc, const struct kgc_ioc_pause *arg, u64 start_ns)
{
	struct kgc_pause *pause = &gc->pause;
	struct kgc_report *report = &pause->report;
	u32 serves;

	memset(pause, 0, sizeof(*pause));
	report->start_ns = start_ns;
	report->used_before = used_bytes(gc);
	kgc_policy_choose(gc, arg->kind, arg->flags, report);

	pause->step = plans[report->kind].steps;
	pause->marking = plans[report->kind].marking;
	pause->major = pause->marking == KGC_MARK_ALL;
	pause->tenure_all = kgc_nursery_tenures_early(gc, report);
	pause->unloading = pause->marking != KGC_MARK_YOUNG && kgc_option(gc, KGC_OPT_UNLOADING);
	pause->verify = report->kind == KGC_PAUSE_VERIFY || arg->flags & KGC_PAUSE_CHECK ||
			kgc_option(gc, KGC_OPT_VERIFY);
	pause->flags = arg->flags;
	pause->pending = arg->pending;
	pause->soft_age_ms = kgc_policy_soft_age_ms(gc);

	serves = plans[report->kind].serves;
	if (report->kind == KGC_PAUSE_CONCURRENT_START ||
	    (report->kind == KGC_PAUSE_YOUNG && kgc_cycle_has_marks(gc)))
		serves |= KGC_WANT_CYCLE;
	report->served = kgc_gc_unwant(gc, serves);

	gc->nr_workers = kgc_workers_prepare(gc, kgc_option(gc, KGC_OPT_WORKERS));
	for (u32 id = 0; id < gc->nr_workers; id++)
		gc->workers[id]->marking = pause->marking;
}

static int open_argument(struct kgc_ioc_pause *arg)
{
	arg->at.out_log_done = 0;
	arg->out_nr_batch = 0;
	arg->out_pending = arg->pending;
	arg->out_nr_events = 0;
	if (arg->flags & ~KNOWN_FLAGS || arg->kind >= KGC_NR_PAUSE_KINDS)
		return -EOPNOTSUPP;
	arg->kind = array_index_nospec(arg->kind, KGC_NR_PAUSE_KINDS);
	return 0;
}

int kgc_gc_pause(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	u64 start_ns = ktime_get_ns();
	int err = open_argument(arg) ?: kgc_gc_check_idle(gc);

	if (!err && arg->kind == KGC_PAUSE_REMARK && !kgc_cycle_has_marks(gc))
		return -ESRCH;
	err = err ?: kgc_safepoint_enter(gc, KGC_PAUSED, &arg->at);
	if (err)
		return err;
	plan(gc, arg, start_ns);
	return run(gc, arg);
}

int kgc_gc_resume(struct kgc_gc *gc, struct kgc_ioc_pause *arg)
{
	int err = open_argument(arg);

	if (err)
		return err;
	if (gc->activity != KGC_PAUSED)
		return gc->activity == KGC_BROKEN ? -EOWNERDEAD : -ESRCH;
	err = kgc_roots_gather_answers(gc, &arg->at);
	if (err)
		kgc_job_fail(gc, err);
	else
		kgc_trace_answers(gc);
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
		return kgc_gc_check_idle(gc) ?: -ESRCH;
	}
}
