/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_COLLECTION_FINALIZERS_H
#define LIBGC_COLLECTION_FINALIZERS_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/* Set by a pause that leaves finalizers ready. */
extern bool lgc_finalizers_due;

/* Deals with those that the pause has added to the @sorted that were ready before it. */
void lgc_sort_ready_finalizers(size_t sorted);
/* Runs the ready ones, or tells the program to. Returns whether any ran. */
bool lgc_serve_finalizers(void);

#pragma GCC visibility pop

#endif
