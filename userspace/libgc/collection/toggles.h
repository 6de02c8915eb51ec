/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_COLLECTION_TOGGLES_H
#define LIBGC_COLLECTION_TOGGLES_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

void lgc_ask_toggles(void);
void lgc_visit_toggles(struct kgc_visitor *visitor);

#pragma GCC visibility pop

#endif
