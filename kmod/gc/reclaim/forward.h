/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_FORWARD_H
#define KGC_GC_FORWARD_H

#include "gc/work/collector.h"

/* Puts the pages that may point at an object that this pause can move in KGC_SET_TO_FORWARD. */
void kgc_forward_list_pages(struct kgc_gc *gc);
void kgc_forward_all(struct kgc_gc *gc);
/* Whether or not anything has moved, since it also clears them. */
void kgc_forward_weak_ranges(struct kgc_gc *gc);

#endif
