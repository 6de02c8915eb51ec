/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_PAUSE_H
#define LIBKGC_PAUSE_PAUSE_H

#include "libkgc/heap/heap.h"

bool lk_may_pause(const struct kgc_heap *heap);
int lk_pause(struct kgc_heap *heap, enum kgc_pause_kind kind, unsigned int flags);
/* Returns 0 also if collection is disabled. */
int lk_pause_if_due(struct kgc_heap *heap);

#endif
