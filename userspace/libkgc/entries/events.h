/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_EVENTS_H
#define LIBKGC_ENTRIES_EVENTS_H

#include "libkgc/heap/heap.h"

int lk_take_events(struct kgc_heap *heap);

#endif
