// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * When to collect, and what.
 *
 * Each collection of the whole heap sets a ceiling: what is occupied, plus room in proportion to
 * the cost of marking it. Young pauses come every nursery's worth of allocation, and a cycle starts
 * when what will be tenured while it runs would reach the ceiling.
 */
#include <linux/math64.h>

#include "object.h"

#define FIRST_NURSERY SZ_2M
#define MIN_NURSERY SZ_256K
#define MAX_NURSERY SZ_64M
#define MIN_ROOM SZ_8M
#define MIN_BUDGET SZ_64K
/* The nursery grows while young pauses take more than one part in this many of the time. */
#define OVERHEAD_DIVISOR 32
#define CARD_COST (KGC_PAGE_SIZE / 3)
#define MAX_FUTILE (48ULL << 20)
#define YOUNG_TRIES 4
#define MIN_BUFFER 256
#define MAX_BUFFER SZ_16K

void kgc_policy_init(struct kgc_gc *gc)
{
	gc->policy = (struct kgc_policy){
		.nursery = FIRST_NURSERY,
		.room = MIN_ROOM,
		.ceiling = MIN_ROOM,
		.last_end_ns = ktime_get_ns(),
		.buffer_bytes = SZ_2K,
	};
}

/* What cannot be handed out, leaving aside what has been since the last collection. */
static u64 occupied(const struct kgc_gc *gc)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;

	return bytes->blocks - min(bytes->blocks, bytes->pooled + bytes->fresh);
}

static u64 ceiling(const struct kgc_gc *gc)
{
	return min(max(gc->policy.ceiling, kgc_option(gc, KGC_OPT_MIN_HEAP)), kgc_space_limit(gc));
}

static u64 room_below(const struct kgc_gc *gc, u64 size)
{
	return size - min(size, gc->policy.occupied);
}

static u64 nursery(const struct kgc_gc *gc)
{
	return kgc_option(gc, KGC_OPT_NURSERY) ?: gc->policy.nursery;
}

static bool young_is_futile(const struct kgc_gc *gc)
{
	return gc->policy.futile && !kgc_option(gc, KGC_OPT_NURSERY) &&
	       kgc_option(gc, KGC_OPT_CONCURRENT) != KGC_CONCURRENT_ALWAYS;
}

static u64 budget(const struct kgc_gc *gc)
{
	u64 bytes = nursery(gc);

	if (kgc_option(gc, KGC_OPT_NURSERY))
		return bytes;
	if (READ_ONCE(gc->status->tracked) && !young_is_futile(gc))
		bytes = max(bytes, room_below(gc, kgc_option(gc, KGC_OPT_MIN_HEAP)));
	else
		bytes = max(bytes, room_below(gc, ceiling(gc)));
	return max_t(u64, min(bytes, room_below(gc, kgc_space_limit(gc)) / 4 * 3), MIN_BUDGET);
}

void kgc_policy_publish(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->budget, budget(gc));
	WRITE_ONCE(gc->status->goal_bytes, ceiling(gc));
}

/* The old generation's growth while it is being marked, with a margin. */
static u64 growth_in_cycle(const struct kgc_gc *gc)
{
	const struct kgc_policy *policy = &gc->policy;
	u64 bytes;

	if (kgc_option(gc, KGC_OPT_CONCURRENT) == KGC_CONCURRENT_NEVER)
		return 0;
	if (!policy->marking_rate)
		return policy->room / 4;
	/* The owner can skew both rates, and x86 traps on a quotient that does not fit. */
	if (policy->tenuring_rate / policy->marking_rate >= U64_MAX / 2 / KGC_MAX_RESERVED)
		return policy->room / 4 * 3;
	bytes = mul_u64_u64_div_u64(gc->space.bytes.old, policy->tenuring_rate,
				    policy->marking_rate);
	return min(bytes + bytes / 4, policy->room / 4 * 3);
}

static enum kgc_pause_kind because(struct kgc_report *report, enum kgc_cause cause,
				   enum kgc_pause_kind kind)
{
	report->cause = cause;
	return kind;
}

static enum kgc_pause_kind choose(struct kgc_gc *gc, struct kgc_report *report)
{
	enum kgc_concurrency concurrency = kgc_option(gc, KGC_OPT_CONCURRENT);
	u64 wanted = READ_ONCE(gc->status->wanted);
	const struct kgc_policy *policy = &gc->policy;

	if (wanted & KGC_WANT_VERIFY)
		return because(report, KGC_CAUSE_ADMIN, KGC_PAUSE_VERIFY);
	if (wanted & KGC_WANT_FULL)
		return because(report, KGC_CAUSE_ADMIN, KGC_PAUSE_FULL);
	if (kgc_cycle_state(gc) == KGC_CYCLE_MARKED)
		return because(report, KGC_CAUSE_MARKING_DONE, KGC_PAUSE_REMARK);
	if (wanted & KGC_WANT_CYCLE)
		return because(report, KGC_CAUSE_ADMIN, KGC_PAUSE_CONCURRENT_START);
	if (wanted & KGC_WANT_YOUNG)
		return because(report, KGC_CAUSE_ADMIN, KGC_PAUSE_YOUNG);
	if (!READ_ONCE(gc->status->tracked))
		return because(report, KGC_CAUSE_UNTRACKED, KGC_PAUSE_FULL);

