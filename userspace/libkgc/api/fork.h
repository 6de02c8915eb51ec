/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_API_FORK_H
#define LIBKGC_API_FORK_H

#include "libkgc/heap/heap.h"

int lk_watch_for_forks(void);

#endif
