/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stops that a heap remembers though nobody watches: the latest, and the longest of each minute
 * and hour, since a busy program soon pushes a spike out of the latest.
 */
#ifndef BASE_PAST_H
#define BASE_PAST_H

#include <kgc/netlink.h>

#define LK_PAST_LATEST 128
#define LK_PAST_MINUTES 60
#define LK_PAST_HOURS 48
#define LK_PAST_PHASES 5

/**
 * struct lk_memo - one stop
 * @serial: its number plus one; 0 while it is being written
 * @time_ns: its end, on CLOCK_REALTIME
 * @stop: its reason and length. One from before the heap's birth is a parent's, and counts as none.
 * @paused: whether the rest is filled in
 * @error: the errno with which the pause failed, or 0
 * @pause: the values of a KGC_A_PAUSE
 * @phases: those of a KGC_A_PHASE for its longest phases. Unused ones have no workers.
 */
struct lk_memo {
	__u64 serial;
	__u64 time_ns;
	struct kgc_ioc_stopped stop;
	__u32 paused;
	__u32 error;
	__u64 pause[KGC_NR_PAUSE_FIELDS];
	__u64 phases[LK_PAST_PHASES][KGC_NR_PHASE_FIELDS];
};

union lk_past {
	struct {
		struct lk_memo latest[LK_PAST_LATEST];
		struct lk_memo minutes[LK_PAST_MINUTES];
		struct lk_memo hours[LK_PAST_HOURS];
	};
	struct lk_memo all[LK_PAST_LATEST + LK_PAST_MINUTES + LK_PAST_HOURS];
};

#endif
