/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* All that the policy is told. It reads no clock and no heap, and changes only its own state. */
#ifndef KGC_GC_SAMPLE_H
#define KGC_GC_SAMPLE_H

#include <linux/ktime.h>

#include "gc/heap/space.h"

/**
 * struct kgc_sample - the heap at one moment
 * @bytes: its accounts
 * @options: by enum kgc_option
 * @limit: the most that it may grow to
 * @available: the most that its surroundings have memory for, or 0 if that is not known
 * @reserve: how much of that others have needed of late
 * @root_bytes: at the last safepoint
 * @marking_ns: how long the marker has run in this cycle
 * @wanted: KGC_WANT_*
 * @cycle: where the concurrent cycle is
 * @alone: there is no thread to help a pause, or to mark between pauses
 * @callbacks_await: the marker has met callback objects that it could not trace
 * @tracked: the platform reports writes
 * @relied_on: the owner needs every collection to be full
 * @moving: it is a KGC_HEAP_MOVING
 */
struct kgc_sample {
	struct kgc_accounts bytes;
	u64 options[KGC_NR_OPTIONS];
	u64 limit;
	u64 available;
	u64 reserve;
	u64 root_bytes;
	u64 marking_ns;
	u64 wanted;
	enum kgc_cycle_state cycle;
	bool alone;
	bool callbacks_await;
	bool tracked;
	bool relied_on;
	bool moving;
};

/**
 * struct kgc_pause_sample - a pause that has collected
 * @kind: never KGC_PAUSE_AUTO
 * @cause: why it came
 * @tenured_all: it left no object young
 * @blind: nor did it find out which were alive
 * @gave_up: though it tried
 * @start_ns: when it began
 * @pause_ns: its length
 * @assist_ns: the part of that in which it marked for the concurrent cycle
 * @finalizers: those that outlasted it
 * @old_callbacks: old objects that the owner had to trace for it
 * @allocated_bytes: since the pause before
 * @aged_bytes: what that one left young
 * @tenured_bytes: of the objects that it made old
 */
struct kgc_pause_sample {
	enum kgc_pause_kind kind;
	enum kgc_cause cause;
	bool tenured_all;
	bool blind;
	bool gave_up;
	u64 start_ns;
	u64 pause_ns;
	u64 assist_ns;
	u32 finalizers;
	u64 old_callbacks;
	u64 allocated_bytes;
	u64 aged_bytes;
	u64 tenured_bytes;
};

static inline bool kgc_is_young_pause(enum kgc_pause_kind kind)
{
	return kind == KGC_PAUSE_YOUNG || kind == KGC_PAUSE_CONCURRENT_START;
}

/* Whether a pause came because a budget had been allocated. */
static inline bool kgc_is_routine(enum kgc_cause cause)
{
	return cause == KGC_CAUSE_NURSERY_FULL || cause == KGC_CAUSE_OLD_FULL ||
	       cause == KGC_CAUSE_YOUNG_FUTILE || cause == KGC_CAUSE_MEMORY_LIMIT;
}

static inline u64 kgc_pause_goal_ns(const struct kgc_sample *now)
{
	return now->options[KGC_OPT_PAUSE_GOAL_US] * NSEC_PER_USEC;
}

static inline u64 kgc_bytes_kept(const struct kgc_sample *now)
{
	return now->bytes.old + now->bytes.young;
}

/* Marking reads only the objects with pointers. */
static inline u64 kgc_bytes_to_mark(const struct kgc_sample *now)
{
	return kgc_bytes_kept(now) - now->bytes.pointer_free / 8 * 7;
}

/* With 48 MB to mark at the default goal, a full pause is short enough to consider. */
static inline bool kgc_is_small(const struct kgc_sample *now)
{
	return kgc_bytes_to_mark(now) <= 24 * kgc_pause_goal_ns(now);
}

/* By how much @a exceeds @b, or 0. */
static inline u64 kgc_excess(u64 a, u64 b)
{
	return a - min(a, b);
}

#endif
