/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_MEMORY_H
#define PLATFORM_MEMORY_H

#include "platform/os.h"

/* For a chunk that is mapped. */
struct lk_chunk *lk_chunk_at(const struct kgc_os *os, u32 index);
bool lk_chunk_collapse(const struct kgc_os *os, u32 index);

#endif
