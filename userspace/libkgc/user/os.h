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
	unsigned int members;
	unsigned int sleepers;
	unsigned int departures; /* a futex that changes when a helper leaves a job */
	bool awaited;
	unsigned int dismissals;
	bool in_pause; /* another job is likely to follow at once */
};

/* It lies in the window, at the end of the stride of the chunk's map. */
struct lk_chunk {
	bool committed;
	unsigned int epoch; /* the tracker's, at the last harvest */
	uint64_t armed[KGC_CHUNK_PAGES / 64]; /* a hint: these pages may still be */
};

struct lk_tracker {
	struct lk_file faults;
	struct lk_file pagemap;
	bool lost; /* for good */
	bool suspect; /* a call has failed since the last check */
	/* Changes with each registration, which forgets the writes before it. 0 until the first. */
	unsigned int epoch;
	char notice[256];
};

struct lk_timer {
	bool enabled;
	bool armed; /* under kgc_os.lock */
	uint64_t trimmed_ns; /* likewise: when a pause last stood in for the thread */
	unsigned int cancelled;
	unsigned int nr_threads;
};

struct kgc_os {
	struct lk_backend backend;
	struct lk_mutex lock; /* lets one thread at a time into the collector */
	struct kgc_gc *gc;
	uintptr_t base;
	uint64_t reserved;
	struct kgc_status *status;
	unsigned int wants; /* a futex that changes when a bit is set in kgc_status.wanted */
	struct lk_arena arena;
	struct lk_gang gang;
	struct lk_tracker tracker;
	struct lk_timer timer;
};

/* arena.c */
/* After a fork that may have left a thread behind in it. */
void lk_arena_salvage(struct lk_arena *arena);
void lk_arena_destroy(struct lk_arena *arena);

/* memory.c */
/* For a chunk that is mapped. */
struct lk_chunk *lk_chunk_at(const struct kgc_os *os, u32 index);

/* gang.c */
void lk_gang_work(struct lk_gang *gang);
void lk_gang_dismiss(struct lk_gang *gang);

/* harvest.c */
/* Whether the scan works on the heap as it is registered now; if not, errno says why. */
bool lk_harvest_works(struct kgc_os *os);
void lk_harvest_disarm(struct kgc_os *os, const struct kgc_ioc_refill *refill);

/* tracker.c */
/* Starts tracking, or starts again if the descriptors were lost. Each pause needs this first. */
void lk_tracker_check(struct kgc_os *os);
void lk_tracker_extend(struct kgc_os *os, uintptr_t start, size_t bytes);
void lk_tracker_close(struct lk_tracker *tracker);

/* timer.c */
void lk_timer_arm(struct kgc_os *os, bool may_spawn);
void lk_timer_cancel(struct kgc_os *os);

#endif
