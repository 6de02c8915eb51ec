/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_STEPS_H
#define KGC_GC_STEPS_H

#include "gc/work/collector.h"

void kgc_steps_begin(struct kgc_gc *gc);
bool kgc_steps_left(const struct kgc_gc *gc);
void kgc_steps_take(struct kgc_gc *gc);
void kgc_steps_undo(struct kgc_gc *gc);

#endif
