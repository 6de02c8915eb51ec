// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Giving a forked child a collector of its own. */
#include <linux/err.h>

#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/gc.h"
#include "gc/heap/loans.h"
#include "gc/heap/salvage.h"
#include "gc/internal.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"

void kgc_gc_fork_prepare(struct kgc_gc *gc)
{
	kgc_cycle_park(gc);
	mutex_lock(&gc->space.lock);
}

void kgc_gc_fork_parent(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->forks, gc->status->forks + 1);
	mutex_unlock(&gc->space.lock);
	if (gc->activity == KGC_IDLE)
		kgc_cycle_unpark(gc);
}

/* The record of what was written stays with the parent, and so does the marker. */
static void start_child(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->wanted, 0);
	if (gc->activity != KGC_IDLE) {
		gc->activity = KGC_BROKEN;
		return;
	}
	kgc_space_wake_all(&gc->space);
	if (kgc_cycle_has_marks(gc->status)) {
		gc->stale_marks = true;
		kgc_cycle_forget(gc);
	}
	kgc_cards_merge(gc, KGC_SET_DIRTY, KGC_SET_OLD);
}

void kgc_gc_fork_child(struct kgc_gc *gc)
{
	WRITE_ONCE(gc->status->forks, 0);
	mutex_unlock(&gc->space.lock);
	start_child(gc);
}

/* Their lists and locks may be half-way through a change, so their memory is left as it is. */
static void forget_helpers(struct kgc_gc *gc)
{
	memset(&gc->workers[1], 0, sizeof(gc->workers) - sizeof(gc->workers[0]));
	gc->nr_allocated = 1;
	gc->nr_workers = 1;
	memset(&gc->job, 0, sizeof(gc->job));
	gc->cycle->running = false;
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++)
		kgc_bag_init(&gc->cycle->found[type]);
}

void kgc_gc_fork_unprepared(struct kgc_gc *gc)
{
	forget_helpers(gc);
	if (!mutex_trylock(&gc->space.lock)) {
		mutex_init(&gc->space.lock);
		mutex_lock(&gc->space.lock);
		kgc_space_salvage(&gc->space);
		/* That has listed every block as young, and a young one must have been swept. */
		while (kgc_sweep_next(gc))
			;
		kgc_publish(gc);
	}
	kgc_gc_fork_child(gc);
}

static int inherit(struct kgc_gc *gc, struct kgc_gc *parent)
{
	int err;

	lockdep_assert_held(&parent->space.lock);
	/* The rest is the platform's, or starts afresh. */
	memcpy(gc->status, parent->status, offsetof(struct kgc_status, mapped));
	gc->status->reliance = READ_ONCE(parent->status->reliance);
	gc->status->memory_limit = READ_ONCE(parent->status->memory_limit);
	gc->status->memory_source = READ_ONCE(parent->status->memory_source);
	gc->status->memory_available = READ_ONCE(parent->status->memory_available);
	gc->activity = parent->activity;
	err = kgc_kinds_clone(&gc->space, &parent->space) ?:
		      kgc_space_lend(&parent->space, &gc->space, parent->activity != KGC_IDLE);
	/* A safepoint changes the rest without the lock. */
	if (err || gc->activity != KGC_IDLE)
		return err;

	gc->stale_marks = parent->stale_marks;
	gc->keeps_dead = READ_ONCE(parent->keeps_dead);
	gc->policy = parent->policy;
	kgc_publish(gc);
	return kgc_tables_clone(gc, parent);
}

struct kgc_gc *kgc_gc_clone(struct kgc_gc *parent, struct kgc_os *os, struct kgc_status *status)
{
	struct kgc_gc *gc = kgc_gc_create(&(struct kgc_gc_params){
		.os = os,
		.status = status,
		.base = parent->space.base,
		.reserved = parent->space.reserved,
		.flags = parent->space.flags,
		.root_tags = parent->root_tags,
	});
	int err;

	if (IS_ERR(gc))
		return gc;
	mutex_lock(&parent->space.lock);
	err = inherit(gc, parent);
	mutex_unlock(&parent->space.lock);
	if (err) {
		kgc_gc_destroy(gc);
		return ERR_PTR(err);
	}
	start_child(gc);
	return gc;
}

int kgc_gc_own(struct kgc_gc *gc, u32 index, enum kgc_part part, const struct kgc_terms *terms)
{
	int err;

	mutex_lock(&gc->space.lock);
	err = kgc_space_own(&gc->space, index, part, terms);
	mutex_unlock(&gc->space.lock);
	return err;
}

void kgc_gc_rest(struct kgc_gc *gc, void (*fn)(struct kgc_os *os))
{
	bool parked = kgc_cycle_park(gc);

	fn(gc->os);
	if (READ_ONCE(gc->status->lost)) {
		kgc_safepoint_break(gc);
		kgc_space_release_all(&gc->space);
	} else if (parked) {
		kgc_cycle_unpark(gc);
	}
}
