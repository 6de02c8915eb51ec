/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_EVACUATE_H
#define KGC_GC_EVACUATE_H

#include "gc/work/collector.h"

/* Whether the pause has judged an object and keeps it. In a young pause, old marks are the marker's. */
static inline bool kgc_is_survivor(const struct kgc_gc *gc, u8 state)
{
	return state & KGC_STATE_MARK && (gc->plan.major || !(state & KGC_STATE_OLD));
}

void kgc_evacuate_choose(struct kgc_gc *gc);
void kgc_evacuate_copy(struct kgc_gc *gc);

#endif
