/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A heap's recent history, and the figures that come of it. The module keeps one for each of its
 * heaps. The user back end keeps one that kgcctl reads, so no count in it is trusted as an index.
 */
#ifndef KGC_HISTORY_H
#define KGC_HISTORY_H

#include <kgc/netlink.h>

/* Percentiles are over this many of the latest. */
#define KGC_HISTORY_LENGTH 128
/* The allocation rate is the mean over at least this long. */
#define KGC_RATE_WINDOW_NS 2000000000ULL

struct kgc_series {
	__u64 count;
	__u64 total_ns;
	__u64 longest_ns;
	__u32 recent_us[KGC_HISTORY_LENGTH];
};

struct kgc_rate_mark {
	__u64 ns;
	__u64 allocated_bytes;
};

/**
 * struct kgc_history - what one process has done with a heap; the status page goes on across forks
 * @born_ns: when the heap was made, or taken over from a parent
 * @inherited_bytes: what had been allocated by then
 * @allocated_bytes: the highest count seen, as retiring unused slots lowers the status page's
 * @grew_ns: when that was last seen to rise
 * @marks: the older one is where the allocation rate is measured from
 * @pauses: collections, as the collector timed them
 * @stops: pauses, walks and forks, as the program timed them
 * @walks: how many of those were walks
 * @walk_ns: and their time
 * @dirty_cards: those that the collections found
 * @failed_allocations: as the program counts them
 * @kinds: pauses by enum kgc_pause_kind
 * @causes: and by enum kgc_cause
 */
struct kgc_history {
	__u64 born_ns;
	__u64 inherited_bytes;
	__u64 allocated_bytes;
	__u64 grew_ns;
	struct kgc_rate_mark marks[2];
	struct kgc_series pauses;
	struct kgc_series stops;
	__u64 walks;
	__u64 walk_ns;
	__u64 dirty_cards;
	__u64 failed_allocations;
	__u64 kinds[KGC_NR_PAUSE_KINDS];
	__u64 causes[KGC_NR_CAUSES];
};

/* The status page changes under its readers. */
static inline __u64 kgc_figure(const __u64 *figure)
{
	return __atomic_load_n(figure, __ATOMIC_RELAXED);
}

static inline void kgc_series_add(struct kgc_series *series, __u64 ns)
{
	series->recent_us[series->count++ % KGC_HISTORY_LENGTH] = ns / 1000 > ~0U ? ~0U : ns / 1000;
	series->total_ns += ns;
	if (ns > series->longest_ns)
		series->longest_ns = ns;
}

/* Finds it a bit at a time, which needs no sorted copy. */
static inline __u64 kgc_series_percentile(const struct kgc_series *series, unsigned int percent)
{
	unsigned int count = series->count < KGC_HISTORY_LENGTH ? series->count :
								  KGC_HISTORY_LENGTH;
	unsigned int rank = (count * percent + 99) / 100;
	__u32 us = 0;

	for (__u32 bit = 1U << 31; bit; bit >>= 1) {
		unsigned int below = 0;

		for (unsigned int i = 0; i < count; i++)
			below += series->recent_us[i] < (us | bit);
		if (below < rank)
			us |= bit;
	}
	return us * 1000ULL;
}

static inline __u64 kgc_history_rate(struct kgc_history *history, const struct kgc_status *status,
				     __u64 now_ns)
{
	struct kgc_rate_mark now = { now_ns, kgc_figure(&status->allocated_bytes) };
	struct kgc_rate_mark *marks = history->marks;

	/* Monitoring takes a counter that falls for one that has been reset. */
	if (now.allocated_bytes < history->allocated_bytes)
		now.allocated_bytes = history->allocated_bytes;
	if (now.allocated_bytes > history->allocated_bytes)
		history->grew_ns = now.ns;
	history->allocated_bytes = now.allocated_bytes;

	if (now.ns - marks[1].ns >= KGC_RATE_WINDOW_NS) {
		marks[0] = marks[1];
		marks[1] = now;
	}
	/* kgcctl advances only its copy of the marks, so an idle program's stay where they were. */
	if (now.ns - history->grew_ns >= KGC_RATE_WINDOW_NS)
		return 0;
	return (now.allocated_bytes - marks[0].allocated_bytes) * 1000000 /
	       ((now.ns - marks[0].ns) / 1000 + 1);
}

/* @history is all zero. */
static inline void kgc_history_begin(struct kgc_history *history, const struct kgc_status *status,
				     __u64 now_ns)
{
	struct kgc_rate_mark now = { now_ns, kgc_figure(&status->allocated_bytes) };

	history->born_ns = now.ns;
	history->inherited_bytes = now.allocated_bytes;
	history->allocated_bytes = now.allocated_bytes;
	history->marks[0] = now;
	history->marks[1] = now;
}

