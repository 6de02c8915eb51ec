/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the collector has learnt of a program. Sizes are in bytes, rates in bytes a millisecond. */
#ifndef KGC_GC_POLICY_H
#define KGC_GC_POLICY_H

#include "gc/base/platform.h"

struct kgc_gc;
struct kgc_span;

/* A heap with less than this to mark can do without young pauses and cycles. */
#define KGC_SMALL_HEAP (48ULL << 20)

/**
 * struct kgc_policy - the heap as a whole
 * @occupied: what could not be handed out after the last collection
 * @room: what the heap may grow by between collections of all of it
 * @ceiling: the size that this leads to
 * @tenuring_rate: over the time between young pauses
 * @marking_rate: of the old generation, over a cycle's length
 * @last_end_ns: of the last pause
 * @cycle_start_ns: the end of the last concurrent start
 * @occupied_at_start: @occupied then
 * @tenured_in_cycle: since then
 * @marked_at_major: what the last collection of the whole heap had to mark, less the roots
 * @allocated_at_major: all that had been allocated by then
 * @finalizers: those that outlasted the last pause
 * @fewest_finalizers: the least that this has been since that collection
 * @assisted: a pause has had to help the marker since then
 * @fragmented: the last cycle left a moving heap sparse
 */
struct kgc_policy {
	u64 occupied;
	u64 room;
	u64 ceiling;
	u64 tenuring_rate;
	u64 marking_rate;
	u64 last_end_ns;
	u64 cycle_start_ns;
	u64 occupied_at_start;
	u64 tenured_in_cycle;
	u64 marked_at_major;
	u64 allocated_at_major;
	u32 finalizers;
	u32 fewest_finalizers;
	bool assisted;
	bool fragmented;
};

/**
 * struct kgc_nursery - the young generation
 * @size: allocation between young pauses, unless an option fixes it
 * @aged: what the last pause left young
 * @card_cost: of a young pause, in bytes marked
 * @survivor_cost: likewise
 * @young_in_a_row: pauses since the last that stood in for one
 * @buffer_bytes: what a worker sets aside at a time for copies
 * @early_pauses: young pauses to come that will tenure all their survivors
 * @survival_percent: of a nursery, in the last young pause
 * @slow: young pauses take over twice their goal, even unassisted
 * @frugal: holes in blocks take much of the heap's room
 * @futile: full pauses are cheaper
 */
struct kgc_nursery {
	u64 size;
	u64 aged;
	u64 card_cost;
	u64 survivor_cost;
	u64 young_in_a_row;
	u32 buffer_bytes;
	u32 early_pauses;
	u32 survival_percent;
	bool slow;
	bool frugal;
	bool futile;
};

static inline bool kgc_is_young_pause(const struct kgc_report *report)
{
	return report->kind == KGC_PAUSE_YOUNG || report->kind == KGC_PAUSE_CONCURRENT_START;
}

static inline u64 kgc_smooth(u64 average, u64 sample)
{
	return average ? (average * 3 + sample) / 4 : sample;
}

/* policy.c */
void kgc_policy_init(struct kgc_gc *gc);
void kgc_policy_choose(struct kgc_gc *gc, u32 asked, u32 flags, struct kgc_report *report);
u64 kgc_policy_bytes_to_mark(const struct kgc_gc *gc);
u64 kgc_policy_soft_age_ms(const struct kgc_gc *gc);
u64 kgc_policy_assist_until(const struct kgc_gc *gc);
void kgc_policy_pause_done(struct kgc_gc *gc, const struct kgc_report *report);
void kgc_policy_swept_all(struct kgc_gc *gc, bool cycle);
void kgc_policy_publish(struct kgc_gc *gc);

/* nursery.c */
void kgc_nursery_init(struct kgc_gc *gc);
u64 kgc_nursery_size(const struct kgc_gc *gc);
bool kgc_nursery_is_futile(const struct kgc_gc *gc);
bool kgc_nursery_tenures_early(const struct kgc_gc *gc, const struct kgc_report *report);
bool kgc_nursery_may_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots);
bool kgc_nursery_will_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots);
void kgc_nursery_pause_done(struct kgc_gc *gc, const struct kgc_report *report);

#endif
