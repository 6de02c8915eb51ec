// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which pause comes next, and when: requests first, then the pacer, and what old objects may hold. */
#include "gc/policy/policy.h"

#define MAX_ROUNDS 17
#define MIN_FINALIZER_BUDGET SZ_128K
/* Up to this many finalizers, each may hold something scarce, such as a descriptor. */
#define FEW_FINALIZERS 1024
/* Old objects are looked at again after this many times the heap's size of allocation, or this long ... */
#define STALE_HEAPS 4
#define STALE_NS (10000 * NSEC_PER_MSEC)
/* ... as far as that takes one part in this many of a CPU. */
#define STALE_SHARE 64
/* An allowance for what the collector does not time: stopping the world, and the late sweep. */
#define UNTIMED_NS (2 * NSEC_PER_MSEC)
/* A quiet program's cycle may have only the pauses to mark and sweep in, so they come this often. */
#define QUIET_GOALS 256
/* This many take about a millisecond. */
#define SWEEPS_PER_CHUNK 16

/*
 * Programs rely on how often Boehm's collector collects: after two thirds of the live data, and a
 * third of the roots. Where pauses are cheap they come twice as often as that.
 */
static u64 finalizer_budget(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	u64 live = kgc_live_to_mark(policy, now);

	return max_t(u64, (2 * live + now->root_bytes) / (kgc_is_small(now) ? 6 : 3),
		     MIN_FINALIZER_BUDGET);
}

/*
 * What may be allocated, counted from the last pause, before the finalizers that have outlasted young
 * pauses are worth a look at the old objects. Blocks that have only been handed out do not bring that
 * nearer: the pause that they called for would take them back, and find nothing due.
 */
static u64 bytes_until_finalizers(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	u64 more = policy->finalizers - policy->fewest_finalizers;
	u64 spent = now->bytes.allocated - now->bytes.fresh - policy->allocated_at_major +
		    more * KGC_FINALIZER_BYTES;

	if (now->cycle != KGC_CYCLE_IDLE || more < KGC_FINALIZER_BATCH / 2 ||
	    2 * more + FEW_FINALIZERS < policy->fewest_finalizers)
		return U64_MAX;
	return kgc_excess(finalizer_budget(policy, now), spent);
}

/* Marking takes about a nanosecond a byte, which stands in for a measurement that is out of date. */
static u64 stale_after_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
			  const struct kgc_pace *pace)
{
	u64 allocated = now->bytes.allocated - policy->allocated_at_major;
	u64 ns = STALE_SHARE *
		 (max(kgc_marking_ns(policy, now), kgc_bytes_to_mark(now)) + UNTIMED_NS);

	if (now->options[KGC_OPT_NURSERY] || !allocated || !kgc_bytes_kept(now))
		return U64_MAX;
	if (allocated / STALE_HEAPS < pace->goal)
		ns = max_t(u64, ns, STALE_NS);
	return policy->major_end_ns + ns;
}

static u64 budget_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
		     const struct kgc_pace *pace)
{
	u64 due_ns = stale_after_ns(policy, now, pace);

	if (due_ns == U64_MAX || now->bytes.blocks < now->options[KGC_OPT_MIN_HEAP])
		return 0;
	if (now->cycle != KGC_CYCLE_IDLE)
		return QUIET_GOALS * kgc_pause_goal_ns(now);
	/* Stale by allocation alone, it can wait for the nursery to fill. */
	due_ns = max_t(u64, due_ns, policy->major_end_ns + STALE_NS);
	return kgc_excess(due_ns, policy->last_end_ns) ?: 1;
}

struct kgc_budget kgc_policy_budget(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	const struct kgc_pace pace = kgc_pace(policy, now);
	u64 until = bytes_until_finalizers(policy, now);

	return (struct kgc_budget){
		.bytes = now->options[KGC_OPT_NURSERY] ?:
				 min(pace.budget, until ? max_t(u64, until, SZ_64K) : 0),
		.finalizer_bytes = finalizer_budget(policy, now),
		.ns = budget_ns(policy, now, &pace),
		.goal = pace.goal,
		.starved = pace.starved,
	};
}

static struct kgc_choice because(enum kgc_cause cause, enum kgc_pause_kind kind)
{
	return (struct kgc_choice){ .kind = kind, .cause = cause };
}

/*
 * A young pause that shades leaves remark less to do: it empties the nursery, and hands the marker what
 * roots and callback objects lead to. With unloading on, it would keep every unit's objects.
 */
static bool remark_can_wait(const struct kgc_policy *policy, const struct kgc_sample *now,
			    const struct kgc_pace *pace)
{
	if (now->options[KGC_OPT_UNLOADING] || policy->occupied >= pace->top)
		return false;
	if (now->callbacks_await)
		return policy->rounds < MAX_ROUNDS;
	return policy->rounds == 1 && !kgc_is_small(now);
}

/* Only a full pause can compact the old objects. */
static bool is_fragmented(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	return now->moving && policy->rounds &&
	       kgc_excess(now->bytes.blocks, now->bytes.fresh) >
		       3 * kgc_bytes_kept(now) + min_t(u64, SZ_16M, now->limit / 2);
}

