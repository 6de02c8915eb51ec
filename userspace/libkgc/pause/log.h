/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_LOG_H
#define LIBKGC_PAUSE_LOG_H

#include "libkgc/heap/heap.h"

void lk_log_pause(struct kgc_heap *heap, uint64_t stopped_ns);

#endif
