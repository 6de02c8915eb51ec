/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_HANDLE_H
#define LIBKGC_ENTRIES_HANDLE_H

#include "libkgc/heap/heap.h"

void **lk_slot_new(struct kgc_heap *heap, enum lk_slot_use use, void *value);
void lk_slot_free(struct kgc_heap *heap, enum lk_slot_use use, void **slot);
void lk_visit_handles(struct kgc_heap *heap);
bool lk_slots_hold(const struct lk_slots *slots, uintptr_t address);
void lk_slots_free(struct lk_slots *slots);

#endif
