/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_NEAR_H
#define KGC_GC_NEAR_H

#include "gc/work/deque.h"

/* Objects up to this size are followed within their block. */
#define KGC_NEAR_WORDS 32

u64 *kgc_near_follow(struct kgc_worker *worker, u64 *end, u64 offset);
u64 *kgc_near_follow_tagged(struct kgc_worker *worker, u64 *end, struct kgc_task task);

#endif
