/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The collector's writes to the heap, and their barrier. */
#ifndef KGC_GC_STORE_H
#define KGC_GC_STORE_H

#include "gc/heap/space.h"

/* The only way that the collector writes to the heap: in one chunk, and without the space lock. */
void kgc_heap_store(struct kgc_space *space, u64 offset, const u64 *words, size_t count);

static inline void kgc_heap_store_word(struct kgc_space *space, u64 offset, u64 word)
{
	kgc_heap_store(space, offset, &word, 1);
}

#endif
