/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_EVENTFD_H
#define LIBKGC_ENTRIES_EVENTFD_H

#include "libkgc/heap/heap.h"

void lk_notify(struct kgc_heap *heap);
void lk_renew_eventfd(struct kgc_heap *heap);
void lk_close_eventfd(struct kgc_heap *heap);

#endif
