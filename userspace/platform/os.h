/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The collector's platform in user space: mmap, userfaultfd and futexes. */
#ifndef PLATFORM_OS_H
#define PLATFORM_OS_H

#include "base/sys.h"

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
	bool dense; /* it is resident throughout, so a huge page would cost nothing */
	bool huge; /* a hint: it is one page, which arming a part of it or a write to that would split */
	uint8_t deferrals; /* harvests that have left it alone for that reason */
	uint64_t granted_at; /* the count of collections when a block of it was last handed out */
	uint64_t cooled_at; /* likewise when it was cooled, or 0 if it has been harvested since */
	unsigned int epoch; /* the tracker's, at the last harvest */
	uint64_t armed[KGC_CHUNK_PAGES / 64]; /* a hint: these pages may still be */
	/* Armed at a time when I/O may have held them, so pauses still take them for written. */
	unsigned long unproven[KGC_CHUNK_PAGES / 64];
};

struct lk_tracker {
	struct lk_file faults;
	struct lk_file pagemap;
	bool lost; /* for good */
	bool suspect; /* a call has failed since the last check */
	/* Changes whenever writes may have been missed, as at a registration. 0 until the first. */
	unsigned int epoch;
	unsigned int cold_epoch; /* that at the last search for stirred chunks */
	uint32_t to_collapse; /* the chunk to consider next */
	char notice[256];
};

#define LK_KNOWN_SLOTS 1024

struct lk_pins {
	const char *holder; /* what the last search found that could hold a pin, or NULL */
	bool excluded; /* this pause's search found none, and the marker has not been let go since */
	bool armed; /* pages were armed on the strength of that, and no search has been made since */
	unsigned int slots; /* in the table of descriptors */
	unsigned int nr_open; /* those that the last search found in use */
	unsigned long known[LK_KNOWN_SLOTS / 64]; /* and which, of the first */
	uint64_t common_inode; /* that of anonymous files, or 0 if it is not known */
	unsigned int common_minor;
	struct lk_file maps;
	bool no_query; /* the mappings cannot be searched */
	char notice[256];
};

struct kgc_os {
	struct lk_mutex lock; /* lets one thread at a time into the collector */
	struct kgc_gc *gc;
	uintptr_t base;
	uint64_t reserved;
	bool moving;
	struct kgc_status *status;
	struct lk_panel *panel;
	unsigned int wants; /* a futex that changes when a bit is set in kgc_status.wanted */
	unsigned int small_chunks; /* how many more are to do without a huge page */
	uint64_t huge_ns; /* what the last one cost */
	struct lk_arena arena;
	struct lk_gang gang;
	struct lk_tracker tracker;
	struct lk_pins pins;
};

/* arena.c */
/* After a fork that may have left a thread behind in it. */
void lk_arena_salvage(struct lk_arena *arena);
void lk_arena_destroy(struct lk_arena *arena);

/* gang.c */
void lk_gang_work(struct lk_gang *gang);
void lk_gang_dismiss(struct lk_gang *gang);

/* harvest.c */
/* Whether the scan works on the heap as it is registered now; if not, errno says why. */
bool lk_harvest_works(struct kgc_os *os);
void lk_harvest_disarm(struct kgc_os *os, const struct kgc_ioc_refill *refill);
void lk_harvest_tidy(struct kgc_os *os);

/* memory.c */
/* For a chunk that is mapped. */
struct lk_chunk *lk_chunk_at(const struct kgc_os *os, u32 index);
bool lk_chunk_collapse(const struct kgc_os *os, u32 index);

/* owner.c */
/* Before a safepoint takes back unused slots, which kgcctl may have seen counted as allocated. */
void lk_owner_note_allocation(struct kgc_os *os);
/* KGC_IOC_STOPPED. The caller has the heap's lock, as it had for the pause. */
void lk_owner_stopped(struct kgc_os *os, const struct kgc_ioc_stopped *stop);
/* KGC_IOC_FAILED, likewise under that lock. */
void lk_owner_failed(struct kgc_os *os);

/* pins.c */
/* For a new heap, and again in the child of a fork. */
void lk_pins_open(struct kgc_os *os);
void lk_pins_close(struct lk_pins *pins);
/* The first is called with the world stopped, and the second when it runs again. */
void lk_pins_before_pause(struct kgc_os *os);
void lk_pins_after_pause(struct kgc_os *os);

/* tracker.c */
/* Starts tracking, or starts again if the descriptors were lost. Each pause needs this first. */
void lk_tracker_check(struct kgc_os *os);
void lk_tracker_extend(struct kgc_os *os, uintptr_t start, size_t bytes);
void lk_tracker_close(struct lk_tracker *tracker);

#endif
