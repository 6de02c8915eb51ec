/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The collector's entry points. The platform lets one thread at a time into a collector, except
 * where a function says otherwise. Arguments are the platform's own copies, with their size
 * checked and their out_* fields to be copied back whatever the result.
 */
#ifndef KGC_GC_GC_H
#define KGC_GC_GC_H

#include "gc/heap/tags.h"
#include "gc/inspect/census.h"

struct kgc_gc;

/**
 * struct kgc_gc_params - what a collector is made with
 * @os: the platform's side of the heap
 * @status: zeroed memory that the owner can read, which outlives the collector
 * @base: as in struct kgc_ioc_create, and valid
 * @reserved: likewise
 * @flags: likewise
 * @root_tags: see kgc_gc_root_tags()
 * @workers: the first value of KGC_OPT_WORKERS
 */
struct kgc_gc_params {
	struct kgc_os *os;
	struct kgc_status *status;
	u64 base;
	u64 reserved;
	u32 flags;
	struct kgc_tags root_tags;
	u32 workers;
};

struct kgc_tags kgc_gc_root_tags(const struct kgc_ioc_create *arg);
/* Returns an ERR_PTR() on failure. Commits nothing. */
struct kgc_gc *kgc_gc_create(const struct kgc_gc_params *params);
/* Ends whatever is under way and releases every chunk. */
void kgc_gc_destroy(struct kgc_gc *gc);

int kgc_gc_add_kind(struct kgc_gc *gc, struct kgc_ioc_kind *arg);
int kgc_gc_refill(struct kgc_gc *gc, struct kgc_ioc_refill *arg);
int kgc_gc_pause(struct kgc_gc *gc, struct kgc_ioc_pause *arg);
int kgc_gc_resume(struct kgc_gc *gc, struct kgc_ioc_pause *arg);
int kgc_gc_abort(struct kgc_gc *gc, struct kgc_ioc_plain *arg);
int kgc_gc_events(struct kgc_gc *gc, struct kgc_ioc_events *arg);
int kgc_gc_sweep(struct kgc_gc *gc, struct kgc_ioc_sweep *arg);
int kgc_gc_extend(struct kgc_gc *gc, struct kgc_ioc_extend *arg);
int kgc_gc_walk(struct kgc_gc *gc, struct kgc_ioc_walk *arg);
int kgc_gc_walk_more(struct kgc_gc *gc, struct kgc_ioc_walk *arg);

/*
 * Releases the chunks that have lain empty since the last call. Call it every KGC_TRIM_MS after a
 * pause, until it returns false.
 */
bool kgc_gc_trim(struct kgc_gc *gc);

/* Returns what kgc_gc_set() would. */
int kgc_option_check(const struct kgc_ioc_set *arg);

/* Any thread may call these five and kgc_gc_census() at any time. They wait for no pause. */
int kgc_gc_set(struct kgc_gc *gc, struct kgc_ioc_set *arg);
int kgc_gc_memory(struct kgc_gc *gc, struct kgc_ioc_memory *arg);
/* @arg must have passed kgc_option_check(). */
void kgc_gc_set_nowait(struct kgc_gc *gc, const struct kgc_ioc_set *arg);
void kgc_gc_want(struct kgc_gc *gc, u64 bits);
/* Returns those of @bits that were still set. */
u64 kgc_gc_unwant(struct kgc_gc *gc, u64 bits);

/*
 * For a fork that does not copy the heap by itself: makes a collector on @os that borrows every chunk
 * and has a copy of every kind and entry, or returns an ERR_PTR(). It may be called at any time, and
 * waits only for a lock that is never held across a user access or the mmap lock. One made during a
 * pause or a walk has its objects, but refuses to go on with -EOWNERDEAD.
 */
struct kgc_gc *kgc_gc_clone(struct kgc_gc *parent, struct kgc_os *os, struct kgc_status *status);
/* Leads to kgc_os_own(). Any thread may call it at any time, but a map may be copied only at rest. */
int kgc_gc_own(struct kgc_gc *gc, u32 index, enum kgc_part part, const struct kgc_terms *terms);
/* Runs @fn while no worker reads a chunk. A heap that is lost then releases them all. */
void kgc_gc_rest(struct kgc_gc *gc, void (*fn)(struct kgc_os *os));

/* For a fork that does: prepare before it, and one of the others on each side after it. */
void kgc_gc_fork_prepare(struct kgc_gc *gc);
void kgc_gc_fork_parent(struct kgc_gc *gc);
void kgc_gc_fork_child(struct kgc_gc *gc);
/* In the child of one that was not prepared, and met no call under way but kgc_gc_trim(). */
void kgc_gc_fork_unprepared(struct kgc_gc *gc);

#endif
