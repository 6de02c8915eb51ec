/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_SAMPLE_H
#define LIBKGC_ENTRIES_SAMPLE_H

#include "libkgc/heap/heap.h"

/* Records a new object and the caller's stack. Stops are not deferred. Returns @object. */
void *lk_sample(struct kgc_heap *heap, void *object, uint64_t size, uint64_t interval);
void lk_profile_free(struct kgc_heap *heap);

#endif