	if (kgc_cycle_state(gc) == KGC_CYCLE_MARKING) {
		if (!room_below(gc, max(ceiling(gc), policy->occupied_at_start) + policy->room / 2))
			return because(report, KGC_CAUSE_MARKER_OUTRUN, KGC_PAUSE_FULL);
	} else if (policy->fragmented) {
		return because(report, KGC_CAUSE_FRAGMENTED, KGC_PAUSE_FULL);
	} else if (young_is_futile(gc)) {
		return because(report, KGC_CAUSE_YOUNG_FUTILE, KGC_PAUSE_FULL);
	} else if (concurrency == KGC_CONCURRENT_ALWAYS) {
		return because(report, KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_CONCURRENT_START);
	} else if (room_below(gc, ceiling(gc)) <=
		   min(min(nursery(gc), policy->room / 2), ceiling(gc) / 4) + growth_in_cycle(gc)) {
		return because(report, KGC_CAUSE_OLD_FULL,
			       concurrency == KGC_CONCURRENT_NEVER ? KGC_PAUSE_FULL :
								     KGC_PAUSE_CONCURRENT_START);
	}
	return because(report, KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_YOUNG);
}

void kgc_policy_choose(struct kgc_gc *gc, u32 asked, u32 flags, struct kgc_report *report)
{
	report->cause = flags & KGC_PAUSE_NO_MEMORY ? KGC_CAUSE_NO_MEMORY : KGC_CAUSE_CALLER;
	report->kind = asked == KGC_PAUSE_AUTO ? choose(gc, report) : asked;
	if (report->kind == KGC_PAUSE_CONCURRENT_START && kgc_cycle_has_marks(gc))
		report->kind = KGC_PAUSE_YOUNG;
}

/* Returns 0 while the marker is on time. Otherwise the pause may double, or reach its goal. */
u64 kgc_policy_assist_until(const struct kgc_gc *gc)
{
	u64 goal_ns = kgc_option(gc, KGC_OPT_PAUSE_GOAL_US) * NSEC_PER_USEC;
	u64 start = gc->pause.report.start_ns;

	if (gc->pause.report.cause == KGC_CAUSE_CALLER || occupied(gc) + nursery(gc) < ceiling(gc))
		return 0;
	return start + max(2 * (ktime_get_ns() - start), goal_ns);
}

/*
 * Handing a block out again dirties its pages, and has their old objects scanned. That is worth it
 * for a few slots only when memory is getting short.
 */
bool kgc_policy_may_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots)
{
	bool frugal = gc->policy.frugal || kgc_cycle_state(gc) == KGC_CYCLE_SWEEPING;

	if (!kgc_kind_has_cards(span->kind) || gc->policy.futile)
		return free_slots * 8 >= span->slots;
	return free_slots * (frugal ? 4 : 2) >= span->slots;
}

/* Whether that will still hold once the owner has filled the block. */
bool kgc_policy_will_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots)
{
	return kgc_policy_may_reuse(gc, span,
				    free_slots * (100 - gc->policy.survival_percent) / 100);
}

/* Least recently used first, and the sooner the less of the heap is free. */
u64 kgc_policy_soft_age_ms(const struct kgc_gc *gc)
{
	u64 size = kgc_option(gc, KGC_OPT_MAX_HEAP) ? kgc_space_limit(gc) : ceiling(gc);

	return room_below(gc, size) / SZ_1M * kgc_option(gc, KGC_OPT_SOFT_MS_PER_MIB);
}

static u64 smooth(u64 average, u64 sample)
{
	return average ? (average * 3 + sample) / 4 : sample;
}

/* Bytes in a millisecond. */
static u64 rate(u64 bytes, u64 ns)
{
	return bytes * NSEC_PER_MSEC / max(ns, 1ULL);
}

static void size_nursery(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 goal_ns = kgc_option(gc, KGC_OPT_PAUSE_GOAL_US) * NSEC_PER_USEC;
	struct kgc_policy *policy = &gc->policy;

	if (report->pause_ns - report->phases[KGC_PHASE_ASSIST].max_ns > goal_ns)
		policy->nursery -= policy->nursery / 8;
	else if (report->pause_ns * OVERHEAD_DIVISOR > report->start_ns - policy->last_end_ns)
		policy->nursery += policy->nursery / 2;
	/* Below this, pauses get more frequent without getting much shorter. */
	policy->nursery = max_t(u64, policy->nursery, max_t(u64, goal_ns * 3 / 2, MIN_NURSERY));
	policy->nursery = min_t(u64, min(policy->nursery, policy->room / 3), MAX_NURSERY);
}

