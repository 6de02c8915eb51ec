// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Remembering stops, for `kgcctl watch --past`. */
#include "libkgc/heap/heap.h"

#include <shared/nests.h>
#include <string.h>
#include <time.h>

#define MINUTE_NS 60000000000ULL
#define HOUR_NS (60 * MINUTE_NS)

static void note_longest_phases(struct lk_memo *memo, const struct kgc_report *report)
{
	const struct kgc_phase_report *phases = report->phases;
	uint64_t taken = 0;

	for (int rank = 0; rank < LK_PAST_PHASES; rank++) {
		int longest = -1;

		for (int i = 0; i < KGC_NR_PHASES; i++)
			if (phases[i].workers && !(taken >> i & 1) &&
			    (longest < 0 || phases[i].max_ns > phases[longest].max_ns))
				longest = i;
		if (longest < 0)
			return;
		taken |= 1ULL << longest;
		memcpy(memo->phases[rank], kgc_phase_nest(report, longest).values,
		       sizeof(memo->phases[rank]));
	}
}

/* kgcctl reads twice, and takes what has a serial and has not changed. */
static void put(struct lk_memo *place, const struct lk_memo *memo, uint64_t serial)
{
	__atomic_exchange_n(&place->serial, 0, __ATOMIC_SEQ_CST);
	*place = *memo;
	lk_store_release(&place->serial, serial);
}

static void put_if_longest(struct lk_memo *ring, unsigned int length, uint64_t period_ns,
			   const struct lk_memo *memo, const struct lk_panel_head *head)
{
	uint64_t period = memo->stop.start_ns / period_ns;
	struct lk_memo *place = &ring[period % length];

	if (place->stop.start_ns < head->history.born_ns ||
	    place->stop.start_ns / period_ns != period ||
	    place->stop.stopped_ns < memo->stop.stopped_ns)
		put(place, memo, head->nr_memos);
}

void lk_remember_stop(struct kgc_heap *heap, const struct kgc_ioc_stopped *stop, int error)
{
	const struct kgc_report *report = &heap->report;
	struct lk_panel_head *head = &heap->panel->head;
	union lk_past *past = &heap->panel->past;
	struct lk_memo memo = { .stop = *stop };
	struct lk_memo *place = &past->latest[head->nr_memos++ % LK_PAST_LATEST];
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	memo.time_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
	memo.paused = stop->reason == KGC_STOP_PAUSE && report->start_ns != heap->remembered_ns;
	if (memo.paused) {
		heap->remembered_ns = report->start_ns;
		memo.error = -error;
		memcpy(memo.pause, kgc_pause_nest(report).values, sizeof(memo.pause));
		note_longest_phases(&memo, report);
	}
	put(place, &memo, head->nr_memos);
	put_if_longest(past->minutes, LK_PAST_MINUTES, MINUTE_NS, &memo, head);
	put_if_longest(past->hours, LK_PAST_HOURS, HOUR_NS, &memo, head);
}
