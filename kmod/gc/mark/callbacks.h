/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_CALLBACKS_H
#define KGC_GC_CALLBACKS_H

#include "gc/work/collector.h"

void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_obj *object);
void kgc_callbacks_rescan(struct kgc_gc *gc);

#endif
