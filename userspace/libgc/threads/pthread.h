/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_THREADS_PTHREAD_H
#define LIBGC_THREADS_PTHREAD_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_visit_results(struct kgc_visitor *visitor);

#pragma GCC visibility pop

#endif
