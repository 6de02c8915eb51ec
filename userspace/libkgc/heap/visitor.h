/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_VISITOR_H
#define LIBKGC_HEAP_VISITOR_H

#include "libkgc/heap/heap.h"

void lk_visitor_reset(struct kgc_visitor *visitor);
/* A KGC_RANGE_WEAK, with more @flags. */
void lk_visit_weak(struct kgc_visitor *visitor, const void *start, const void *end,
		   unsigned int flags);
/* Points @at to what was visited. */
int lk_visitor_seal(struct kgc_visitor *visitor, struct kgc_safepoint *at);
/* Has each object's kind report its pointers to @heap->answers. */
void lk_trace(struct kgc_heap *heap, const __u64 *addresses, size_t count);

#endif
