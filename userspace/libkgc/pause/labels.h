/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_LABELS_H
#define LIBKGC_PAUSE_LABELS_H

#include "libkgc/heap/heap.h"

/* Says whose the roots are among the first @count of the heap's records. The world is stopped. */
void lk_label_roots(struct kgc_heap *heap, unsigned int count);

#endif
