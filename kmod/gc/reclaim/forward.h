/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_FORWARD_H
#define KGC_GC_FORWARD_H

#include "gc/work/collector.h"

void kgc_forward_all(struct kgc_gc *gc);

#endif
