/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Roots: ranges of the owner's memory, and the code units and metadata groups that own some. */
#ifndef KGC_GC_ROOTS_H
#define KGC_GC_ROOTS_H

#include "gc/work/worker.h"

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
	size_t first_registered;
	u64 bytes;
};

/* A pointer of a unit or group, read when the pause began. A group's holder has no @address. */
struct kgc_owned_slot {
	u64 address;
	u64 word;
};

struct kgc_owner {
	u64 start;
	u64 end;
	u64 holder;
	u32 id;
	u32 first_slot;
	u32 nr_slots;
	bool unit;
	bool read_only;
	bool overlaps; /* another unit */
	bool held; /* its holder has been reached */
	bool dead;
	atomic_t claimed;
};

struct kgc_owners {
	KGC_VEC(struct kgc_owner) all; /* with unloading on, the units come first, by address */
	KGC_VEC(struct kgc_owned_slot) slots;
	size_t nr_units;
	u64 code_start;
	u64 code_size; /* 0 unless it matters which units are running */
};

/*
 * A root that cannot be updated once its object has moved is left dangling. It was usable a moment
 * ago, so unless the owner has unmapped it the fault only lacked memory, and is tried again.
 */
#define KGC_LATE_TRIES 3

typedef void kgc_root_fn(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words);

/* roots.c */
int kgc_roots_init(struct kgc_gc *gc);
int kgc_range_check(const struct kgc_range *range);
int kgc_roots_gather(struct kgc_gc *gc, const struct kgc_safepoint *at);
int kgc_roots_gather_answers(struct kgc_gc *gc, const struct kgc_safepoint *at);
void kgc_roots_destroy(struct kgc_gc *gc);
/* For worker 0 alone: reads the ambiguous ranges, or with KGC_RANGE_PRECISE the precise ones. */
void kgc_roots_read(struct kgc_gc *gc, u32 precise, kgc_root_fn *fn);
void kgc_roots_scan(struct kgc_worker *worker, struct kgc_root_queue *queue);
void kgc_roots_pay_debts(struct kgc_worker *worker);
bool kgc_roots_owed(struct kgc_gc *gc);
void kgc_roots_await_threads(struct kgc_worker *worker);

/* owners.c */
int kgc_owners_gather(struct kgc_gc *gc, bool unloading);
void kgc_owners_scan_running(struct kgc_worker *worker, u64 word);
void kgc_owners_scan_strong(struct kgc_worker *worker);
void kgc_owners_scan_weak(struct kgc_worker *worker);
bool kgc_owners_settle(struct kgc_gc *gc);
void kgc_owners_unload(struct kgc_gc *gc);
void kgc_owners_destroy(struct kgc_gc *gc);

#endif
