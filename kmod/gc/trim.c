// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Freeing memory between pauses. */
#include "gc/base/status.h"
#include "gc/gc.h"
#include "gc/internal.h"
#include "gc/reclaim/reclaim.h"

/* Returns whether an empty chunk was spared. */
bool kgc_trim(struct kgc_gc *gc, bool only_idle)
{
	bool parked, spared;

	if (gc->keeps_dead)
		return true;
	parked = kgc_cycle_park(gc);
	spared = kgc_space_release_empty(&gc->space, only_idle);
	if (parked)
		kgc_cycle_unpark(gc);
	return spared;
}

bool kgc_gc_trim(struct kgc_gc *gc)
{
	if (gc->activity != KGC_IDLE)
		return gc->activity != KGC_BROKEN;

	/* Nobody else will, if the owner has gone idle and lends no worker. */
	kgc_sweep_finish(gc);
	return kgc_trim(gc, true);
}

static int sweep(struct kgc_gc *gc, const struct kgc_ioc_sweep *arg)
{
	int err = arg->large ? kgc_sweep_large(gc, arg->large - gc->space.base) : 0;

	if (err || (arg->large && !(arg->flags & KGC_SWEEP_TRIM)))
		return err;
	kgc_sweep_finish(gc);
	if (arg->flags & KGC_SWEEP_TRIM)
		kgc_trim(gc, false);
	/* It stops short only for want of a copy of a map that is lent. */
	return kgc_cycle_state(gc->status) == KGC_CYCLE_SWEEPING ? -ENOMEM : 0;
}

int kgc_gc_sweep(struct kgc_gc *gc, struct kgc_ioc_sweep *arg)
{
	int err = arg->flags & ~(KGC_SWEEP_TRIM | KGC_SWEEP_DROP_DEAD) ? -EOPNOTSUPP :
									 kgc_check_idle(gc);
	bool parked;

	if (err)
		return err;
	if (arg->flags & KGC_SWEEP_DROP_DEAD)
		WRITE_ONCE(gc->keeps_dead, false);
	if (arg->flags == KGC_SWEEP_DROP_DEAD && !arg->large)
		return 0;
	parked = kgc_cycle_park(gc);
	err = sweep(gc, arg);
	if (parked)
		kgc_cycle_unpark(gc);
	return err;
}
