// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * When to collect, and what.
 *
 * Each collection of the whole heap sets a ceiling: what is occupied, plus room in proportion to
 * the cost of marking it. Young pauses come every nursery's worth of allocation, and a cycle starts
 * when what will be tenured while it runs would reach the ceiling.
 */
#include <linux/math64.h>

#include "gc/work/collector.h"

#define MIN_BUDGET SZ_64K
/* For a marker that is far behind, pauses come this much more often and are stretched as much. */
#define HASTE 4
#define MIN_FINALIZER_BUDGET SZ_128K
/* Up to this many finalizers, each may hold something scarce, such as a descriptor. */
#define FEW_FINALIZERS 1024

/* Pinned memory is dearer: all of it is resident, and none can be swapped. */
static u64 min_room(const struct kgc_gc *gc)
{
	return gc->pinned ? 6 * SZ_1M : SZ_8M;
}

void kgc_policy_init(struct kgc_gc *gc)
{
	gc->policy = (struct kgc_policy){
		.room = min_room(gc),
		.ceiling = min_room(gc),
		.last_end_ns = ktime_get_ns(),
	};
	kgc_nursery_init(gc);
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

static u64 room_for(const struct kgc_gc *gc, u64 to_mark)
{
	return to_mark / 100 * kgc_option(gc, KGC_OPT_GROWTH_PERCENT);
}

/* The old generation's growth while it is being marked, with a margin, up to the whole room. */
static u64 growth_in_cycle(const struct kgc_gc *gc)
{
	const struct kgc_policy *policy = &gc->policy;
	u64 bytes;

	if (!policy->marking_rate)
		return policy->room / 4;
	/* The owner can skew both rates, and x86 traps on a quotient that does not fit. */
	if (policy->tenuring_rate / policy->marking_rate >= U64_MAX / 2 / KGC_MAX_RESERVED)
		return policy->room;
	bytes = mul_u64_u64_div_u64(gc->space.bytes.old, policy->tenuring_rate,
				    policy->marking_rate);
	return min(bytes + bytes / 4, policy->room);
}

static bool is_large(const struct kgc_gc *gc)
{
	return kgc_policy_bytes_to_mark(gc) > KGC_SMALL_HEAP;
}

/* A cycle that overruns its room keeps much garbage, and a small heap's full pause is short. */
static bool cycle_pays(const struct kgc_gc *gc)
{
	if (kgc_option(gc, KGC_OPT_CONCURRENT) == KGC_CONCURRENT_NEVER)
		return false;
	return kgc_option(gc, KGC_OPT_NURSERY) || is_large(gc) ||
	       growth_in_cycle(gc) < gc->policy.room / 2;
}

static bool old_is_full(const struct kgc_gc *gc)
{
	u64 room = gc->policy.room;
	u64 needed = min(min(kgc_nursery_size(gc), room / 2), ceiling(gc) / 4);

	if (cycle_pays(gc))
		needed += min(growth_in_cycle(gc), room / 4 * 3);
	return room_below(gc, ceiling(gc)) <= needed;
}

static bool marker_is_behind(const struct kgc_gc *gc)
{
	return kgc_cycle_state(gc) == KGC_CYCLE_MARKING &&
	       occupied(gc) + kgc_nursery_size(gc) >= ceiling(gc);
}

/* A heap that has grown since its room was set takes longer to mark, and is allowed more. */
static u64 cycle_allowance(const struct kgc_gc *gc)
{
	u64 room = max(gc->policy.room, room_for(gc, kgc_policy_bytes_to_mark(gc)));

	return max(ceiling(gc), gc->policy.occupied_at_start) + room / 2;
}

static bool marker_is_far_behind(const struct kgc_gc *gc)
{
	return marker_is_behind(gc) && !room_below(gc, cycle_allowance(gc));
}

/* It is hurried first, because a full pause throws away a marking that may be near its end. */
static bool marker_is_outrun(const struct kgc_gc *gc)
{
	return !room_below(gc, cycle_allowance(gc) + gc->policy.room / 4);
}

/*
 * Programs rely on how often Boehm's collector collects: after two thirds of the live data, and a
 * third of the roots. Where pauses are cheap they come twice as often as that.
 */
static u64 finalizer_budget(const struct kgc_gc *gc)
{
	u64 live = gc->policy.marked_at_major;

	return max_t(u64, (2 * live + gc->roots.bytes) / (live > KGC_SMALL_HEAP ? 3 : 6),
		     MIN_FINALIZER_BUDGET);
}

/* Whether enough finalizers have outlasted young pauses to be worth looking at the old objects. */
static bool finalizers_pile_up(const struct kgc_gc *gc)
{
	const struct kgc_policy *policy = &gc->policy;
	u64 more = policy->finalizers - policy->fewest_finalizers;
	u64 allocated = gc->space.bytes.allocated - policy->allocated_at_major;

	return kgc_cycle_state(gc) == KGC_CYCLE_IDLE && more >= KGC_FINALIZER_BATCH / 2 &&
	       2 * more + FEW_FINALIZERS >= policy->fewest_finalizers &&
	       allocated + more * KGC_FINALIZER_BYTES >= finalizer_budget(gc);
}

static u64 budget(const struct kgc_gc *gc)
{
	u64 bytes = kgc_nursery_size(gc), left = room_below(gc, ceiling(gc));

	if (kgc_option(gc, KGC_OPT_NURSERY))
		return bytes;
	if (finalizers_pile_up(gc))
		return 0;
	if (!READ_ONCE(gc->status->tracked) || kgc_nursery_is_futile(gc))
		bytes = max(bytes, left);
	else if (marker_is_far_behind(gc))
		bytes /= HASTE;
	else if (marker_is_behind(gc) && gc->nursery.slow)
		bytes /= 2; /* as assisting it doubles the pause */
	else if (old_is_full(gc) && !cycle_pays(gc))
		bytes = max(bytes / 4, left);
	else
		bytes = max(bytes, room_below(gc, kgc_option(gc, KGC_OPT_MIN_HEAP)));
	return max_t(u64, min(bytes, room_below(gc, kgc_space_limit(gc)) / 4 * 3), MIN_BUDGET);
}

void kgc_policy_publish(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->finalizer_budget, finalizer_budget(gc));
	WRITE_ONCE(gc->status->budget, budget(gc));
	WRITE_ONCE(gc->status->goal_bytes, ceiling(gc));
}

