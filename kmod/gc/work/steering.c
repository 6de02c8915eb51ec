// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Between the collector and its policy: samples go in, and decisions come out. */
#include "gc/base/status.h"
#include "gc/work/collector.h"

struct kgc_sample kgc_steering_sample(const struct kgc_gc *gc)
{
	const struct kgc_status *status = gc->status;
	struct kgc_sample now = {
		.bytes = gc->space.bytes,
		.limit = kgc_space_limit(&gc->space),
		.available = READ_ONCE(status->memory_available),
		.reserve = READ_ONCE(status->memory_reserve),
		.root_bytes = min_t(u64, gc->root_bytes, KGC_MAX_RESERVED),
		.marking_ns = READ_ONCE(gc->marking_ns),
		.wanted = READ_ONCE(status->wanted),
		.cycle = kgc_cycle_state(status),
		.alone = gc->alone,
		.callbacks_await = READ_ONCE(gc->callbacks_await),
		.tracked = READ_ONCE(status->tracked),
		.relied_on = READ_ONCE(status->reliance),
		.moving = gc->space.flags & KGC_HEAP_MOVING,
	};

	for (u32 option = 0; option < KGC_NR_OPTIONS; option++)
		now.options[option] = kgc_option(status, option);
	return now;
}

struct kgc_reuse kgc_steering_reuse(const struct kgc_gc *gc)
{
	struct kgc_sample now = kgc_steering_sample(gc);

	return kgc_nursery_reuse(&gc->policy, &now, kgc_memory_is_short(gc));
}

/* This and the next: with the space lock held, or before anyone else can see the collector. */
void kgc_publish_budget(struct kgc_gc *gc)
{
	struct kgc_sample now = kgc_steering_sample(gc);
	struct kgc_budget budget = kgc_policy_budget(&gc->policy, &now);

	WRITE_ONCE(gc->status->finalizer_budget, budget.finalizer_bytes);
	WRITE_ONCE(gc->status->budget, budget.bytes);
	WRITE_ONCE(gc->status->budget_ns, budget.ns);
	WRITE_ONCE(gc->status->goal_bytes, budget.goal);
	WRITE_ONCE(gc->status->starved, budget.starved);
}

void kgc_publish(struct kgc_gc *gc)
{
	kgc_space_publish(&gc->space);
	kgc_publish_budget(gc);
}
