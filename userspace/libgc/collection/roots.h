/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_COLLECTION_ROOTS_H
#define LIBGC_COLLECTION_ROOTS_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_visit_segment(struct kgc_visitor *visitor, const char *file, void *start, void *end);
void lgc_visit_roots(struct kgc_visitor *visitor);

#pragma GCC visibility pop

#endif
