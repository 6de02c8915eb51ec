/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_VERIFY_STRAYS_H
#define KGC_GC_VERIFY_STRAYS_H

#include "gc/work/collector.h"

void kgc_verify_strays(struct kgc_gc *gc);

#endif
