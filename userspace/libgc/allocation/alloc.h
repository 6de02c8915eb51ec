/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_ALLOCATION_ALLOC_H
#define LIBGC_ALLOCATION_ALLOC_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/* These return NULL where the public allocators go on to lgc_out_of_memory(). */
void *lgc_alloc_native(unsigned int native, size_t bytes);
void *lgc_alloc_kind(int kind, size_t size);
void *lgc_out_of_memory(size_t size);
/* Grows an object in place to hold @size, which it cannot yet, if that is cheap. It may pause. */
bool lgc_extend(const struct kgc_object *object, size_t size);

#pragma GCC visibility pop

#endif
