/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_SPARES_H
#define LIBGC_OBJECTS_SPARES_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

#define LGC_SPARE_CLASSES 17

/* The functions take a thread's array of these, by size class. */
struct lgc_spares {
	void *first;
	unsigned int count;
};

void *lgc_take_spare(struct lgc_spares *classes, size_t bytes);
bool lgc_keep_spare(struct lgc_spares *classes, const struct kgc_object *object);
void lgc_free_spares(struct lgc_spares *classes);

#pragma GCC visibility pop

#endif
