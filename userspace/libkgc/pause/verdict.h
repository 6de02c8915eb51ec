/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_VERDICT_H
#define LIBKGC_PAUSE_VERDICT_H

#include "libkgc/heap/heap.h"

/* Sets the error from the failure in the heap's report, and returns -EUCLEAN. */
int lk_explain_verdict(const struct kgc_heap *heap);
/* If @address is near the heap's poison, sets the error to say what an access there means. */
bool lk_explain_fault(const struct kgc_heap *heap, uintptr_t address);

#endif
