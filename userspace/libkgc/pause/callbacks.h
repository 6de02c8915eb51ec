/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_CALLBACKS_H
#define LIBKGC_PAUSE_CALLBACKS_H

#include "libkgc/heap/heap.h"

/* Traces the batch that @arg returned, and makes it the argument of the KGC_IOC_RESUME. */
int lk_answer_batch(struct kgc_heap *heap, struct kgc_ioc_pause *arg);

#endif
