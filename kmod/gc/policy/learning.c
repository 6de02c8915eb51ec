// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The model's measurements. Nothing else changes struct kgc_policy. */
#include "gc/policy/policy.h"

#define MIN_NURSERY SZ_256K
/* The nursery grows while young pauses take more than one part in this many of the time. */
#define OVERHEAD_PARTS 32
/* An old callback object costs each young pause as much as this many bytes of nursery. */
#define CALLBACK_BYTES 32
/* So many pauses in a row may keep everything, after one that found nearly everything alive. */
#define BLIND_PAUSES 3
#define MANY_SURVIVORS SZ_8M

/* Below this, pauses get more frequent without getting much shorter. */
static u64 least_nursery(const struct kgc_sample *now)
{
	return clamp_t(u64, 3 * kgc_pause_goal_ns(now), MIN_NURSERY, SZ_8M);
}

/* Marking and allocating both take about a nanosecond a byte. */
void kgc_policy_init(struct kgc_policy *policy, const struct kgc_sample *now, u64 now_ns)
{
	*policy = (struct kgc_policy){
		.goal = kgc_room_for(now, 0),
		.nursery = least_nursery(now),
		.mark_cost = SZ_1K,
		.run_cost = SZ_1K,
		.survival = 1,
		.last_end_ns = now_ns,
		.major_end_ns = now_ns,
	};
}

/* What cannot be handed out, leaving aside what has been since the last collection. */
static u64 occupied(const struct kgc_sample *now)
{
	return kgc_excess(now->bytes.blocks, now->bytes.pooled + now->bytes.fresh);
}

static u32 cost(u64 ns, u64 kib)
{
	return clamp_t(u64, ns / (kib ?: 1), 1, KGC_MAX_COST);
}

static void resize_nursery(struct kgc_policy *policy, const struct kgc_sample *now,
			   const struct kgc_pause_sample *pause, u64 ran_ns)
{
	u64 ns = pause->pause_ns - pause->assist_ns, goal_ns = kgc_pause_goal_ns(now);
	u64 size = policy->nursery;

	if (ns > goal_ns)
		size -= size / (ns > 2 * goal_ns ? 4 : 8);
	else if (ns * OVERHEAD_PARTS > ran_ns && pause->allocated_bytes >= size / 2)
		size += min(size / 2, size / SZ_1K * ((goal_ns - ns) * SZ_1K / goal_ns));
	policy->nursery = max(clamp_t(u64, size, least_nursery(now), KGC_MAX_NURSERY),
			      pause->old_callbacks * CALLBACK_BYTES);
}

static bool is_nearly_all(u64 part, u64 whole)
{
	return part * 8 >= whole * 7;
}

/* If nearly all that survives one pause survives the next, marking it twice is a waste. */
static void weigh_ageing(struct kgc_policy *policy, const struct kgc_pause_sample *pause)
{
	if (!pause->tenured_all) {
		if (pause->aged_bytes > pause->allocated_bytes / 128 &&
		    is_nearly_all(pause->tenured_bytes, pause->aged_bytes))
			policy->early_pauses = KGC_EARLY_PAUSES;
	} else if (!pause->blind && is_nearly_all(pause->tenured_bytes, pause->allocated_bytes)) {
		policy->early_pauses = KGC_EARLY_PAUSES + BLIND_PAUSES;
	} else if (policy->early_pauses) {
		policy->early_pauses--;
	}
}

/* A full pause sees the survivors but not the cards, whose last cost fades until it is tried again. */
static void learn_from_routine(struct kgc_policy *policy, const struct kgc_sample *now,
			       const struct kgc_pause_sample *pause)
{
	u64 ran_ns = kgc_excess(pause->start_ns, policy->last_end_ns);
	u64 kib = pause->allocated_bytes / SZ_1K ?: 1, stays = now->bytes.young;
	u32 run_cost = cost(ran_ns, kib);

	/* A burst after a lull must be believed at once. */
	policy->run_cost = min((policy->run_cost * 3 + run_cost) / 4, 2 * run_cost);
	if (kgc_is_young_pause(pause->kind))
		weigh_ageing(policy, pause);
	if (pause->blind && !pause->gave_up)
		return;
	if (pause->kind == KGC_PAUSE_FULL) {
		policy->young_ns -= policy->young_ns / 16;
		/* A young pause would have all that to trace again, and its pages for cards. */
		if (stays > MANY_SURVIVORS && is_nearly_all(stays, pause->allocated_bytes))
			policy->early_pauses = KGC_EARLY_PAUSES + 1;
		else if (policy->early_pauses > KGC_EARLY_PAUSES)
			policy->early_pauses = 0;
	} else {
		u64 ns = pause->pause_ns - pause->assist_ns;

		/* One that was throttled or suspended must not count for long. */
		ns = min(ns, 4 * max(policy->young_ns, kgc_pause_goal_ns(now)));
		policy->young_ns = (ns + (policy->young_ns ?: ns)) / 2;
		stays = kgc_excess(stays + pause->tenured_bytes, pause->aged_bytes);
		resize_nursery(policy, now, pause, ran_ns);
	}
	policy->survival = (policy->survival + clamp_t(u64, stays / kib, 1, SZ_1K)) / 2;
}

