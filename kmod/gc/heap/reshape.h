/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Changing a block that holds objects. It has been swept, its map is not lent, and the marker is parked. */
#ifndef KGC_GC_RESHAPE_H
#define KGC_GC_RESHAPE_H

#include "gc/heap/blocks.h"

/* Adds the free @pages after a large object to it. Returns whether they are known to be zero. */
bool kgc_block_extend(struct kgc_space *space, const struct kgc_span *span, u32 pages);
/* KGC_LOG_KIND, whose arguments may be anything. */
int kgc_block_set_kind(struct kgc_space *space, u64 offset, u64 id);

#endif