static enum kgc_pause_kind because(struct kgc_report *report, enum kgc_cause cause,
				   enum kgc_pause_kind kind)
{
	report->cause = cause;
	return kind;
}

static enum kgc_pause_kind choose(struct kgc_gc *gc, struct kgc_report *report)
{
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
		if (marker_is_outrun(gc))
			return because(report, KGC_CAUSE_MARKER_OUTRUN, KGC_PAUSE_FULL);
	} else if (policy->fragmented) {
		return because(report, KGC_CAUSE_FRAGMENTED, KGC_PAUSE_FULL);
	} else if (finalizers_pile_up(gc)) {
		return because(report, KGC_CAUSE_FINALIZERS,
			       is_large(gc) && cycle_pays(gc) ? KGC_PAUSE_CONCURRENT_START :
								KGC_PAUSE_FULL);
	} else if (kgc_nursery_is_futile(gc)) {
		return because(report, KGC_CAUSE_YOUNG_FUTILE, KGC_PAUSE_FULL);
	} else if (kgc_option(gc, KGC_OPT_CONCURRENT) == KGC_CONCURRENT_ALWAYS) {
		return because(report, KGC_CAUSE_NURSERY_FULL, KGC_PAUSE_CONCURRENT_START);
	} else if (old_is_full(gc)) {
		return because(report, KGC_CAUSE_OLD_FULL,
			       cycle_pays(gc) ? KGC_PAUSE_CONCURRENT_START : KGC_PAUSE_FULL);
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

/*
 * Returns 0 while the marker is on time. If it is not, or has no thread to run on, the pause may
 * stretch, or reach its goal.
 */
u64 kgc_policy_assist_until(const struct kgc_gc *gc)
{
	u64 goal_ns = kgc_option(gc, KGC_OPT_PAUSE_GOAL_US) * NSEC_PER_USEC;
	u64 start = gc->pause.report.start_ns;
	u32 stretch = marker_is_far_behind(gc) ? HASTE : 2;

	if (gc->pause.report.cause == KGC_CAUSE_CALLER ||
	    !(marker_is_behind(gc) || kgc_os_gang_is_empty(gc->os)))
		return 0;
	return start + max(stretch * (ktime_get_ns() - start), goal_ns);
}

/* Least recently used first, and the sooner the less of the heap is free. */
u64 kgc_policy_soft_age_ms(const struct kgc_gc *gc)
{
	u64 size = kgc_option(gc, KGC_OPT_MAX_HEAP) ? kgc_space_limit(gc) : ceiling(gc);

	return room_below(gc, size) / SZ_1M * kgc_option(gc, KGC_OPT_SOFT_MS_PER_MIB);
}

/* Bytes in a millisecond. */
static u64 rate(u64 bytes, u64 ns)
{
	return bytes * NSEC_PER_MSEC / max(ns, 1ULL);
}

/* Marking reads only the objects with pointers. */
u64 kgc_policy_bytes_to_mark(const struct kgc_gc *gc)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;

	return bytes->old + bytes->young - bytes->pointer_free / 8 * 7;
}

