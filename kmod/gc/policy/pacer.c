// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The model: how large the heap may grow, when a major starts, how much is allocated between pauses,
 * and how much marking that has to pay for. docs/architecture.md has it on one page.
 *
 * Sizes are at most KGC_MAX_RESERVED and costs KGC_MAX_COST, so no product here overflows.
 */
#include "gc/policy/policy.h"

#define MIN_BUDGET SZ_64K
/* With less than this part of its live data to spare, a heap would do little but collect. */
#define STARVED_PART 16

/* A small program stays small. Blocks that were once used may stay so, and must not fill a small limit. */
static u64 least_room(const struct kgc_sample *now, u64 to_mark)
{
	return min(min_t(u64, 5 * SZ_512K + to_mark / 8 * 5, SZ_8M), now->limit / 4);
}

u64 kgc_room_for(const struct kgc_sample *now, u64 to_mark)
{
	to_mark += now->root_bytes;
	return max(to_mark / 100 * now->options[KGC_OPT_GROWTH_PERCENT], least_room(now, to_mark));
}

/* The part of the live data that marking reads, if it is like the rest of the heap. */
u64 kgc_live_to_mark(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	return policy->live * (kgc_bytes_to_mark(now) * SZ_1K / (kgc_bytes_kept(now) ?: 1)) / SZ_1K;
}

/* For one worker. */
u64 kgc_marking_ns(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	return kgc_major_work(now) * policy->mark_cost;
}

/* What the program allocates in @ns. */
static u64 allocated_in(const struct kgc_policy *policy, u64 ns)
{
	return min(ns / policy->run_cost, KGC_MAX_RESERVED / SZ_1K) * SZ_1K;
}

/* The least room is up to half larger if full pauses would take over a ninth of the time. */
u64 kgc_room_to_amortise(const struct kgc_policy *policy, const struct kgc_sample *now, u64 to_mark)
{
	u64 full_ns = kgc_marking_ns(policy, now) / kgc_pause_workers(now);
	u64 least = least_room(now, to_mark + now->root_bytes);

	return min(least + min(least, kgc_excess(to_mark, SZ_4M)) / 2,
		   allocated_in(policy, 8 * full_ns));
}

static u64 surviving(const struct kgc_policy *policy, u64 allocated)
{
	return allocated / SZ_1K * policy->survival;
}

/* A goal that stands above what the live data needs lasts only as long as its memory does. */
static u64 goal_of(const struct kgc_policy *policy, const struct kgc_sample *now, u64 room)
{
	u64 needed = max(policy->live, policy->occupied) + 2 * room;

	if (kgc_excess(policy->last_end_ns, policy->major_end_ns) / NSEC_PER_MSEC < KGC_TRIM_MS)
		needed = max(needed, now->bytes.committed);
	return max(min(policy->goal, needed), now->options[KGC_OPT_MIN_HEAP]);
}

/*
 * The heap takes three quarters of what is to spare, for others may want more before it can give any
 * back. A starved one takes what the program allocates in the time that a full pause takes.
 */
static void fit(const struct kgc_policy *policy, const struct kgc_sample *now,
		struct kgc_pace *pace)
{
	u64 spare = kgc_excess(now->available, policy->live);
	u64 least = max_t(u64, policy->live / STARVED_PART, SZ_1M);
	u64 room = max(kgc_excess(spare, now->reserve), least) / 4 * 3;

	pace->starved = now->available && spare < least;
	if (pace->starved)
		room = max(room, allocated_in(policy, pace->full_ns));
	pace->cap = now->available ? min(policy->live + room, now->limit) : now->limit;
}

/*
 * A cycle needs room for what is tenured while it runs, and costs more than a full pause. So one that
 * is to spare a short pause must need next to none.
 */
static bool weighs(const struct kgc_policy *policy, const struct kgc_sample *now,
		   const struct kgc_pace *pace, u64 floating)
{
	u64 goal_ns = kgc_pause_goal_ns(now), room = kgc_excess(pace->goal, policy->live);

	if (!now->tracked || now->relied_on)
		return true;
	if (now->options[KGC_OPT_NURSERY] || now->cycle != KGC_CYCLE_IDLE ||
	    now->options[KGC_OPT_CONCURRENT] == KGC_CONCURRENT_ALWAYS)
		return false;
	if (pace->full_ns <= max(2 * goal_ns, policy->young_ns))
		return true;
	if (kgc_is_small(now))
		return floating > room / 16;
	return pace->squeezed && floating > room / 3;
}

/* The most that one pause marks for the cycle. */
static u64 slice_ns(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	return max(2 * kgc_pause_goal_ns(now), policy->young_ns);
}

/*
 * What is left to mark is spread over what can be allocated before the heap reaches @finish. The marker
 * does its part of that while the program runs. If the estimate was too low, the rate rises without
 * bound as the room runs out.
 */
static u64 assist_rate(const struct kgc_policy *policy, const struct kgc_sample *now, u64 finish)
{
	u64 all_ns = kgc_marking_ns(policy, now) / kgc_marker_workers(now);
	u64 left_ns = max(kgc_excess(all_ns, now->marking_ns), max(all_ns, now->marking_ns) / 8);
	u64 runway = kgc_excess(finish, policy->occupied) / policy->survival;

	if (!runway)
		return KGC_MAX_COST;
	return min_t(u64, kgc_excess(left_ns / runway, now->alone ? 0 : policy->run_cost),
		     KGC_MAX_COST);
}

