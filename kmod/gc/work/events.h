/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_EVENTS_H
#define KGC_GC_EVENTS_H

#include "gc/work/collector.h"

void kgc_events_count(struct kgc_gc *gc);
int kgc_events_deliver(struct kgc_gc *gc, struct kgc_ioc_events *arg);

#endif
