// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Handing blocks to the owner. */
#include "gc/base/status.h"
#include "gc/gc.h"
#include "gc/heap/loans.h"
#include "gc/internal.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"

#define GRANT_BATCH 32
#define SWEEP_CHUNKS 4

struct refill {
	struct kgc_ioc_refill *arg;
	struct kgc_grant batch[GRANT_BATCH];
	u32 batched;
};

/* Whether the block will be worth handing out again once the owner has filled it. */
static bool will_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots)
{
	return kgc_block_is_reusable(&gc->space, span, kgc_nursery_deaths(&gc->policy, free_slots),
				     kgc_steering_reuse(gc));
}

static void hand_out(struct kgc_gc *gc, u32 page, struct kgc_grant *grant)
{
	struct kgc_block *block = kgc_block_at(&gc->space, kgc_page_offset(page));
	struct kgc_span span;

	kgc_span_at(&gc->space, kgc_page_offset(page), &span);
	kgc_block_unpool(&gc->space, &span);
	kgc_block_set_fresh(&gc->space, &span, span.slots);
	kgc_pages_assign(&gc->space, KGC_SET_YOUNG, page, 1, true);

	grant->address = gc->space.base + span.offset;
	grant->free_slots = span.slots - block->old - block->young;
	if (block->old && will_reuse(gc, &span, grant->free_slots))
		kgc_pages_assign(&gc->space, KGC_SET_HANDED, page, span.pages, true);
	gc->space.bytes.allocated += grant->free_slots * span.size;
	gc->space.bytes.fresh += grant->free_slots * span.size;
}

static u32 sweeps_before_growth(const struct kgc_gc *gc, const struct kgc_page_run *run)
{
	const struct kgc_sample now = kgc_steering_sample(gc);

	return kgc_policy_sweeps_before_growth(&gc->policy, &now, kgc_page_offset(run->pages));
}

/* Sweeps to find room: to the end, unless growth is still to be tried. */
static bool take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_page_run *run,
		 bool before_growth, struct kgc_grant *grant)
{
	struct kgc_kind *kind = gc->space.kinds[order->kind];
	u32 sweeps = 0;

	do {
		while (run->small && !list_empty(&kind->pools[order->size_class])) {
			struct list_head *pool = &kind->pools[order->size_class];
			u32 page = list_first_entry(pool, struct kgc_block, pool)->page;
			int swept = kgc_space_own_descriptors(&gc->space, page, run->pages) ?:
					    kgc_sweep_block(gc, kgc_page_offset(page));

			if (swept < 0)
				return false;
			if (!swept) {
				hand_out(gc, page, grant);
				return true;
			}
			cond_resched();
		}
		if (kgc_space_admits(&gc->space, run->pages) && kgc_runs_find(&gc->space, run)) {
			if (kgc_space_own_descriptors(&gc->space, run->page, run->pages))
				return false;
			grant->flags = KGC_GRANT_EMPTY;
			if (kgc_block_make(&gc->space, run, kind, order->size_class))
				grant->flags |= KGC_GRANT_ZEROED;
			hand_out(gc, run->page, grant);
			return true;
		}
		cond_resched();
		if (before_growth && sweeps++ >= sweeps_before_growth(gc, run))
			return false;
	} while (kgc_sweep_next(gc));
	return false;
}

static bool try_take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_page_run *run,
		     bool before_growth, struct kgc_grant *grant)
{
	bool parked = false, taken;

	mutex_lock(&gc->space.lock);
	/* No map can be replaced under the marker or the refiner. */
	if (gc->space.maps_lent && gc->cycle->running &&
	    kgc_cycle_state(gc->status) != KGC_CYCLE_SWEEPING) {
		mutex_unlock(&gc->space.lock);
		parked = kgc_cycle_park(gc);
		mutex_lock(&gc->space.lock);
	}
	/* To stop the marker only once, replace them all. */
	taken = !(parked && kgc_cycle_has_marks(gc->status) && kgc_space_own_maps(&gc->space)) &&
		take(gc, order, run, before_growth, grant);
	mutex_unlock(&gc->space.lock);
	if (parked)
		kgc_cycle_unpark(gc);
	return taken;
}

/* A buffer of several pages is often used only in part. */
static bool may_stay_unused(const struct kgc_gc *gc, const struct kgc_order *order)
{
	return gc->space.kinds[order->kind]->scan == KGC_SCAN_NONE &&
	       order->size_class > kgc_size_class(2 * KGC_PAGE_SIZE);
}

static int grow(struct kgc_gc *gc, const struct kgc_order *order, u32 pages)
{
	struct kgc_growth growth;

	if (!kgc_space_plan_growth(&gc->space, pages, kgc_memory_is_short(gc), &growth))
		return -ENOMEM;
	growth.dense &= !may_stay_unused(gc, order);
	if (growth.last >= gc->space.room) {
		bool parked = kgc_cycle_park(gc);
		bool made = kgc_space_make_place(&gc->space, growth.last);

		if (parked)
			kgc_cycle_unpark(gc);
		if (!made)
			return -ENOMEM;
	}
	return kgc_space_grow(&gc->space, &growth);
}

static int grow_and_take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_page_run *run,
			 struct kgc_grant *grant)
{
	int err = grow(gc, order, run->pages);

