/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_WALK_H
#define KGC_GC_WALK_H

#include "gc/work/collector.h"

void kgc_walker_destroy(struct kgc_gc *gc);
/* The same, and leaves the safepoint. */
void kgc_walker_end(struct kgc_gc *gc);

#endif