static void pace_cycles(const struct kgc_policy *policy, const struct kgc_sample *now,
			struct kgc_pace *pace, u64 room, u64 floating)
{
	/* Roots cost every pause the same, however small the nursery. */
	u64 nursery = max(policy->nursery, now->root_bytes / 3), start = pace->goal;

	room = min(room, kgc_excess(pace->cap, policy->live) / 7 * 4);
	pace->trigger = pace->goal;
	if (now->options[KGC_OPT_CONCURRENT] != KGC_CONCURRENT_NEVER) {
		u64 lead = now->alone ? 0 : kgc_excess(floating + floating / 4, room / 2);

		pace->trigger = kgc_excess(min(pace->goal, pace->cap - room / 4 * 3),
					   min(lead, room / 2));
	}
	start = max(start, kgc_excess(policy->occupied, policy->unjudged));
	/* One table that doubles can take the heap well past where the cycle was to end. */
	pace->top = min(start + room / 2 * 3, pace->cap);

	nursery = now->options[KGC_OPT_NURSERY] ?:
			  min(nursery, max(kgc_excess(pace->trigger, policy->occupied), room / 4));
	pace->trigger = kgc_excess(pace->trigger, min(nursery, room / 4));
	pace->budget = nursery;
	if (now->cycle != KGC_CYCLE_MARKING)
		return;
	pace->assist = assist_rate(policy, now,
				   min(start + room / 2, kgc_excess(pace->cap, room / 4)));
	if (pace->assist)
		pace->budget = clamp_t(u64, slice_ns(policy, now) / pace->assist * SZ_1K,
				       nursery / 16, nursery);
}

/* Free slots may be of sizes that nobody asks for, and then the blocks grow though there is room. */
static u64 blocks_to_spare(const struct kgc_sample *now)
{
	if (!now->available)
		return KGC_MAX_RESERVED;
	return kgc_excess(now->available - now->available / 64, now->bytes.blocks);
}

struct kgc_pace kgc_pace(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	u64 room = kgc_room_for(now, kgc_live_to_mark(policy, now));
	u64 marking_ns = kgc_marking_ns(policy, now), goal = goal_of(policy, now, room);
	u64 floating = surviving(policy,
				 allocated_in(policy, marking_ns / kgc_marker_workers(now)));
	u64 promised = min(now->options[KGC_OPT_MIN_HEAP], now->limit);
	struct kgc_pace pace = { .full_ns = marking_ns / kgc_pause_workers(now) };

	fit(policy, now, &pace);
	pace.squeezed = pace.cap < policy->live + room;
	pace.goal = min(goal, pace.cap);
	pace.weighs = weighs(policy, now, &pace, floating);
	if (pace.weighs) {
		room = kgc_excess(pace.goal, policy->live);
		pace.trigger = pace.goal - room / 4;
		pace.top = pace.goal;
		pace.budget = max(kgc_excess(pace.goal, policy->occupied), room / 16);
		if (now->tracked && !now->relied_on)
			pace.budget = min_t(u64, pace.budget, KGC_MAX_NURSERY);
	} else {
		/* A heap that has grown since its goal was set takes longer to mark. */
		if (now->cycle != KGC_CYCLE_IDLE)
			room = kgc_room_for(now,
					    kgc_excess(kgc_bytes_to_mark(now), policy->unjudged));
		pace_cycles(policy, now, &pace, room, floating);
	}
	/* The holes in blocks are not all of the sizes that will be asked for. */
	pace.budget = max(pace.budget, kgc_excess(min(promised, pace.cap),
						  policy->occupied + now->bytes.pooled / 2));
	pace.budget = min(pace.budget, max(now->bytes.fresh + blocks_to_spare(now),
					   allocated_in(policy, pace.full_ns)));
	pace.budget = min(pace.budget, kgc_excess(now->limit, policy->occupied) / 4 * 3);
	pace.budget = max_t(u64, pace.budget, MIN_BUDGET);
	return pace;
}

/*
 * A young pause buys the room that it leaves. It pays while a byte of that costs less than the mean
 * since the last major would, if a full pause ended the period now.
 */
static bool young_pays(const struct kgc_policy *policy, const struct kgc_sample *now,
		       const struct kgc_pace *pace)
{
	u64 occupied = policy->occupied + surviving(policy, now->bytes.fresh);
	u64 period = kgc_excess(now->bytes.allocated, policy->allocated_at_major);

	return occupied < pace->trigger &&
	       policy->young_ns * SZ_1K / ((pace->goal - occupied) / SZ_1K + 1) <
		       (pace->full_ns + policy->period_ns) * SZ_1K / (period / SZ_1K + 1);
}

/* For a heap with no cycle under way, whose budget has been allocated. */
bool kgc_major_is_due(const struct kgc_policy *policy, const struct kgc_sample *now,
		      const struct kgc_pace *pace, u64 now_ns)
{
	if (!blocks_to_spare(now) && kgc_excess(now_ns, policy->major_end_ns) >= pace->full_ns)
		return true;
	return pace->weighs ? !young_pays(policy, now, pace) : policy->occupied >= pace->trigger;
}

/*
 * How long a young pause is to mark for. A marker with no thread has to get on even if nothing is owed:
 * a little while the program is busy, and a whole slice in a pause that allocation did not call for.
 */
u64 kgc_policy_assist_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
			 u64 allocated_bytes)
{
	const struct kgc_pace pace = kgc_pace(policy, now);
	u64 slice = slice_ns(policy, now), least = 0;

	if (now->alone)
		least = allocated_bytes < pace.budget / 2 ? slice : slice / 16;
	return clamp_t(u64, allocated_bytes / SZ_1K * pace.assist, least, slice);
}
