/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_COLLECTION_SIZE_H
#define LIBGC_COLLECTION_SIZE_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_size_init(void);
void lgc_note_size(void);
void lgc_follow_divisor(void);
void lgc_count_collection(const struct kgc_report *report);

#pragma GCC visibility pop

#endif
