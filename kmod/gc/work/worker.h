/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Workers, and the jobs that they share. Worker 0 is the thread that asked for the pause. */
#ifndef KGC_GC_WORKER_H
#define KGC_GC_WORKER_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/spinlock.h>

#include "gc/heap/space.h"
#include "gc/base/vec.h"

/* Words @from to @to of an object that wait to be scanned. */
struct kgc_task {
	u64 object; /* its offset, with its kind above KGC_TASK_KIND_SHIFT */
	u32 from;
	u32 to;
};

#define KGC_TASK_KIND_SHIFT 48
#define KGC_TASK_OFFSET(task) ((task).object & (BIT_ULL(KGC_TASK_KIND_SHIFT) - 1))
#define KGC_TASK_KIND(task) ((task).object >> KGC_TASK_KIND_SHIFT)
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
};

/* A word that hits a small block: @within bytes into it, in slot @index. */
struct kgc_target {
	u8 *state;
	u64 offset;
	u64 desc;
	u32 within;
	u32 index;
};

#define KGC_TARGETS 64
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

struct kgc_worker {
	struct kgc_deque deque;
	struct kgc_gc *gc ____cacheline_aligned;
	u32 id;
	int credit;
	enum kgc_marking marking;
	int grey_seen;
	u32 phase;
	u64 phase_start;
	u64 random;

	struct kgc_bag found[KGC_NR_REF_TYPES];
	struct kgc_bag preserved;
	struct kgc_bag callbacks;
	struct kgc_bag share;
	u64 first_enqueued; /* an address */
	u64 last_enqueued; /* an offset */

	struct kgc_tally tally;
	struct kgc_timing timings[KGC_NR_PHASES + 1];
	struct kgc_root_claim claim;
	struct kgc_buffer buffers[KGC_BUFFERS];
	u64 scratch[KGC_PAGE_WORDS];
	u64 sifted[2 * KGC_PAGE_WORDS];
	struct kgc_target targets[KGC_TARGETS];
};

static inline bool kgc_worker_marks_young(const struct kgc_worker *worker)
{
	return worker->marking == KGC_MARK_YOUNG || worker->marking == KGC_MARK_YOUNG_SHADE;
}

static inline enum kgc_set kgc_worker_grey_set(const struct kgc_worker *worker)
{
	return kgc_worker_marks_young(worker) ? KGC_SET_YOUNG_GREY : KGC_SET_GREY;
}

struct kgc_entry_ref;

typedef void kgc_work_fn(struct kgc_worker *worker);
typedef void kgc_entry_fn(struct kgc_worker *worker, const struct kgc_entry_ref *at);

/* A job may hand out several sequences of numbers at once. */
enum kgc_counter {
	KGC_COUNTER_MAIN,
	KGC_COUNTER_LINKS,
	KGC_COUNTER_FINALIZERS,
	KGC_COUNTER_OWNERS,
	KGC_COUNTER_WEAK_OWNERS,
	KGC_NR_COUNTERS,
};

/**
 * struct kgc_job - the one piece of work that the gang is on
 * @gang: as offered
 * @work: what each worker runs
 * @seed: for tracing, what it runs first
 * @visit: for work on a table, what it does with an entry
 * @phase: which the time goes to
 * @polls: how long worker 0 has been at it alone
 * @open: helpers may be called in
 * @offered: and have been
 * @stop: an error that ends the pause, or -EAGAIN to park the marker
 * @deadline_ns: if not 0, when the marker parks itself
 * @counters: by enum kgc_counter
 * @active: tracing workers that have work; once this is 0 it stays 0
 * @hungry: those that have none
 * @grey: changes whenever a card turns grey
 */
struct kgc_job {
	struct kgc_gang_job gang;
	kgc_work_fn *work;
	kgc_work_fn *seed;
	kgc_entry_fn *visit;
	enum kgc_phase phase;
	u32 polls;
	bool open;
	bool offered;
	int stop;
	u64 deadline_ns;
	atomic_t counters[KGC_NR_COUNTERS] ____cacheline_aligned;
	atomic_t active ____cacheline_aligned;
	atomic_t hungry;
	atomic_t grey;
};

/* worker.c */
int kgc_workers_prepare(struct kgc_gc *gc, u32 wanted);
void kgc_workers_reset(struct kgc_gc *gc);
void kgc_workers_merge(struct kgc_gc *gc, struct kgc_report *report);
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

/* job.c */
void kgc_job_run(struct kgc_gc *gc, enum kgc_phase phase, kgc_work_fn *work);
void kgc_job_recruit(struct kgc_gc *gc);
void kgc_job_fail(struct kgc_gc *gc, int error);
bool kgc_job_claim(struct kgc_gc *gc, enum kgc_counter counter, size_t limit, u32 *claimed);
struct kgc_chunk *kgc_job_claim_chunk(struct kgc_gc *gc);

typedef void kgc_word_fn(struct kgc_worker *worker, u64 *word);

void kgc_job_deal(struct kgc_gc *gc, struct kgc_bag *bag);
void kgc_job_work_shares(struct kgc_worker *worker, kgc_word_fn *fn);
void kgc_job_gather(struct kgc_gc *gc, struct kgc_bag *bag);

/* deque.c */
void kgc_deque_overflow(struct kgc_worker *worker, struct kgc_task task);
void kgc_deque_share(struct kgc_worker *worker);
void kgc_deque_spill(struct kgc_worker *worker);
bool kgc_deque_find_work(struct kgc_worker *worker);
void kgc_task_shade(struct kgc_gc *gc, struct kgc_task task);

static inline void kgc_deque_push(struct kgc_worker *worker, struct kgc_task task)
{
	if (unlikely(worker->deque.top == worker->deque.end))
		kgc_deque_overflow(worker, task);
	else
		*worker->deque.top++ = task;
}

#endif
