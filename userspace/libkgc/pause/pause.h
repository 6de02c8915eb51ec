/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_PAUSE_H
#define LIBKGC_PAUSE_PAUSE_H

#include "libkgc/heap/heap.h"

/* callbacks.c */
/* Traces the batch that @arg returned, and makes it the argument of the KGC_IOC_RESUME. */
int lk_answer_batch(struct kgc_heap *heap, struct kgc_ioc_pause *arg);

/* helpers.c */
/* The caller has the heap's lock, except for the last. */
void lk_start_donors(struct kgc_heap *heap);
int lk_start_watcher(struct kgc_heap *heap);
void lk_end_helpers(struct kgc_heap *heap);
void lk_wait_for_helpers(struct kgc_heap *heap);

/* labels.c */
/* Says whose the roots are among the first @count of the heap's records. The world is stopped. */
void lk_label_roots(struct kgc_heap *heap, unsigned int count);

/* log.c */
void lk_log_pause(struct kgc_heap *heap, uint64_t stopped_ns);

/* pause.c */
bool lk_may_pause(const struct kgc_heap *heap);
int lk_pause(struct kgc_heap *heap, enum kgc_pause_kind kind, unsigned int flags);
/* Returns 0 also if collection is disabled. */
int lk_pause_if_due(struct kgc_heap *heap);

/* tour.c */
/* Does what is due of a walk for kgcctl. The caller has no lock. */
void lk_serve_tours(struct kgc_heap *heap);

/* verdict.c */
/* Sets the error from the failure in the heap's report, and returns -EUCLEAN. */
int lk_explain_verdict(const struct kgc_heap *heap);
/* If @address is near the heap's poison, sets the error to say what an access there means. */
bool lk_explain_fault(const struct kgc_heap *heap, uintptr_t address);

#endif
