// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The policy for young objects: in which blocks they are put, and when they become old. */
#include "gc/policy/policy.h"

/* No pause gives up tracing unless it may have this much to read, and this many nurseries. */
#define DAUNTING_BYTES SZ_32M
#define DAUNTING_NURSERIES 4

/* A moving heap's copies are sorted by age. */
static bool may_tenure_all(const struct kgc_sample *now, struct kgc_choice choice)
{
	return kgc_is_young_pause(choice.kind) && kgc_is_routine(choice.cause) && !now->moving;
}

bool kgc_nursery_tenures_early(const struct kgc_policy *policy, const struct kgc_sample *now,
			       struct kgc_choice choice)
{
	return policy->early_pauses && may_tenure_all(now, choice);
}

/* While a program only builds, marking its young objects finds nothing to free. */
bool kgc_nursery_goes_blind(const struct kgc_policy *policy, const struct kgc_sample *now,
			    struct kgc_choice choice)
{
	return policy->early_pauses > KGC_EARLY_PAUSES && choice.kind == KGC_PAUSE_YOUNG &&
	       may_tenure_all(now, choice);
}

/*
 * How long a pause with so many @cards traces before it keeps every young object instead, or 0 for as
 * long as it takes. One huge array then costs a nursery of garbage, and no long pause. If such pauses
 * are the rule, their measured length soon says so.
 */
u64 kgc_nursery_patience_ns(const struct kgc_policy *policy, const struct kgc_sample *now,
			    struct kgc_choice choice, u64 cards)
{
	u64 work = cards * KGC_PAGE_SIZE + now->bytes.young + now->bytes.fresh;

	if (!may_tenure_all(now, choice) || now->options[KGC_OPT_UNLOADING] ||
	    work < DAUNTING_BYTES + DAUNTING_NURSERIES * kgc_pace(policy, now).budget)
		return 0;
	return 3 * max(kgc_pause_goal_ns(now), policy->young_ns);
}

/*
 * Cards are refined once seven eighths of the nursery have been handed out: any earlier leaves more of its
 * pages to the pause. Not if that pause is short anyway, or will read no cards.
 */
bool kgc_nursery_refines(const struct kgc_policy *policy, const struct kgc_sample *now, u64 now_ns)
{
	struct kgc_choice next;

	if (kgc_pause_workers(now) == 1 || policy->young_ns < kgc_pause_goal_ns(now) / 4 ||
	    now->bytes.fresh < kgc_policy_budget(policy, now).bytes / 8 * 7)
		return false;
	next = kgc_policy_choose(policy, now, KGC_PAUSE_AUTO, 0, now_ns);
	return kgc_is_young_pause(next.kind) && !kgc_nursery_goes_blind(policy, now, next);
}

/*
 * Handing a block out again dirties its pages, and has their old objects scanned. That is worth it
 * for a few slots only when memory is getting short.
 */
struct kgc_reuse kgc_nursery_reuse(const struct kgc_policy *policy, const struct kgc_sample *now,
				   bool memory_is_short)
{
	const struct kgc_pace pace = kgc_pace(policy, now);
	u64 holes = kgc_excess(policy->occupied, kgc_bytes_kept(now));
	struct kgc_reuse reuse = { .with_cards = 2, .without_cards = 8 };

	if (memory_is_short || pace.squeezed)
		return (struct kgc_reuse){ KGC_REUSE_ANY, KGC_REUSE_ANY };
	if (pace.weighs)
		reuse.with_cards = reuse.without_cards;
	else if (holes > kgc_excess(pace.goal, policy->live) / 2 ||
		 now->cycle == KGC_CYCLE_SWEEPING)
		reuse.with_cards = 4;
	return reuse;
}

/* How many of @objects new ones the next pause will find dead. */
u32 kgc_nursery_deaths(const struct kgc_policy *policy, u32 objects)
{
	return objects * (SZ_1K - policy->survival) / SZ_1K;
}
