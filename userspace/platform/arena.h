/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_ARENA_H
#define PLATFORM_ARENA_H

#include "platform/os.h"

/* After a fork that may have left a thread behind in it. */
void lk_arena_salvage(struct lk_arena *arena);
void lk_arena_destroy(struct lk_arena *arena);

#endif
