/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_WALK_H
#define LIBKGC_PAUSE_WALK_H

#include "libkgc/heap/heap.h"

void lk_relay_walk(struct kgc_heap *heap);

#endif
