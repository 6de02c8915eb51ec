// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Giving empty chunks back. */
#include "gc/cycle.h"
#include "gc/gc.h"
#include "gc/reclaim/sweep.h"
#include "gc/trim.h"

/* Returns whether an empty chunk was spared. */
bool kgc_trim(struct kgc_gc *gc, bool only_idle)
{
	bool parked = kgc_cycle_park(gc);
	bool spared = kgc_space_release_empty(&gc->space, only_idle);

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
