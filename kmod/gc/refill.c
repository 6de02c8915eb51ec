// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Handing blocks to the owner, and taking back what it did not use or has freed. */
#include "gc/heap/object.h"

#define GRANT_BATCH 32

struct refill {
	struct kgc_ioc_refill *arg;
	struct kgc_grant batch[GRANT_BATCH];
	u32 batched;
};

static void hand_out(struct kgc_gc *gc, u32 page, struct kgc_grant *grant)
{
	struct kgc_block *block = kgc_block_at(gc, kgc_page_offset(page));
	struct kgc_span span;

	kgc_span_at(gc, kgc_page_offset(page), &span);
	kgc_block_unpool(gc, &span);
	kgc_block_set_fresh(gc, &span, span.slots);
	kgc_pages_assign(gc, KGC_SET_YOUNG, page, 1, true);

	grant->address = gc->base + span.offset;
	grant->free_slots = span.slots - block->old - block->young;
	if (block->old && kgc_nursery_will_reuse(gc, &span, grant->free_slots))
		kgc_pages_assign(gc, KGC_SET_HANDED, page, span.pages, true);
	gc->space.bytes.allocated += grant->free_slots * span.size;
	gc->space.bytes.fresh += grant->free_slots * span.size;
}

static bool take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_run *run,
		 struct kgc_grant *grant)
{
	struct kgc_kind *kind = gc->kinds[order->kind];

	do {
		if (run->small && !list_empty(&kind->pools[order->size_class])) {
			struct list_head *pool = &kind->pools[order->size_class];

			hand_out(gc, list_first_entry(pool, struct kgc_block, pool)->page, grant);
			return true;
		}
		if (kgc_space_admits(gc, run->pages) && kgc_run_find(gc, run)) {
			grant->flags = KGC_GRANT_EMPTY;
			if (kgc_block_make(gc, run, kind, order->size_class))
				grant->flags |= KGC_GRANT_ZEROED;
			hand_out(gc, run->page, grant);
			return true;
		}
		cond_resched();
	} while (kgc_sweep_next(gc));
	return false;
}

static bool try_take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_run *run,
		     struct kgc_grant *grant)
{
	bool taken;

	mutex_lock(&gc->space.lock);
	taken = take(gc, order, run, grant);
	mutex_unlock(&gc->space.lock);
	return taken;
}

static int grow_and_take(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_run *run,
			 struct kgc_grant *grant)
{
	int err = kgc_space_grow(gc, run->pages);

	/* Empty chunks count against the limits, and may lie too far apart for a large object. */
	if ((err == -ENOMEM || err == -EDQUOT) && run->pages > KGC_CHUNK_PAGES) {
		kgc_space_release_empty(gc);
		err = kgc_space_grow(gc, run->pages);
		if (err)
			kgc_space_release_empty(gc);
	}
	if (err == -EINTR)
		return err;
	run->shun_black &= !err && run->pages <= KGC_CHUNK_PAGES;
	if (try_take(gc, order, run, grant))
		return 0;
	/* The marker may have blackened the new chunk already. */
	run->shun_black = false;
	return try_take(gc, order, run, grant) ? 0 : err ?: -ENOMEM;
}

static int grant_block(struct kgc_gc *gc, const struct kgc_order *order, struct kgc_grant *grant)
{
	struct kgc_run run = { .small = order->size_class != KGC_CLASS_LARGE };

	run.pages = run.small ? kgc_classes[order->size_class].pages :
				DIV_ROUND_UP(order->bytes, KGC_PAGE_SIZE);
	/* A false pointer to a small object without pointers retains next to nothing. */
	run.shun_black = !run.small || gc->kinds[order->kind]->scan != KGC_SCAN_NONE;
	if (try_take(gc, order, &run, grant))
		return 0;
	/* Avoiding black pages may grow the heap up to its goal, and no further. */
	if (run.shun_black && gc->space.bytes.committed + kgc_page_offset(run.pages) >
				      READ_ONCE(gc->status->goal_bytes)) {
		run.shun_black = false;
		if (try_take(gc, order, &run, grant))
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

	if (order->kind >= gc->nr_kinds)
		return -ENOENT;
	if (!order->size_class || order->size_class > KGC_CLASS_LARGE || !order->bytes)
		return -EINVAL;
	order->kind = array_index_nospec(order->kind, KGC_MAX_KINDS);
	order->size_class = array_index_nospec(order->size_class, KGC_CLASS_LARGE + 1);
	kind = gc->kinds[order->kind];
	if (kind->ambiguous && gc->flags & KGC_HEAP_MOVING)
		return -EINVAL;
	if (kind->scan == KGC_SCAN_REFERENCE &&
	    (order->size_class == KGC_CLASS_LARGE ||
	     kgc_classes[order->size_class].size < KGC_REF_WORDS * sizeof(u64)))
		return -EINVAL;
	if (order->size_class == KGC_CLASS_LARGE &&
	    order->bytes > min_t(u64, KGC_MAX_OBJECT, kgc_space_limit(gc)))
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
	int err = kgc_gc_check_idle(gc);

	arg->out_nr_grants = 0;
	if (err)
		return err;
	if (!arg->nr_orders || arg->nr_orders > KGC_MAX_ORDERS || !arg->max_grants ||
	    arg->max_grants > KGC_MAX_GRANTS)
		return -EINVAL;

	for (u32 i = 0; !err && i < arg->nr_orders; i++)
		err = fill(gc, &refill, i);
	if ((err == -ENOMEM || err == -EDQUOT) && arg->out_nr_grants)
		err = 0;

	mutex_lock(&gc->space.lock);
	kgc_gc_publish(gc);
	mutex_unlock(&gc->space.lock);
	return flush(&refill) ?: err;
}

static u32 count_free(const struct kgc_span *span, u32 from, u32 to)
{
	u32 free = to - from;

	for (u32 i = from; (i = kgc_span_find(span, i, to, U8_MAX)) < to; i++)
		free--;
	return free;
}

int kgc_block_retire(struct kgc_gc *gc, u64 address)
{
	u64 offset = address - gc->base, unused;
	struct kgc_span span;
	u32 index;

	if (!kgc_span_at(gc, offset, &span))
		return -EINVAL;
	index = kgc_span_index(&span, offset);
	if (offset != span.offset + index * span.size)
		return -EINVAL;
	if (index >= span.fresh)
		return 0;
	unused = count_free(&span, index, span.fresh) * span.size;
	kgc_block_set_fresh(gc, &span, index);
	gc->space.bytes.allocated -= unused;
	gc->space.bytes.fresh -= unused;
	return 0;
}

/* The marker holds no reference across a safepoint, so even an old object can go at once. */
void kgc_object_free(struct kgc_gc *gc, u64 address)
{
	u64 offset = address - gc->base;
	struct kgc_object object;
	struct kgc_span span;

	if (!kgc_span_at(gc, offset, &span) ||
	    !kgc_span_object(&span, kgc_span_index(&span, offset), &object) ||
	    object.offset != offset)
		return;
	if (*object.state & KGC_STATE_OLD) {
		gc->tables[KGC_TABLE_LINKS].suspect = true;
		gc->tables[KGC_TABLE_FINALIZERS].suspect = true;
	}
	WRITE_ONCE(*object.state, KGC_STATE_FREED);
	gc->frees++;
	kgc_pages_assign(gc, KGC_SET_YOUNG, kgc_page_of(span.offset), 1, true);
}
