/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_TOUR_H
#define LIBKGC_PAUSE_TOUR_H

#include "libkgc/heap/heap.h"

/* Serves the panel's requests to start and end a walk. The caller has no lock. */
void lk_serve_tours(struct kgc_heap *heap);

#endif
