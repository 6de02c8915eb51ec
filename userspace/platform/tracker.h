/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_TRACKER_H
#define PLATFORM_TRACKER_H

#include "platform/os.h"

/* Starts tracking, or starts again if the descriptors were lost. Each pause needs this first. */
void lk_tracker_check(struct kgc_os *os);
void lk_tracker_extend(struct kgc_os *os, uintptr_t start, size_t bytes);
void lk_tracker_close(struct lk_tracker *tracker);

#endif