/* @report is the collector's own. */
static inline void kgc_history_add_pause(struct kgc_history *history,
					 const struct kgc_status *status,
					 const struct kgc_report *report, __u64 now_ns)
{
	history->kinds[report->kind]++;
	history->causes[report->cause]++;
	if (report->kind == KGC_PAUSE_VERIFY)
		return;
	history->dirty_cards += report->dirty_cards;
	kgc_series_add(&history->pauses, report->pause_ns);
	kgc_history_rate(history, status, now_ns);
}

static inline void kgc_history_add_stop(struct kgc_history *history,
					const struct kgc_ioc_stopped *stop)
{
	kgc_series_add(&history->stops, stop->stopped_ns);
	if (stop->reason == KGC_STOP_WALK) {
		history->walks++;
		history->walk_ns += stop->stopped_ns;
	}
}

/* Fills in all of KGC_STAT_FIELDS but the workers' time. */
static inline void kgc_history_stats(struct kgc_history *history, const struct kgc_status *status,
				     __u64 now_ns, __u64 *stats)
{
	stats[KGC_F_STAT_COMMITTED_BYTES] = kgc_figure(&status->committed_bytes);
	stats[KGC_F_STAT_BLOCK_BYTES] = kgc_figure(&status->block_bytes);
	stats[KGC_F_STAT_OLD_BYTES] = kgc_figure(&status->old_bytes);
	stats[KGC_F_STAT_YOUNG_BYTES] = kgc_figure(&status->young_bytes);
	stats[KGC_F_STAT_GOAL_BYTES] = kgc_figure(&status->goal_bytes);
	stats[KGC_F_STAT_CYCLE] = kgc_figure(&status->cycle);
	stats[KGC_F_STAT_TRACKED] = kgc_figure(&status->tracked);
	stats[KGC_F_STAT_MEMORY_SOURCE] = kgc_figure(&status->memory_source);
	stats[KGC_F_STAT_MEMORY_LIMIT_BYTES] = kgc_figure(&status->memory_limit);
	stats[KGC_F_STAT_AVAILABLE_BYTES] = kgc_figure(&status->memory_available);
	stats[KGC_F_STAT_STARVED] = kgc_figure(&status->starved);
	stats[KGC_F_STAT_RELIANCE] = kgc_figure(&status->reliance);
	stats[KGC_F_STAT_FORKS] = kgc_figure(&status->forks);
	stats[KGC_F_STAT_FORK_NS] = kgc_figure(&status->fork_ns);
	stats[KGC_F_STAT_FORK_COPIED_BYTES] = kgc_figure(&status->fork_copied_bytes);
	stats[KGC_F_STAT_SHARED_BYTES] = kgc_figure(&status->shared_bytes);

	stats[KGC_F_STAT_ALLOCATION_RATE] = kgc_history_rate(history, status, now_ns);
	stats[KGC_F_STAT_ALLOCATED_BYTES] = history->allocated_bytes - history->inherited_bytes;
	stats[KGC_F_STAT_FAILED_ALLOCATIONS] = history->failed_allocations;
	stats[KGC_F_STAT_AGE_NS] = now_ns - history->born_ns;
	stats[KGC_F_STAT_COLLECTIONS] = history->pauses.count;
	stats[KGC_F_STAT_PAUSE_NS] = history->pauses.total_ns;
	stats[KGC_F_STAT_DIRTY_CARDS] = history->dirty_cards;
	stats[KGC_F_STAT_PAUSE_P50_NS] = kgc_series_percentile(&history->pauses, 50);
	stats[KGC_F_STAT_PAUSE_P90_NS] = kgc_series_percentile(&history->pauses, 90);
	stats[KGC_F_STAT_PAUSE_P99_NS] = kgc_series_percentile(&history->pauses, 99);
	stats[KGC_F_STAT_PAUSE_MAX_NS] = history->pauses.longest_ns;
	stats[KGC_F_STAT_STOPPED_P50_NS] = kgc_series_percentile(&history->stops, 50);
	stats[KGC_F_STAT_STOPPED_P90_NS] = kgc_series_percentile(&history->stops, 90);
	stats[KGC_F_STAT_STOPPED_P99_NS] = kgc_series_percentile(&history->stops, 99);
	stats[KGC_F_STAT_STOPPED_MAX_NS] = history->stops.longest_ns;
	stats[KGC_F_STAT_STOPS] = history->stops.count;
	stats[KGC_F_STAT_STOPPED_NS] = history->stops.total_ns;
	stats[KGC_F_STAT_WALKS] = history->walks;
	stats[KGC_F_STAT_WALK_NS] = history->walk_ns;
}

#endif
