/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_LINK_H
#define LIBKGC_ENTRIES_LINK_H

#include "libkgc/heap/heap.h"

/* What the collector did to a link, before the registry knows. */
void lk_link_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);

#endif
