/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The collector's platform in user space: mmap, userfaultfd and futexes. */
#ifndef LIBKGC_USER_OS_H
#define LIBKGC_USER_OS_H

#include "../backend.h"
#include "../sys.h"

#include <gc/gc.h>

struct lk_arena {
	struct lk_mutex lock;
	struct lk_slab *slabs;
	char *next;
	char *end;
	struct lk_header *free[KGC_CLASS_MAX_SMALL + 1];
};

/* Everything here is atomic. */
struct lk_gang {
	uint64_t offer;
	struct kgc_gang_job *job;
	unsigned int bell; /* a futex that changes with each offer and dismissal */
	unsigned int sleepers;
	unsigned int departures; /* a futex that changes when a helper leaves a job */
	bool awaited;
	unsigned int dismissals;
	bool in_pause; /* another job is likely to follow at once */
};

struct lk_tracked_chunk {
	unsigned int epoch;
	uint64_t armed[KGC_CHUNK_PAGES / 64]; /* a hint: these pages may still be */
};

struct lk_tracker {
	struct lk_file faults;
	struct lk_file pagemap;
	bool unsupported;
	/* Changes with each registration, which forgets the writes before it. 0 until the first. */
	unsigned int epoch;
	struct lk_tracked_chunk *chunks;
};

struct lk_timer {
	bool enabled;
	bool armed; /* under kgc_os.lock */
	unsigned int cancelled;
	unsigned int nr_threads;
};

struct kgc_os {
	struct lk_backend backend;
	struct lk_mutex lock; /* lets one thread at a time into the collector */
	struct kgc_gc *gc;
	uintptr_t base;
	uint64_t reserved;
	uint64_t accessible;
	struct kgc_status *status;
	unsigned int wants; /* a futex that changes when a bit is set in kgc_status.wanted */
	struct lk_arena arena;
	struct lk_gang gang;
	struct lk_tracker tracker;
	struct lk_timer timer;
};

/* arena.c */
void lk_arena_destroy(struct lk_arena *arena);

/* memory.c */
int lk_memory_init(struct kgc_os *os);

/* gang.c */
void lk_gang_work(struct lk_gang *gang);
void lk_gang_dismiss(struct lk_gang *gang);

/* tracker.c */
/* Before each pause: starts tracking, or starts again if the descriptors were lost. */
void lk_tracker_check(struct kgc_os *os);
void lk_tracker_disarm(struct kgc_os *os, const struct kgc_ioc_refill *refill);
void lk_tracker_close(struct lk_tracker *tracker);

/* timer.c */
void lk_timer_arm(struct kgc_os *os);
void lk_timer_cancel(struct kgc_os *os);

#endif