void kgc_policy_pause_done(struct kgc_policy *policy, const struct kgc_sample *now,
			   const struct kgc_pause_sample *pause)
{
	if (kgc_is_routine(pause->cause) || pause->cause == KGC_CAUSE_UNTRACKED ||
	    pause->cause == KGC_CAUSE_RELIANCE)
		learn_from_routine(policy, now, pause);

	if (pause->kind == KGC_PAUSE_CONCURRENT_START) {
		policy->unjudged = 0;
		policy->rounds = 1;
	} else if (pause->kind == KGC_PAUSE_YOUNG) {
		policy->unjudged += now->cycle == KGC_CYCLE_IDLE ? 0 : pause->tenured_bytes;
		policy->rounds += pause->cause == KGC_CAUSE_MARKING_DONE;
		policy->period_ns += pause->pause_ns - pause->assist_ns;
	} else {
		u64 ns = pause->pause_ns * kgc_pause_workers(now);

		if (pause->kind == KGC_PAUSE_REMARK)
			ns += now->marking_ns * kgc_marker_workers(now);
		policy->mark_cost = cost(ns, kgc_major_work(now));
	}
	policy->finalizers = pause->finalizers;
	if (!kgc_is_young_pause(pause->kind) || policy->finalizers < policy->fewest_finalizers)
		policy->fewest_finalizers = policy->finalizers;
	policy->occupied = occupied(now);
	policy->last_end_ns = pause->start_ns + pause->pause_ns;
}

/* Live data that has just shrunk often grows back, and its memory is there anyway. */
static u64 lingering(const struct kgc_policy *policy, const struct kgc_sample *now, u64 now_ns)
{
	u64 ms = kgc_excess(now_ns, policy->major_end_ns) / NSEC_PER_MSEC;

	return min(policy->goal, now->bytes.committed) / KGC_TRIM_MS * kgc_excess(KGC_TRIM_MS, ms);
}

/*
 * As far as the last room filled with live data, what a cycle could not judge is taken for alive, and
 * a large heap's next room is up to half larger, less that: such room wastes nothing. A small one's growth is
 * too often a passing peak.
 */
void kgc_policy_swept_all(struct kgc_policy *policy, const struct kgc_sample *now, bool cycle,
			  u64 now_ns)
{
	u64 unjudged = cycle ? min(policy->unjudged, kgc_bytes_kept(now) / 2) : 0;
	u64 judged = kgc_bytes_kept(now) - unjudged, to_mark, room;
	u64 grew = min_t(u64,
			 kgc_excess(judged, policy->live) * 16 /
				 (kgc_excess(policy->goal, policy->live) + 1),
			 16);

	unjudged -= unjudged / 16 * grew;
	policy->live = kgc_bytes_kept(now) - unjudged;
	policy->occupied = occupied(now);
	to_mark = kgc_live_to_mark(policy, now);
	room = max(kgc_room_for(now, to_mark), kgc_room_to_amortise(policy, now, to_mark));
	if (!kgc_is_small(now))
		room += kgc_excess(room / 32 * grew, policy->live - judged);
	/* Holes too small to hand out come out of the room, as far as it can spare them. */
	policy->goal =
		max(max(policy->live + room, kgc_excess(policy->occupied, unjudged) + room / 2),
		    lingering(policy, now, now_ns));
	policy->major_end_ns = now_ns;
	policy->allocated_at_major = now->bytes.allocated - now->bytes.fresh;
	policy->period_ns = 0;
	policy->unjudged = 0;
	if (!cycle)
		policy->rounds = 0;
}
