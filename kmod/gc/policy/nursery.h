/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the collector has learnt of the young objects of a program. */
#ifndef KGC_GC_NURSERY_H
#define KGC_GC_NURSERY_H

#include "gc/heap/blocks.h"
#include "gc/policy/sample.h"

/**
 * struct kgc_nursery - the young generation
 * @size: allocation between young pauses, unless an option fixes it
 * @aged: what the last pause left young
 * @card_cost: of a young pause, in bytes marked
 * @survivor_cost: likewise
 * @callback_cost: likewise
 * @young_in_a_row: pauses since the last that stood in for one
 * @buffer_bytes: what a worker sets aside at a time for copies
 * @early_pauses: young pauses to come that will tenure all their survivors
 * @blind_pauses: and that will take all young objects for survivors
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
	u64 callback_cost;
	u64 young_in_a_row;
	u32 buffer_bytes;
	u32 early_pauses;
	u32 blind_pauses;
	u32 survival_percent;
	bool slow;
	bool frugal;
	bool futile;
};

/* The heap around the nursery, as in struct kgc_policy, and how long the program last ran. */
struct kgc_surroundings {
	u64 occupied;
	u64 room;
	u64 ran_ns;
};

void kgc_nursery_init(struct kgc_nursery *nursery);
u64 kgc_nursery_size(const struct kgc_nursery *nursery, const struct kgc_sample *now);
bool kgc_nursery_is_futile(const struct kgc_nursery *nursery, const struct kgc_sample *now);
bool kgc_nursery_tenures_early(const struct kgc_nursery *nursery, const struct kgc_sample *now,
			       enum kgc_pause_kind kind, enum kgc_cause cause);
bool kgc_nursery_goes_blind(const struct kgc_nursery *nursery, const struct kgc_sample *now,
			    enum kgc_pause_kind kind, enum kgc_cause cause);
struct kgc_reuse kgc_nursery_reuse(const struct kgc_nursery *nursery, const struct kgc_sample *now,
				   bool memory_is_short);
u32 kgc_nursery_deaths(const struct kgc_nursery *nursery, u32 objects);
void kgc_nursery_pause_done(struct kgc_nursery *nursery, const struct kgc_sample *now,
			    const struct kgc_pause_sample *pause,
			    const struct kgc_surroundings *around);

#endif
