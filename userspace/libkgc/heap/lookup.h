/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_LOOKUP_H
#define LIBKGC_HEAP_LOOKUP_H

#include "libkgc/heap/heap.h"

/* These set the error, naming the argument by @what. */
int lk_find_object(const struct kgc_heap *heap, const void *address, const char *what,
		   struct kgc_object *object);
int lk_check_object_start(const struct kgc_heap *heap, const void *address, const char *what);

#endif
