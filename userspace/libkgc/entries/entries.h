/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_ENTRIES_ENTRIES_H
#define LIBKGC_ENTRIES_ENTRIES_H

#include "libkgc/heap/heap.h"

/* dead.c, under the lock */
/* At KGC_STAGE_JUDGED, adds to @heap->dead. */
int lk_find_dead(struct kgc_heap *heap);
/* Comes before any call that could reuse their memory. It fails only inside such a finalizer. */
int lk_finalize_dead(struct kgc_heap *heap);

/* descriptors.c */
/* Under the lock, for each new finalizer. It may set lk_scarcity.pressing. */
void lk_descriptors_weigh(struct kgc_heap *heap);
/* After a full pause. */
void lk_descriptors_settle(struct kgc_heap *heap);

/* eventfd.c */
void lk_notify(struct kgc_heap *heap);
void lk_renew_eventfd(struct kgc_heap *heap);
void lk_close_eventfd(struct kgc_heap *heap);

/* events.c */
int lk_take_events(struct kgc_heap *heap);

/* finalizer.c */
/* What the collector did to a finalizer, before the registry knows. */
void lk_finalizer_event(struct kgc_heap *heap, struct lk_entry *entry,
			const struct kgc_event *event);
bool lk_finalizers_press(const struct kgc_heap *heap);
void lk_visit_ready(struct kgc_heap *heap);

/* handle.c */
void **lk_slot_new(struct kgc_heap *heap, enum lk_slot_use use, void *value);
void lk_slot_free(struct kgc_heap *heap, enum lk_slot_use use, void **slot);
void lk_visit_handles(struct kgc_heap *heap);
bool lk_slots_hold(const struct lk_slots *slots, uintptr_t address);
void lk_slots_free(struct lk_slots *slots);

/* link.c */
/* What the collector did to a link, before the registry knows. */
void lk_link_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);

/* owner.c */
/* What the collector did to a unit or a group, before the registry knows. */
void lk_owner_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);
void lk_run_unloads(struct kgc_heap *heap);

/* sample.c */
/* Records a new object and the caller's stack. Stops are not deferred. Returns @object. */
void *lk_sample(struct kgc_heap *heap, void *object, uint64_t size, uint64_t interval);
void lk_profile_free(struct kgc_heap *heap);

#endif
