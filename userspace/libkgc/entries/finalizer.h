/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_FINALIZER_H
#define LIBKGC_ENTRIES_FINALIZER_H

#include "libkgc/heap/heap.h"

/* What the collector did to a finalizer, before the registry knows. */
void lk_finalizer_event(struct kgc_heap *heap, struct lk_entry *entry,
			const struct kgc_event *event);
bool lk_finalizers_press(const struct kgc_heap *heap);
void lk_visit_ready(struct kgc_heap *heap);

#endif
