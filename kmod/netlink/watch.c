// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Keeps each heap's recent history, and tells every kind of observer about a pause. */

#include <linux/ktime.h>

#include "base/trace.h"
#include "netlink/netlink.h"

/* A copy, because the collector goes on with its own. */
struct kgc_held_pause {
	struct kgc_outcome outcome;
	struct kgc_report report;
	const struct kgc_timing *rows[KGC_MAX_WORKERS];
	struct kgc_timing timings[][KGC_NR_PHASES];
};

void kgc_watch_init(struct kgc_os *os)
{
	struct kgc_watch *watch = &os->watch;

	spin_lock_init(&watch->lock);
}

void kgc_watch_begin(struct kgc_os *os)
{
	kgc_history_begin(&os->watch.history, os->status, ktime_get_ns());
}

/* Returns whether a pause was held. @stop may be NULL. */
static bool release_pause(struct kgc_os *os, const struct kgc_ioc_stopped *stop)
{
	struct kgc_held_pause *held = xchg(&os->watch.held, NULL);

	if (!held)
		return false;
	held->outcome.stop = stop;
	kgc_requests_announce(os, &held->outcome);
	kvfree(held);
	return true;
}

static bool hold_pause(struct kgc_os *os, const struct kgc_outcome *outcome)
{
	struct kgc_held_pause *held = kvmalloc(struct_size(held, timings, outcome->nr_workers),
					       GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);

	if (!held)
		return false;
	held->report = *outcome->report;
	for (unsigned int i = 0; i < outcome->nr_workers; i++) {
		memcpy(held->timings[i], outcome->timings[i], sizeof(held->timings[i]));
		held->rows[i] = held->timings[i];
	}
	held->outcome = *outcome;
	held->outcome.report = &held->report;
	held->outcome.timings = held->rows;
	kvfree(xchg(&os->watch.held, held));
	return true;
}

void kgc_watch_destroy(struct kgc_os *os)
{
	release_pause(os, NULL);
	kgc_requests_heap_gone(os);
}

void kgc_watch_figures(struct kgc_os *os, struct kgc_figures *figures)
{
	spin_lock(&os->watch.lock);
	kgc_history_stats(&os->watch.history, os->status, ktime_get_ns(), figures->stats);
	memcpy(figures->kinds, os->watch.history.kinds, sizeof(figures->kinds));
	memcpy(figures->causes, os->watch.history.causes, sizeof(figures->causes));
	spin_unlock(&os->watch.lock);
	figures->stats[KGC_F_STAT_WORKER_CPU_NS] = kgc_gang_cpu_ns(os);
}

int kgc_watch_failed(struct kgc_os *os, const struct kgc_ioc_plain *arg)
{
	if (arg->flags)
		return -EOPNOTSUPP;
	spin_lock(&os->watch.lock);
	os->watch.history.failed_allocations++;
	spin_unlock(&os->watch.lock);
	return 0;
}

int kgc_watch_stopped(struct kgc_os *os, struct kgc_ioc_stopped *arg)
{
	struct kgc_watch *watch = &os->watch;

	arg->out_heap = os->id;
	if (arg->reason >= KGC_NR_STOP_REASONS || arg->__reserved)
		return -EOPNOTSUPP;
	WRITE_ONCE(watch->timed, true);
	if (arg->reason == KGC_STOP_NONE)
		return 0;

	spin_lock(&watch->lock);
	kgc_history_add_stop(&watch->history, arg);
	spin_unlock(&watch->lock);
	if (arg->reason != KGC_STOP_PAUSE || !release_pause(os, arg))
		kgc_requests_announce(os, &(struct kgc_outcome){ .stop = arg });
	return 0;
}

static void trace_phases(struct kgc_os *os, const struct kgc_outcome *outcome)
{
	for (unsigned int worker = 0; worker < outcome->nr_workers; worker++) {
		const struct kgc_timing *timings = outcome->timings[worker];

		for (unsigned int phase = 0; phase < KGC_NR_PHASES; phase++)
			if (timings[phase].start_ns)
				trace_kgc_phase(os->id, worker, phase, &timings[phase]);
	}
}

void kgc_os_pause_done(struct kgc_os *os, int error, const struct kgc_report *report,
		       const struct kgc_timing *const *timings, unsigned int nr_workers)
{
	const struct kgc_outcome outcome = { error, report, timings, nr_workers };
	struct kgc_watch *watch = &os->watch;
	bool timed = READ_ONCE(watch->timed);

	spin_lock(&watch->lock);
	if (!error)
		kgc_history_add_pause(&watch->history, os->status, report, ktime_get_ns());
	if (!timed)
		kgc_series_add(&watch->history.stops, report->pause_ns);
	spin_unlock(&watch->lock);

	if (trace_kgc_phase_enabled())
		trace_phases(os, &outcome);
	trace_kgc_pause(os->id, error, report);

	/* An owner that breaks its promise delays only its own events, each by one pause. */
	release_pause(os, NULL);
	if (kgc_requests_any() && !(timed && hold_pause(os, &outcome)))
		kgc_requests_announce(os, &outcome);
}
