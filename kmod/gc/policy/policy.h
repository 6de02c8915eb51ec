/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the collector has learnt of a program, and what it decides from that. */
#ifndef KGC_GC_POLICY_H
#define KGC_GC_POLICY_H

#include "gc/heap/blocks.h"
#include "gc/policy/sample.h"

/**
 * struct kgc_policy - all that is remembered. A *major* is a collection of the whole heap.
 * @live: what the last major found alive
 * @goal: the size that it set for the next
 * @occupied: what could not be handed out after the last pause
 * @nursery: the allocation for which young pauses have kept to the pause goal
 * @young_ns: the length of a young pause
 * @mark_cost: the nanoseconds that one worker takes to mark a KiB
 * @run_cost: those that the program takes to allocate one
 * @survival: the bytes of it that outlast young pauses
 * @last_end_ns: when the last pause ended
 * @major_end_ns: and the last major
 * @allocated_at_major: all that had been allocated by then
 * @period_ns: the length of the young pauses since
 * @unjudged: what has been tenured since the cycle began, and survives it dead or alive
 * @rounds: the pauses that have handed the last cycle's marker work; 0 after a full pause
 * @early_pauses: young pauses to come that will tenure all their survivors. Those beyond
 *		  KGC_EARLY_PAUSES take every young object for one.
 * @finalizers: those that outlasted the last pause
 * @fewest_finalizers: the least that this has been since the last major
 */
struct kgc_policy {
	u64 live;
	u64 goal;
	u64 occupied;
	u64 nursery;
	u64 young_ns;
	u32 mark_cost;
	u32 run_cost;
	u32 survival;
	u64 last_end_ns;
	u64 major_end_ns;
	u64 allocated_at_major;
	u64 period_ns;
	u64 unjudged;
	u32 rounds;
	u32 early_pauses;
	u32 finalizers;
	u32 fewest_finalizers;
};

/**
 * struct kgc_pace - what the model makes of that and a sample
 * @goal: the size at which a major is due
 * @trigger: the occupancy from which the next pause starts one
 * @top: and that at which a cycle has been outrun
 * @cap: the size that the limit and the memory available allow
 * @budget: the allocation until the next pause
 * @assist: nanoseconds for which young pauses are to mark, for each KiB allocated
 * @full_ns: the length of a full pause
 * @weighs: there are no cycles, and each pause is young or full, whichever is cheaper
 * @squeezed: @cap leaves less room than the heap would take
 * @starved: the memory available leaves too little to work in, so @cap lies beyond it
 */
struct kgc_pace {
	u64 goal;
	u64 trigger;
	u64 top;
	u64 cap;
	u64 budget;
	u64 assist;
	u64 full_ns;
	bool weighs;
	bool squeezed;
	bool starved;
};

/* After this many pauses that tenure early, the next two find out whether that is still right. */
#define KGC_EARLY_PAUSES 14
#define KGC_MAX_COST SZ_16M
#define KGC_MAX_NURSERY SZ_64M

struct kgc_choice {
	enum kgc_pause_kind kind;
	enum kgc_cause cause;
};

/* What the owner is told; see struct kgc_status. */
struct kgc_budget {
	u64 bytes;
	u64 finalizer_bytes;
	u64 ns;
	u64 goal;
	bool starved;
};

/* pacer.c */
u64 kgc_room_for(const struct kgc_sample *now, u64 to_mark);
u64 kgc_live_to_mark(const struct kgc_policy *policy, const struct kgc_sample *now);
u64 kgc_marking_ns(const struct kgc_policy *policy, const struct kgc_sample *now);
u64 kgc_room_to_amortise(const struct kgc_policy *policy, const struct kgc_sample *now,
			 u64 to_mark);
struct kgc_pace kgc_pace(const struct kgc_policy *policy, const struct kgc_sample *now);
bool kgc_major_is_due(const struct kgc_policy *policy, const struct kgc_sample *now,
		      const struct kgc_pace *pace, u64 now_ns);
u64 kgc_policy_assist_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
			 u64 allocated_bytes);

/* Those of a pause, and those of the marker. */
static inline u64 kgc_pause_workers(const struct kgc_sample *now)
{
	return now->alone ? 1 : now->options[KGC_OPT_WORKERS] ?: 1;
}

static inline u64 kgc_marker_workers(const struct kgc_sample *now)
{
	return kgc_pause_workers(now) / 2 ?: 1;
}

/* What a major has to read, in KiB, with an allowance for what it costs on an empty heap. */
static inline u64 kgc_major_work(const struct kgc_sample *now)
{
	return (kgc_bytes_to_mark(now) + now->root_bytes + SZ_1M) / SZ_1K;
}

/* learning.c */
void kgc_policy_init(struct kgc_policy *policy, const struct kgc_sample *now, u64 now_ns);
void kgc_policy_pause_done(struct kgc_policy *policy, const struct kgc_sample *now,
			   const struct kgc_pause_sample *pause);
void kgc_policy_swept_all(struct kgc_policy *policy, const struct kgc_sample *now, bool cycle,
			  u64 now_ns);

/* choice.c */
struct kgc_budget kgc_policy_budget(const struct kgc_policy *policy, const struct kgc_sample *now);
struct kgc_choice kgc_policy_choose(const struct kgc_policy *policy, const struct kgc_sample *now,
				    enum kgc_pause_kind asked, u32 flags, u64 now_ns);
u64 kgc_policy_soft_age_ms(const struct kgc_policy *policy, const struct kgc_sample *now);
u32 kgc_policy_sweeps_before_growth(const struct kgc_policy *policy, const struct kgc_sample *now,
				    u64 bytes);
bool kgc_policy_gives_back(const struct kgc_policy *policy, const struct kgc_sample *now);

/* nursery.c */
bool kgc_nursery_tenures_early(const struct kgc_policy *policy, const struct kgc_sample *now,
			       struct kgc_choice choice);
bool kgc_nursery_goes_blind(const struct kgc_policy *policy, const struct kgc_sample *now,
			    struct kgc_choice choice);
u64 kgc_nursery_patience_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
			    struct kgc_choice choice, u64 cards);
bool kgc_nursery_refines(const struct kgc_policy *policy, const struct kgc_sample *now, u64 now_ns);
struct kgc_reuse kgc_nursery_reuse(const struct kgc_policy *policy, const struct kgc_sample *now,
				   bool memory_is_short);
u32 kgc_nursery_deaths(const struct kgc_policy *policy, u32 objects);

#endif