	/* Empty chunks count against the limits, and may lie too far apart for a large object. */
	if ((err == -ENOMEM || err == -EDQUOT) && run->pages > KGC_CHUNK_PAGES) {
		/* Only the whole sweep shows which those are. */
		if (try_take(gc, order, run, false, grant))
			return 0;
		kgc_trim(gc, false);
		err = grow(gc, order, run->pages);
		if (err)
			kgc_trim(gc, false);
	}
	if (err == -EINTR)
		return err;
	run->shun_black &= !err && run->pages <= KGC_CHUNK_PAGES;
	if (try_take(gc, order, run, false, grant))
		return 0;
	/* The marker may have blackened the new chunk already. */
	run->shun_black = false;
	return try_take(gc, order, run, false, grant) ? 0 : err ?: -ENOMEM;
}

static int grant_block(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_grant *grant)
{
	struct kgc_page_run run = { .small = order->size_class != KGC_CLASS_LARGE };

	run.pages = run.small ? kgc_classes[order->size_class].pages :
				DIV_ROUND_UP(order->bytes, KGC_PAGE_SIZE);
	/* A false pointer to a small object without pointers retains next to nothing. */
	run.shun_black = !run.small || gc->space.kinds[order->kind]->scan != KGC_SCAN_NONE;
	if (try_take(gc, order, &run, true, grant))
		return 0;
	/* Avoiding black pages may grow the heap up to its goal, and no further. */
	if (run.shun_black && gc->space.bytes.committed + kgc_page_offset(run.pages) >
				      READ_ONCE(gc->status->goal_bytes)) {
		run.shun_black = false;
		if (try_take(gc, order, &run, true, grant))
			return 0;
	}
	return grow_and_take(gc, order, &run, grant);
}

static int flush(struct refill *refill)
{
	struct kgc_ioc_refill *arg = refill->arg;
	u64 to = arg->grants + (arg->out_nr_grants - refill->batched) * sizeof(struct kgc_grant);
	u32 count = refill->batched;

	refill->batched = 0;
	return count ? kgc_os_write(to, refill->batch, count * sizeof(struct kgc_grant)) : 0;
}

static int check_order(const struct kgc_gc *gc, struct kgc_order *order)
{
	const struct kgc_kind *kind;

	if (order->kind >= gc->space.nr_kinds)
		return -ENOENT;
	if (!order->size_class || order->size_class > KGC_CLASS_LARGE || !order->bytes)
		return -EINVAL;
	order->kind = array_index_nospec(order->kind, KGC_MAX_KINDS);
	order->size_class = array_index_nospec(order->size_class, KGC_CLASS_LARGE + 1);
	kind = gc->space.kinds[order->kind];
	if (kind->scan == KGC_SCAN_REFERENCE &&
	    (order->size_class == KGC_CLASS_LARGE ||
	     kgc_classes[order->size_class].size < KGC_REF_WORDS * sizeof(u64)))
		return -EINVAL;
	if (order->size_class == KGC_CLASS_LARGE &&
	    order->bytes > min_t(u64, KGC_MAX_OBJECT, kgc_space_limit(&gc->space)))
		return -ENOMEM;
	return 0;
}

static int fill(struct kgc_gc *gc, struct refill *refill, u32 index)
{
	struct kgc_ioc_refill *arg = refill->arg;
	struct kgc_order order;
	u64 granted = 0;
	int err;

	err = kgc_os_read(&order, arg->orders + index * sizeof(order), sizeof(order)) ?:
		      check_order(gc, &order);
	while (!err && granted < order.bytes && arg->out_nr_grants < arg->max_grants) {
		struct kgc_grant *grant = &refill->batch[refill->batched];

		*grant = (struct kgc_grant){ .order = index };
		err = grant_block(gc, &order, grant);
		if (err)
			break;
		if (order.size_class == KGC_CLASS_LARGE)
			granted = order.bytes;
		else
			granted += grant->free_slots * kgc_classes[order.size_class].size;
		arg->out_nr_grants++;
		if (++refill->batched == GRANT_BATCH)
			err = flush(refill);
	}
	return err;
}

int kgc_gc_refill(struct kgc_gc *gc, struct kgc_ioc_refill *arg)
{
	struct refill refill = { .arg = arg };
	int err = kgc_check_idle(gc);
	bool parked;

	arg->out_nr_grants = 0;
	if (err)
		return err;
	if (!arg->nr_orders || arg->nr_orders > KGC_MAX_ORDERS || !arg->max_grants ||
	    arg->max_grants > KGC_MAX_GRANTS)
		return -EINVAL;

	/* The sweep in the background hardly lets go of the lock, which each block needs. */
	parked = kgc_cycle_state(gc->status) == KGC_CYCLE_SWEEPING && kgc_cycle_park(gc);
	for (u32 i = 0; !err && i < arg->nr_orders; i++)
		err = fill(gc, &refill, i);
	if ((err == -ENOMEM || err == -EDQUOT) && arg->out_nr_grants)
		err = 0;

	mutex_lock(&gc->space.lock);
	/* No cycle can start until it is done. There may be no helper, or refills may keep it parked. */
	for (u32 left = kgc_os_gang_is_empty(gc->os) ? SWEEP_CHUNKS : parked; left; left--)
		kgc_sweep_next(gc);
	kgc_publish(gc);
	mutex_unlock(&gc->space.lock);
	if (parked)
		kgc_cycle_unpark(gc);
	kgc_cycle_offer_refinement(gc);
	return flush(&refill) ?: err;
}