/* Marking reads only the objects with pointers. */
static u64 bytes_to_mark(const struct kgc_gc *gc)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;

	return bytes->old + bytes->young - bytes->pointer_free / 8 * 7;
}

/*
 * Young pauses are futile if they are costly, and a full one would cost no more than a few of them:
 * it then comes less often, and needs no cards and no cycles. Costs are in bytes marked. A full
 * pause sees the survivors but not the cards, whose last cost fades until it is tried again.
 */
static void weigh_young(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 survivors = gc->space.bytes.young + report->tenured_bytes, cost;
	struct kgc_policy *policy = &gc->policy;

	if (report->kind == KGC_PAUSE_FULL) {
		policy->card_cost -= policy->card_cost / 16;
		policy->survivor_cost = min(survivors / 2, policy->nursery);
		policy->young_in_a_row = 0;
	} else if (policy->young_in_a_row++) {
		/* The first one's cards have piled up for longer than a nursery. */
		policy->card_cost = smooth(policy->card_cost, report->dirty_cards * CARD_COST);
		policy->survivor_cost = smooth(policy->survivor_cost, survivors);
	}
	cost = policy->card_cost + policy->survivor_cost;
	policy->futile = (policy->futile || policy->young_in_a_row >= YOUNG_TRIES) &&
			 cost > policy->nursery / 4 &&
			 min_t(u64, cost * (policy->futile ? 5 : 4), MAX_FUTILE) >
				 bytes_to_mark(gc);
}

/* Large buffers are taken less often; small ones leave less unused. */
static void size_buffers(struct kgc_policy *policy, const struct kgc_report *report)
{
	if (report->wasted_bytes * 10 > report->copied_bytes)
		policy->buffer_bytes = max_t(u64, policy->buffer_bytes / 2, MIN_BUFFER);
	else if (report->wasted_bytes * 40 < report->copied_bytes)
		policy->buffer_bytes = min_t(u64, policy->buffer_bytes * 2, MAX_BUFFER);
}

void kgc_policy_pause_done(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 end_ns = report->start_ns + report->pause_ns;
	struct kgc_policy *policy = &gc->policy;

	if (report->kind == KGC_PAUSE_REMARK) {
		policy->marking_rate =
			smooth(policy->marking_rate,
			       rate(gc->space.bytes.old,
				    (gc->cycle.marked_ns ?: end_ns) - policy->cycle_start_ns));
	} else if (report->kind != KGC_PAUSE_FULL) {
		policy->occupied = occupied(gc);
		policy->frugal = policy->occupied >
				 gc->space.bytes.old + gc->space.bytes.young + policy->room / 2;
		policy->survival_percent = min(gc->space.bytes.young * 100 / nursery(gc), 100ULL);
		policy->assisted |= report->phases[KGC_PHASE_ASSIST].workers;
		policy->tenured_in_cycle += report->tenured_bytes;
		policy->tenuring_rate =
			smooth(policy->tenuring_rate,
			       rate(report->tenured_bytes, end_ns - policy->last_end_ns));
		if (report->cause != KGC_CAUSE_CALLER && report->cause != KGC_CAUSE_ADMIN) {
			size_nursery(gc, report);
			weigh_young(gc, report);
		}
	} else if (report->cause == KGC_CAUSE_YOUNG_FUTILE) {
		weigh_young(gc, report);
	}
	if (report->kind == KGC_PAUSE_CONCURRENT_START) {
		policy->cycle_start_ns = end_ns;
		policy->occupied_at_start = policy->occupied;
		policy->tenured_in_cycle = 0;
		policy->assisted = false;
	}
	size_buffers(policy, report);
	policy->last_end_ns = end_ns;
}

void kgc_policy_swept_all(struct kgc_gc *gc, bool cycle)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;
	struct kgc_policy *policy = &gc->policy;
	u64 kept = bytes->old + bytes->young;
	/* What was tenured during a cycle survived it whether or not it was alive. */
	u64 doubtful = cycle ? min(policy->tenured_in_cycle, kept / 2) : 0;
	u64 to_mark = bytes_to_mark(gc) + gc->roots.bytes;

	to_mark -= min(doubtful, to_mark / 2);
	policy->occupied = occupied(gc);
	policy->room = max_t(u64, to_mark / 100 * kgc_option(gc, KGC_OPT_GROWTH_PERCENT), MIN_ROOM);
	/* Without cycles none of it is held back for one; and a marker that fell behind needs more. */
	if (young_is_futile(gc))
		policy->room += policy->room / 3;
	else if (policy->assisted && to_mark > MAX_FUTILE)
		policy->room += policy->room / 2;
	/* Holes too small to hand out come out of the room, as far as it can spare them. */
	policy->ceiling = max(kept - doubtful + policy->room,
			      policy->occupied + max_t(u64, policy->room / 2, MIN_ROOM / 4 * 3));
	policy->fragmented = cycle && gc->flags & KGC_HEAP_MOVING &&
			     bytes->blocks - min(bytes->blocks, bytes->fresh) >
				     3 * kept + 2 * MIN_ROOM;
}
