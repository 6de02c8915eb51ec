/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_INSPECT_H
#define LIBGC_OBJECTS_INSPECT_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_for_objects(void (*fn)(const struct kgc_object *object, void *data), void *data);

#pragma GCC visibility pop

#endif
