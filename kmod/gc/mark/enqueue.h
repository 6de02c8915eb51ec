/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_ENQUEUE_H
#define KGC_GC_ENQUEUE_H

#include "gc/work/collector.h"

void kgc_refs_enqueue(struct kgc_gc *gc);

#endif
