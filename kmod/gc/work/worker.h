/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Workers. Worker 0 is the thread that asked for the pause. */
#ifndef KGC_GC_WORKER_H
#define KGC_GC_WORKER_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/spinlock.h>

#include "gc/base/vec.h"
#include "gc/work/task.h"

struct kgc_gc;

#define KGC_SHARED_TASKS 64

/*
 * A deque in two parts. The owner pushes and pops at the top with no atomic operation, and when
 * another worker is hungry it moves tasks from the bottom to where they can be stolen.
 */
struct kgc_deque {
	struct kgc_task *top;
	struct kgc_task *bottom;
	struct kgc_task *end;
	struct kgc_task *tasks;

	spinlock_t lock ____cacheline_aligned; /* for the next two */
	u32 nr_shared;
	struct kgc_task shared[KGC_SHARED_TASKS];
};

/* Whose marks a worker is setting. */
enum kgc_marking {
	KGC_MARK_YOUNG,
	KGC_MARK_YOUNG_SHADE, /* and hand the old objects met to the marker */
	KGC_MARK_ALL,
	KGC_MARK_OLD, /* the concurrent marker */
	KGC_MARK_NONE, /* the refiner */
};

/* A word that hits a small block. */
struct kgc_target {
	u8 *state;
	u64 offset;
	u64 desc;
	u64 slot; /* its index, above 32 bits that say how far into it */
};

/* A conservative object of a few words, which is about to be scanned. */
struct kgc_short {
	const u64 *words;
	const u64 *end;
	u64 offset;
};

#define KGC_TARGETS 64
#define KGC_SHORT_WORDS 16
#define KGC_FETCHED 32
#define KGC_SIFTED_DEPTH (3 * KGC_PAGE_WORDS)
#define KGC_SIFTED_ROOM (KGC_SIFTED_DEPTH + 4 * KGC_PAGE_WORDS + 64)
#define KGC_ROOT_CLAIMS 32

/* Pieces of root ranges that a worker has claimed and not yet read. */
struct kgc_root_claim {
	struct kgc_root_queue *queue;
	u32 next;
	u32 count;
	bool owed; /* the read would have faulted, so worker 0 has to do the rest */
	struct kgc_range pieces[KGC_ROOT_CLAIMS];
};

/* Slots set aside for one worker's copies. */
struct kgc_buffer {
	u32 key;
	u32 size;
	u32 left;
	u64 offset;
	u8 *state;
};

#define KGC_BUFFERS 32

/* A worker's share of the figures in struct kgc_report. */
struct kgc_tally {
	u64 written_cards;
	u64 overflows;
	u64 copied_bytes;
	u64 wasted_bytes;
	u64 failed_copies;
	u64 links_cleared;
	u64 table_slots_cleared;
	u64 finalizers_ready;
	u64 cleared[KGC_NR_REF_TYPES];
};

#define KGC_NO_PHASE KGC_NR_PHASES

/* What a worker needs to mark objects, and to deal with the references that it finds. */
struct kgc_tracer {
	enum kgc_marking marking;
	int grey_seen;
	struct kgc_bag found[KGC_NR_REF_TYPES];
	struct kgc_bag preserved;
	struct kgc_bag callbacks;
	u64 first_enqueued; /* an address */
	u64 last_enqueued; /* an offset */
	struct kgc_root_claim claim;
	const u64 *next_card; /* the words of the one after that being scanned, or NULL */
	u64 sifted[KGC_SIFTED_ROOM];
	struct kgc_short shorts[KGC_TARGETS + KGC_FETCHED];
	struct kgc_target targets[KGC_TARGETS];
};

/* What it needs to evacuate them. */
struct kgc_copier {
	u64 random;
	struct kgc_buffer buffers[KGC_BUFFERS];
};

struct kgc_worker {
	struct kgc_deque deque;
	struct kgc_gc *gc ____cacheline_aligned;
	u32 id;
	int credit;
	u32 phase;
	u64 phase_start;
	struct kgc_tracer tracer;
	struct kgc_copier copier;

	struct kgc_bag share;
	struct kgc_tally tally;
	struct kgc_timing timings[KGC_NR_PHASES + 1];
	u64 scratch[KGC_PAGE_WORDS];
};

static inline bool kgc_worker_marks_young(const struct kgc_worker *worker)
{
	return worker->tracer.marking == KGC_MARK_YOUNG ||
	       worker->tracer.marking == KGC_MARK_YOUNG_SHADE;
}

/* Whether it does the work of the time between pauses, if only to assist the marker. */
static inline bool kgc_worker_is_concurrent(const struct kgc_worker *worker)
{
	return worker->tracer.marking >= KGC_MARK_OLD;
}

static inline enum kgc_set kgc_worker_grey_set(const struct kgc_worker *worker)
{
	return kgc_worker_marks_young(worker) ? KGC_SET_YOUNG_GREY : KGC_SET_GREY;
}

int kgc_workers_prepare(struct kgc_gc *gc, u32 wanted);
void kgc_workers_reset(struct kgc_gc *gc);
void kgc_workers_tally(const struct kgc_gc *gc, struct kgc_tally *sum);
void kgc_workers_destroy(struct kgc_gc *gc);
/* Charges the worker's time to @phase from now on; returns the phase that it was in. */
u32 kgc_worker_enter(struct kgc_worker *worker, u32 phase);
bool kgc_worker_poll(struct kgc_worker *worker);

/* Effort is roughly objects touched. This much takes some microseconds. */
#define KGC_POLL_EFFORT 512

/*
 * Every loop that can run long calls this. It reschedules, calls the gang in and feeds hungry
 * workers as needed, and returns false if the job has to stop.
 */
static inline bool kgc_worker_spend(struct kgc_worker *worker, int effort)
{
	worker->credit -= effort;
	return worker->credit > 0 || kgc_worker_poll(worker);
}

static inline void kgc_worker_count(struct kgc_worker *worker, u64 work)
{
	worker->timings[worker->phase].work += work;
}

#endif
