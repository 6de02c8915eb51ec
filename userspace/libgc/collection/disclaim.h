/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_COLLECTION_DISCLAIM_H
#define LIBGC_COLLECTION_DISCLAIM_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_arm_disclaimer(void *object, int kind);
void lgc_disclaim(void *object, void *data);

#pragma GCC visibility pop

#endif
