/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_EPHEMERONS_H
#define KGC_GC_EPHEMERONS_H

#include "gc/work/collector.h"

void kgc_ephemerons_wake(struct kgc_worker *worker, u64 key);
bool kgc_ephemerons_settle(struct kgc_gc *gc);
void kgc_ephemerons_forget(struct kgc_gc *gc);

#endif
