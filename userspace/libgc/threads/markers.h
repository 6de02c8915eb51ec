/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_THREADS_MARKERS_H
#define LIBGC_THREADS_MARKERS_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/* @asked is $GC_MARKERS and @cpus is $GC_NPROCS, or 0. */
void lgc_markers_init(uint64_t asked, uint64_t cpus);
/* The program has shown that it does not mind threads. */
void lgc_allow_markers(void);
void lgc_markers_forked(void);
/* Whether the library must do without threads of its own. */
extern bool lgc_alone;

#pragma GCC visibility pop

#endif
