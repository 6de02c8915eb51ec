/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_HELPERS_H
#define LIBKGC_PAUSE_HELPERS_H

#include "libkgc/heap/heap.h"

/* The caller has the heap's lock, except for the last. */
void lk_start_donors(struct kgc_heap *heap);
int lk_start_watcher(struct kgc_heap *heap);
void lk_end_helpers(struct kgc_heap *heap);
void lk_wait_for_helpers(struct kgc_heap *heap);

#endif