/* With no cycle under way. */
static struct kgc_choice choose_freely(const struct kgc_policy *policy,
				       const struct kgc_sample *now, const struct kgc_pace *pace,
				       u64 now_ns)
{
	bool cycles = now->options[KGC_OPT_CONCURRENT] != KGC_CONCURRENT_NEVER && !pace->weighs;
	enum kgc_pause_kind major = cycles ? KGC_PAUSE_CONCURRENT_START : KGC_PAUSE_FULL;

	if (is_fragmented(policy, now))
		return because(KGC_CAUSE_FRAGMENTED, KGC_PAUSE_FULL);
	if (now->bytes.fresh >= bytes_until_finalizers(policy, now))
		return because(KGC_CAUSE_FINALIZERS, kgc_is_small(now) ? KGC_PAUSE_FULL : major);
	if (now->options[KGC_OPT_CONCURRENT] == KGC_CONCURRENT_ALWAYS)
		return because(KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_CONCURRENT_START);
	if (kgc_major_is_due(policy, now, pace, now_ns)) {
		if (pace->starved || (pace->squeezed && pace->cap < now->limit))
			return because(KGC_CAUSE_MEMORY_LIMIT, major);
		return because(pace->weighs ? KGC_CAUSE_YOUNG_FUTILE : KGC_CAUSE_OLD_FULL, major);
	}
	if (now_ns >= stale_after_ns(policy, now, pace))
		return because(KGC_CAUSE_STALE, major);
	return because(KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_YOUNG);
}

static struct kgc_choice choose(const struct kgc_policy *policy, const struct kgc_sample *now,
				u64 now_ns)
{
	const struct kgc_pace pace = kgc_pace(policy, now);

	if (now->wanted & KGC_WANT_VERIFY)
		return because(KGC_CAUSE_ADMIN, KGC_PAUSE_VERIFY);
	if (now->wanted & KGC_WANT_FULL)
		return because(KGC_CAUSE_ADMIN, KGC_PAUSE_FULL);
	if (now->relied_on)
		return because(KGC_CAUSE_RELIANCE, KGC_PAUSE_FULL);
	if (now->cycle == KGC_CYCLE_MARKED)
		return because(KGC_CAUSE_MARKING_DONE, remark_can_wait(policy, now, &pace) ?
							       KGC_PAUSE_YOUNG :
							       KGC_PAUSE_REMARK);
	if (now->wanted & KGC_WANT_CYCLE)
		return because(KGC_CAUSE_ADMIN, KGC_PAUSE_CONCURRENT_START);
	if (now->wanted & KGC_WANT_YOUNG)
		return because(KGC_CAUSE_ADMIN, KGC_PAUSE_YOUNG);
	if (!now->tracked)
		return because(KGC_CAUSE_UNTRACKED, KGC_PAUSE_FULL);
	if (now->cycle == KGC_CYCLE_IDLE)
		return choose_freely(policy, now, &pace, now_ns);
	/* Until the sweep is done, how much is alive is not known. */
	if (now->cycle == KGC_CYCLE_MARKING && policy->occupied >= pace.top)
		return because(KGC_CAUSE_MARKER_OUTRUN, KGC_PAUSE_FULL);
	return because(KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_YOUNG);
}

static enum kgc_cause cause_in(u32 flags)
{
	if (flags & KGC_PAUSE_NO_MEMORY)
		return KGC_CAUSE_NO_MEMORY;
	return flags & KGC_PAUSE_SCARCE ? KGC_CAUSE_FINALIZERS : KGC_CAUSE_CALLER;
}

/* @asked and @flags are those of struct kgc_ioc_pause. */
struct kgc_choice kgc_policy_choose(const struct kgc_policy *policy, const struct kgc_sample *now,
				    enum kgc_pause_kind asked, u32 flags, u64 now_ns)
{
	struct kgc_choice choice = asked == KGC_PAUSE_AUTO ? choose(policy, now, now_ns) :
							     because(cause_in(flags), asked);

	if (now->relied_on && choice.kind != KGC_PAUSE_VERIFY)
		choice.kind = KGC_PAUSE_FULL;
	if (choice.kind == KGC_PAUSE_CONCURRENT_START &&
	    (now->cycle == KGC_CYCLE_MARKING || now->cycle == KGC_CYCLE_MARKED))
		choice.kind = KGC_PAUSE_YOUNG;
	return choice;
}

/* Least recently used first, and the sooner the less of the heap is free. */
u64 kgc_policy_soft_age_ms(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	const struct kgc_pace pace = kgc_pace(policy, now);
	u64 size = now->options[KGC_OPT_MAX_HEAP] ? pace.cap : pace.goal;

	return kgc_excess(size, policy->occupied) / SZ_1M * now->options[KGC_OPT_SOFT_MS_PER_MIB];
}

/*
 * How many chunks a refill sweeps in search of @bytes before the heap grows instead. Without a bound, a
 * heap whose first half is all alive would stall its program for that half.
 */
u32 kgc_policy_sweeps_before_growth(const struct kgc_policy *policy, const struct kgc_sample *now,
				    u64 bytes)
{
	u32 chunks = DIV_ROUND_UP(bytes, KGC_CHUNK_SIZE);

	if (now->bytes.committed + chunks * KGC_CHUNK_SIZE > kgc_pace(policy, now).cap)
		return U32_MAX;
	return chunks * SWEEPS_PER_CHUNK;
}

/* Whether empty chunks are to go at once, and not when they have lain idle. */
bool kgc_policy_gives_back(const struct kgc_policy *policy, const struct kgc_sample *now)
{
	u64 cap = kgc_pace(policy, now).cap;

	return cap < now->limit && now->bytes.committed > cap + 2 * KGC_CHUNK_SIZE;
}
