/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_PANEL_H
#define LIBKGC_HEAP_PANEL_H

#include "libkgc/heap/heap.h"

int lk_panel_map(struct kgc_heap *heap);
/* Starts the heap's record: once it has a back end, and again in the child of a fork. */
void lk_panel_show(struct kgc_heap *heap);
void lk_panel_unmap(struct kgc_heap *heap);
/* Puts a stop that has just ended on record. The caller has the heap's lock. */
void lk_report_stop(struct kgc_heap *heap, enum kgc_stop_reason reason, uint64_t start_ns,
		    uint64_t stopped_ns, int error);

/* past.c */
void lk_remember_stop(struct kgc_heap *heap, const struct kgc_ioc_stopped *stop, int error);

#endif
