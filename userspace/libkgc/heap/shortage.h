/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_SHORTAGE_H
#define LIBKGC_HEAP_SHORTAGE_H

#include "libkgc/heap/heap.h"

/* For the @error of a refill of @bytes. Sets the error, naming the limit. */
int lk_fail_to_allocate(const struct kgc_heap *heap, int error, uint64_t bytes, const char *action);

#endif
