/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A pause as its steps see it: what was decided when it began, and how far it has got. */
#ifndef KGC_GC_PLAN_H
#define KGC_GC_PLAN_H

#include "gc/work/worker.h"

/**
 * struct kgc_plan - fixed when a pause begins, and kept until the next
 * @kind: never KGC_PAUSE_AUTO
 * @cause: why it came
 * @flags: KGC_PAUSE_*; 0 once it is over, since the marker runs the same code
 * @major: it decides the fate of old objects too
 * @thorough: and no marker has spared it any entry or uncollectable object
 * @shades: it hands the marker the old objects that roots and young objects point at
 * @tenure_all: it leaves no object young
 * @blind: it keeps every young object, without asking which are alive. A pause that runs out
 *	   of patience takes on this and @tenure_all.
 * @unloading: units and groups are weak in it
 * @verify: the verifier is on
 * @soft_age_ms: soft references unused for longer than this may be cleared
 * @allocated_bytes: since the last collection
 * @aged_bytes: what that left young
 * @start_ns: when it was asked for
 * @goal_ns: how long it should take at most
 */
struct kgc_plan {
	enum kgc_pause_kind kind;
	enum kgc_cause cause;
	u32 flags;
	bool major;
	bool thorough;
	bool shades;
	bool tenure_all;
	bool blind;
	bool unloading;
	bool verify;
	u64 soft_age_ms;
	u64 allocated_bytes;
	u64 aged_bytes;
	u64 start_ns;
	u64 goal_ns;
};

/**
 * struct kgc_progress - of a pause, which lasts across calls while user space runs callbacks
 * @step: the row of the table in steps.c that comes next
 * @stage: what the owner is told if the pause returns now
 * @marking: the workers' mode, as the last step set it
 * @tracing: it has read the bundles and traced from the roots
 * @untraced: seeds have been marked that have yet to be traced, in slices
 * @finalizing: something unreachable is being kept for finalization
 * @committed: it has begun to change what the owner sees, and can no longer be undone
 * @again: the step that just ran is to be repeated
 * @compacting: it is emptying chunks, to give them back
 * @gave_up: it has run out of patience, and gone blind
 * @overdue: it has reached its goal, and leaves callback objects with cards to a later one
 * @late_error: what went wrong after it was committed
 * @finalizer_orders: a bit for each enum kgc_finalizer_order that an unreachable object has
 * @young_pages: for a young pause or the refiner, if memory allowed: those of struct kgc_gc
 * @young_zones: with those, the heap in zones, of which all that have no young block are dull
 * @pending: the first pending reference
 * @dirty_cards: those that it had to scan
 * @old_callbacks: objects that it has to trace whether or not they were written
 * @assist_ns: how long it has marked for the concurrent cycle
 * @bytes_to_copy: of the objects chosen for evacuation
 * @tenured_bytes: of those that it made old
 */
struct kgc_progress {
	u32 step;
	enum kgc_stage stage;
	enum kgc_marking marking;
	bool tracing;
	bool untraced;
	bool finalizing;
	bool committed;
	bool again;
	bool compacting;
	bool gave_up;
	bool overdue;
	int late_error;
	unsigned long finalizer_orders;
	const unsigned long *young_pages;
	struct kgc_zones young_zones;
	u64 pending;
	u64 dirty_cards;
	u64 old_callbacks;
	u64 assist_ns;
	u64 bytes_to_copy;
	u64 tenured_bytes;
};

#endif
