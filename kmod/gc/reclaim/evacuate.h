/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_EVACUATE_H
#define KGC_GC_EVACUATE_H

#include "gc/work/collector.h"

void kgc_evacuate_choose(struct kgc_gc *gc);
void kgc_evacuate_pin(struct kgc_gc *gc);
void kgc_evacuate_copy(struct kgc_gc *gc);

#endif