void kgc_policy_pause_done(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 end_ns = report->start_ns + report->pause_ns;
	struct kgc_policy *policy = &gc->policy;

	if (report->kind == KGC_PAUSE_REMARK) {
		policy->marking_rate =
			kgc_smooth(policy->marking_rate,
				   rate(gc->space.bytes.old,
					(gc->cycle.marked_ns ?: end_ns) - policy->cycle_start_ns));
	} else if (kgc_is_young_pause(report)) {
		policy->occupied = occupied(gc);
		policy->assisted |= report->phases[KGC_PHASE_ASSIST].workers;
		policy->tenured_in_cycle += report->tenured_bytes;
		policy->tenuring_rate =
			kgc_smooth(policy->tenuring_rate,
				   rate(report->tenured_bytes, end_ns - policy->last_end_ns));
	}
	if (report->kind == KGC_PAUSE_CONCURRENT_START) {
		policy->cycle_start_ns = end_ns;
		policy->occupied_at_start = policy->occupied;
		policy->tenured_in_cycle = 0;
		policy->assisted = false;
	}
	policy->finalizers = gc->tables[KGC_TABLE_FINALIZERS].count - report->finalizers_ready;
	if (!kgc_is_young_pause(report) || policy->finalizers < policy->fewest_finalizers)
		policy->fewest_finalizers = policy->finalizers;
	kgc_nursery_pause_done(gc, report);
	policy->last_end_ns = end_ns;
}

void kgc_policy_swept_all(struct kgc_gc *gc, bool cycle)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;
	struct kgc_policy *policy = &gc->policy;
	u64 kept = bytes->old + bytes->young;
	/* What was tenured during a cycle survived it whether or not it was alive. */
	u64 doubtful = cycle ? min(policy->tenured_in_cycle, kept / 2) : 0;
	u64 to_mark = kgc_policy_bytes_to_mark(gc) + gc->roots.bytes;

	to_mark -= min(doubtful, to_mark / 2);
	policy->marked_at_major = kgc_policy_bytes_to_mark(gc);
	policy->allocated_at_major = bytes->allocated;
	policy->occupied = occupied(gc);
	policy->room = room_for(gc, to_mark);
	/* A marker that fell behind needs more. */
	if (policy->assisted && to_mark > KGC_SMALL_HEAP)
		policy->room += policy->room / 2;
	policy->room = max(policy->room, min_room(gc));
	/* Holes too small to hand out come out of the room, as far as it can spare them. */
	policy->ceiling = max(kept - doubtful + policy->room,
			      policy->occupied + max(policy->room / 2, min_room(gc) / 4 * 3));
	policy->fragmented = cycle && gc->flags & KGC_HEAP_MOVING &&
			     bytes->blocks - min(bytes->blocks, bytes->fresh) >
				     3 * kept + 2 * min_room(gc);
}
