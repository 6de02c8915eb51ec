/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that the collector asks of its surroundings, besides the kernel's plain library: the module
 * implements it, and so does libkgc's user back end.
 */
#ifndef KGC_GC_PLATFORM_H
#define KGC_GC_PLATFORM_H

#include <kgc/ioctl.h>
#include <linux/types.h>

#include "gc/base/filter.h"

/* How often the platform has empty chunks released, and so how long they stay at least. */
#define KGC_TRIM_MS 2500

/* The platform's side of one heap. */
struct kgc_os;

/* Zeroed and charged to the heap's owner, or NULL. Any worker may call these. */
void *kgc_os_alloc(struct kgc_os *os, size_t size);
void kgc_os_free(void *memory);

/* The collector's own view of a chunk. Stores through @words need not set a dirty bit. */
struct kgc_memory {
	u64 *words;
	struct kgc_map *map;
};

/*
 * Backs chunk @index and its map with zeroes, and shows both to the owner. Only the thread that
 * called into the collector commits, and never with that heap's space lock held. @dense says that
 * the chunk is for small objects, and so will be written throughout.
 */
int kgc_os_commit(struct kgc_os *os, u32 index, bool dense, struct kgc_memory *memory);
/* Takes no mmap lock. Called from kgc_gc_trim() and kgc_gc_destroy() too. */
void kgc_os_release(struct kgc_os *os, u32 index);

/* What a fork lends of a chunk. Each is copied by itself, by the first side to write to it. */
enum kgc_part {
	KGC_PART_WORDS,
	KGC_PART_MAP,
	KGC_NR_PARTS,
};

/*
 * Gives @child chunk @index as it is now. With @busy, whatever is not lent already may be being
 * written, and is copied instead. Called with the space lock held.
 */
int kgc_os_lend(struct kgc_os *os, struct kgc_os *child, u32 index, bool busy,
		struct kgc_memory *memory);

/* The platform's own, for a loan that it wants to end. */
struct kgc_terms;

/*
 * Makes a part that may be lent the heap's alone, and says where the chunk now is. Memory that this
 * replaces stays as it was until the collector is next at rest. The collector names no @terms, and
 * then a failure other than -EINTR leaves the heap lost. Called with the space lock held.
 */
int kgc_os_own(struct kgc_os *os, u32 index, enum kgc_part part, const struct kgc_terms *terms,
	       struct kgc_memory *memory);

/*
 * For each page of the chunk in @wanted: sets its bit in @written if it was written since it was
 * last harvested, and tracks it afresh. More bits may be set, and must be for any other page whose
 * record this call clears. Workers harvest different chunks at once, and while mutators run.
 * -EAGAIN says that it would rather not watch this chunk yet, and any other error that writes can no
 * longer be tracked.
 */
int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written);
/* Whether what a harvest outside a pause reports is then left out of the next. */
bool kgc_os_harvest_is_final(void);
/*
 * Has a write anywhere in the chunk reported by kgc_os_find_stirred(), so that it need not be
 * harvested. Sets @written as a harvest does. Only worker 0 calls it, in a pause, and it may decline.
 */
bool kgc_os_cool(struct kgc_os *os, u32 index, unsigned long *written);
/*
 * Sets the bit in @active of each of the first @nr chunks that is in @cold and may have been written
 * since it was cooled. Outside a pause, the latest writes may be left for the next call.
 */
int kgc_os_find_stirred(struct kgc_os *os, const unsigned long *cold, unsigned long *active, u32 nr,
			bool paused);
/* Whether something outside the heap, such as I/O, holds one of these pages. */
bool kgc_os_pinned(struct kgc_os *os, u32 index, u32 first_page, u32 nr_pages);

/**
 * struct kgc_gang_job - work offered to the gang
 * @run: called at most once for each @id from 1 to @helpers, each on a thread of its own
 * @helpers: how many are wanted. Any number may turn up, even none.
 * @background: the job outlives the call that starts it, and reads no user memory
 */
struct kgc_gang_job {
	void (*run)(struct kgc_gang_job *job, unsigned int id);
	unsigned int helpers;
	bool background;
};

/*
 * One job at a time: start offers it and returns; finish withdraws the offer and waits for those
 * who took it. They order memory as an unlock and a lock would. kgc_gc_trim() may restart a
 * background job, from whatever context the platform calls it in.
 */
void kgc_os_gang_start(struct kgc_os *os, struct kgc_gang_job *job);
void kgc_os_gang_finish(struct kgc_os *os);
/* Whether nobody is there to take an offer. */
bool kgc_os_gang_is_empty(struct kgc_os *os);
/* One round of a wait for another worker. It gives up the CPU more readily as @round grows. */
void kgc_os_relax(unsigned int round);
/* Whether the calling thread has been killed. */
bool kgc_os_killed(void);

/* The owner's memory. These return 0 or -EFAULT; only the first is for helpers. */
int kgc_os_read_nofault(void *to, u64 from, size_t size);
int kgc_os_read(void *to, u64 from, size_t size);
int kgc_os_write(u64 to, const void *from, size_t size);
/* Whether the collector can read this word of a chunk, whatever protection the owner gave it. */
bool kgc_os_may_load(const u64 *word);

/* The owner's words at @from, if they can be read where they lie; or NULL. */
const u64 *kgc_os_in_place(u64 from);

/* The fastest of the filters that this CPU has. */
void kgc_os_filter(struct kgc_filter *filter);

/* A bit was set in kgc_status.wanted. Any worker may call this. */
void kgc_os_wanted(struct kgc_os *os);

/* One worker's part in one phase; @start_ns is when it first entered it, or 0. */
struct kgc_timing {
	u64 start_ns;
	u64 ns;
	u64 work;
};

/*
 * A pause has ended with @error. @timings[worker][phase] covers @nr_workers workers; those that
 * took no part are all zero.
 */
void kgc_os_pause_done(struct kgc_os *os, int error, const struct kgc_report *report,
		       const struct kgc_timing *const *timings, unsigned int nr_workers);

#endif
