/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_OWNER_H
#define LIBKGC_ENTRIES_OWNER_H

#include "libkgc/heap/heap.h"

/* What the collector did to a unit or a group, before the registry knows. */
void lk_owner_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);
void lk_run_unloads(struct kgc_heap *heap);

#endif
