/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Roots: ranges of the owner's memory. */
#ifndef KGC_GC_ROOTS_H
#define KGC_GC_ROOTS_H

#include "gc/work/collector.h"

/* Ranges of whole words, claimed in pieces. */
struct kgc_root_queue {
	KGC_VEC(struct kgc_range) ranges;
	spinlock_t lock; /* for the rest */
	size_t next;
	u64 consumed; /* bytes of ranges[next] */
	u32 unfinished; /* claims */
};

struct kgc_roots {
	struct kgc_root_queue threads;
	struct kgc_root_queue others; /* those of the call, then the registered ones */
	struct kgc_root_queue answers; /* what user space found in callback objects */
	struct kgc_root_queue weak; /* no roots: see KGC_RANGE_WEAK */
	size_t first_registered;
};

/*
 * A root that cannot be updated once its object has moved is left dangling. It was usable a moment
 * ago, so unless the owner has unmapped it the fault only lacked memory, and is tried again.
 */
#define KGC_LATE_TRIES 3

/* @words still have their tags. */
typedef void kgc_root_fn(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words);

int kgc_roots_init(struct kgc_gc *gc);
int kgc_range_check(const struct kgc_range *range);
int kgc_roots_gather(struct kgc_gc *gc, const struct kgc_safepoint *at);
int kgc_roots_gather_answers(struct kgc_gc *gc, const struct kgc_safepoint *at);
void kgc_roots_destroy(struct kgc_gc *gc);
/* For worker 0 alone: reads the ambiguous ranges, or with KGC_RANGE_PRECISE the precise ones. */
void kgc_roots_read(struct kgc_gc *gc, u32 precise, kgc_root_fn *fn);
/* Likewise, all the ranges of @queue that matter to this pause. */
void kgc_roots_read_queue(struct kgc_gc *gc, const struct kgc_root_queue *queue, kgc_root_fn *fn);
void kgc_roots_scan(struct kgc_worker *worker, struct kgc_root_queue *queue);
void kgc_roots_pay_debts(struct kgc_worker *worker);
bool kgc_roots_owed(struct kgc_gc *gc);
void kgc_roots_abandon(struct kgc_gc *gc);
void kgc_roots_await_threads(struct kgc_worker *worker);

#endif
