/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_TRIM_H
#define KGC_GC_TRIM_H

#include "gc/work/collector.h"

bool kgc_trim(struct kgc_gc *gc, bool only_idle);

#endif
