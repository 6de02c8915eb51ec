// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Keeps each heap's recent history, and tells every kind of observer about a pause. */

#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/sort.h>

#include "netlink/netlink.h"
#include "trace.h"

/* The allocation rate is the mean over at least this long. */
#define RATE_WINDOW_NS (2 * NSEC_PER_SEC)

void kgc_watch_init(struct kgc_os *os)
{
	struct kgc_watch *watch = &os->watch;

	spin_lock_init(&watch->lock);
	init_waitqueue_head(&watch->credit_wait);
	watch->born_ns = ktime_get_ns();
}

void kgc_watch_destroy(struct kgc_os *os)
{
	kgc_requests_heap_gone(os);
}

/* Monitoring takes a counter that falls for one that has been reset. */
static u64 allocated_bytes(struct kgc_os *os)
{
	struct kgc_watch *watch = &os->watch;

	lockdep_assert_held(&watch->lock);
	watch->allocated_bytes = max(watch->allocated_bytes,
				     READ_ONCE(os->status->allocated_bytes));
	return watch->allocated_bytes;
}

/* Readers advance the marks too, or a program that went quiet would keep its old rate. */
static u64 allocation_rate(struct kgc_os *os)
{
	struct kgc_rate_mark now = { ktime_get_ns(), allocated_bytes(os) };
	struct kgc_rate_mark *marks = os->watch.marks;

	/* The child of a fork inherits a count, so there is no rate before the first mark. */
	if (!marks[0].ns) {
		marks[0] = now;
		marks[1] = now;
	} else if (now.ns - marks[1].ns >= RATE_WINDOW_NS) {
		marks[0] = marks[1];
		marks[1] = now;
	}
	if (now.ns == marks[0].ns)
		return 0;
	return div64_u64((now.allocated_bytes - marks[0].allocated_bytes) * USEC_PER_SEC,
			 DIV_ROUND_UP_ULL(now.ns - marks[0].ns, NSEC_PER_USEC));
}

static void record_pause(struct kgc_os *os, u64 ns)
{
	struct kgc_watch *watch = &os->watch;

	spin_lock(&watch->lock);
	watch->recent_us[watch->nr_pauses++ % KGC_WATCH_PAUSES] =
		min_t(u64, div_u64(ns, NSEC_PER_USEC), U32_MAX);
	watch->longest_ns = max(watch->longest_ns, ns);
	allocation_rate(os);
	spin_unlock(&watch->lock);
}

static int compare_u32(const void *a, const void *b)
{
	u32 x = *(const u32 *)a, y = *(const u32 *)b;

	return (x > y) - (x < y);
}

static u64 percentile_ns(const u32 *sorted_us, unsigned int count, unsigned int percent)
{
	return count ? (u64)sorted_us[DIV_ROUND_UP(count * percent, 100) - 1] * NSEC_PER_USEC : 0;
}

static void history_stats(struct kgc_os *os, u64 *stats)
{
	struct kgc_watch *watch = &os->watch;
	u32 sorted[KGC_WATCH_PAUSES];
	unsigned int count;

	spin_lock(&watch->lock);
	count = min_t(u64, watch->nr_pauses, KGC_WATCH_PAUSES);
	memcpy(sorted, watch->recent_us, sizeof(sorted));
	stats[KGC_F_STAT_PAUSE_MAX_NS] = watch->longest_ns;
	stats[KGC_F_STAT_ALLOCATED_BYTES] = allocated_bytes(os);
	stats[KGC_F_STAT_ALLOCATION_RATE] = allocation_rate(os);
	spin_unlock(&watch->lock);

	sort(sorted, count, sizeof(*sorted), compare_u32, NULL);
	stats[KGC_F_STAT_PAUSE_P50_NS] = percentile_ns(sorted, count, 50);
	stats[KGC_F_STAT_PAUSE_P90_NS] = percentile_ns(sorted, count, 90);
	stats[KGC_F_STAT_PAUSE_P99_NS] = percentile_ns(sorted, count, 99);
	stats[KGC_F_STAT_AGE_NS] = ktime_get_ns() - watch->born_ns;
}

void kgc_watch_stats(struct kgc_os *os, u64 *stats)
{
	const struct kgc_status *status = os->status;

	stats[KGC_F_STAT_COMMITTED_BYTES] = READ_ONCE(status->committed_bytes);
	stats[KGC_F_STAT_BLOCK_BYTES] = READ_ONCE(status->block_bytes);
	stats[KGC_F_STAT_OLD_BYTES] = READ_ONCE(status->old_bytes);
	stats[KGC_F_STAT_YOUNG_BYTES] = READ_ONCE(status->young_bytes);
	stats[KGC_F_STAT_GOAL_BYTES] = READ_ONCE(status->goal_bytes);
	stats[KGC_F_STAT_COLLECTIONS] = READ_ONCE(status->collections);
	stats[KGC_F_STAT_PAUSE_NS] = READ_ONCE(status->pause_ns);
	stats[KGC_F_STAT_DIRTY_CARDS] = READ_ONCE(status->dirty_cards);
	stats[KGC_F_STAT_CYCLE] = READ_ONCE(status->cycle);
	stats[KGC_F_STAT_TRACKED] = READ_ONCE(status->tracked);
	stats[KGC_F_STAT_FORKS] = READ_ONCE(status->forks);
	stats[KGC_F_STAT_FORK_NS] = READ_ONCE(status->fork_ns);
	stats[KGC_F_STAT_FORK_COPIED_BYTES] = READ_ONCE(status->fork_copied_bytes);
	stats[KGC_F_STAT_SHARED_BYTES] = READ_ONCE(status->shared_bytes);
	stats[KGC_F_STAT_WORKER_CPU_NS] = kgc_gang_cpu_ns(os);
	history_stats(os, stats);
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

	if (!error && report->kind != KGC_PAUSE_VERIFY)
		record_pause(os, report->pause_ns);
	if (trace_kgc_phase_enabled())
		trace_phases(os, &outcome);
	trace_kgc_pause(os->id, error, report);
	kgc_netlink_multicast(os, &outcome);
	kgc_requests_pause_done(os, &outcome);
}
