/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_API_RANGE_H
#define LIBKGC_API_RANGE_H

#include "libkgc/heap/heap.h"

/* Every heap that has a range, under the world lock. */
extern struct kgc_heap *lk_heaps;

/* The caller has that lock. Takes the largest size that fits. */
int lk_range_choose(struct kgc_heap *heap, uint64_t most, uint64_t least);

#endif
