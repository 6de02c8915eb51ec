/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_SAFEPOINT_H
#define KGC_GC_SAFEPOINT_H

#include "gc/work/collector.h"

int kgc_check_idle(const struct kgc_gc *gc);
int kgc_safepoint_enter(struct kgc_gc *gc, enum kgc_activity activity, struct kgc_safepoint *at);
void kgc_safepoint_leave(struct kgc_gc *gc);
void kgc_safepoint_break(struct kgc_gc *gc);

#endif
