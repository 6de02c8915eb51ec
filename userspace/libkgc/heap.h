/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The library's side of a heap. The world lock comes before any heap's lock. It is held for all of
 * a pause, so that two heaps never stop each other's pausing threads.
 */
#ifndef LIBKGC_HEAP_H
#define LIBKGC_HEAP_H

#include "backend.h"
#include "embed.h"
#include "error.h"
#include "pool.h"
#include "registry.h"
#include "sys.h"
#include "thread.h"

#include <errno.h>
#include <sys/param.h>

struct lk_kind {
	uint8_t scan;
	uint8_t ref_type;
	bool unzeroed;
	uint32_t fixed_words;
	kgc_trace_fn *trace;
	void *data;
};

/* Ranges for the collector. A failure is kept in @error, and fails the pause. */
struct kgc_visitor {
	struct lk_vec ranges;
	struct lk_vec words;
	int error;
};

/* Words that never move, carved from slabs. */
struct lk_slots {
	void **free;
	void **next;
	void **end;
	struct lk_vec slabs;
};

enum lk_slot_use {
	LK_HANDLES,
	LK_PINS,
	LK_WEAK_HANDLES,
	LK_NR_SLOT_USES
};

struct lk_ready {
	void *object;
	void *data;
	kgc_finalize_fn *fn;
};

struct lk_unloaded {
	kgc_unload_fn *fn;
	void *start;
	void *data;
};

struct lk_log {
	bool on;
	bool json;
	bool noticed; /* this process has logged the back end's notice */
	int stream; /* the standard descriptor that it goes to, or 0 */
	struct lk_file file;
	size_t length;
	char path[PATH_MAX];
	char line[8192];
};

#define LK_BATCH 512

/* The heap's lock protects whatever changes, unless a comment says otherwise. */
struct kgc_heap {
	uintptr_t base;
	uint64_t reserved;
	const struct kgc_status *status;
	struct lk_backend *backend;
	unsigned int flags;
	uint64_t root_tag;
	struct kgc_heap *next; /* in lk_heaps, under the world lock */

	struct lk_mutex lock;
	unsigned int lock_depth;
	const void *lock_owner;
	bool torn; /* it was cloned while another thread held the lock */

	struct lk_thread *threads;
	unsigned int nr_threads;
	struct lk_allocator common; /* for the threads that have no blocks of their own */
	struct lk_thread *polling_threads; /* under the world lock */
	uint64_t stopped_ns; /* likewise: when the first thread was asked to stop */
	sigset_t stopper_mask; /* likewise: what the thread that asked had masked until then */

	/* These may be read without the lock. */
	unsigned int nr_kinds;
	unsigned int disabled;
	uint64_t charged; /* bytes that count against kgc_status.budget */
	uint64_t taken; /* bytes handed to threads and not given back, ever */
	uint64_t taken_before; /* that figure at the last collection */
	uint64_t unused; /* the part of it that threads were last seen to hold */
	uint64_t allocated; /* the greatest that the difference has been */
	uint64_t new_finalizers; /* since the last collection */
	size_t nr_ready;

	bool pressed; /* those finalizers have called for a pause */

	struct lk_registry registries[KGC_NR_TABLES];
	struct lk_vec journal; /* of struct kgc_log_record */
	struct lk_vec freed; /* of addresses */
	struct lk_slots slots[LK_NR_SLOT_USES];
	struct lk_vec ready; /* of struct lk_ready; only the last @nr_ready have yet to run */
	struct lk_vec unloaded; /* of struct lk_unloaded */
	void *pending;
	struct lk_file eventfd;
	int eventfd_mark;
	unsigned int weak_set_kind;

	bool scan_segments;
	bool threads_visited;
	int threads_error;
	struct kgc_visitor visitor;
	struct kgc_visitor answers; /* apart, as roots may be read after a callback */
	const struct lk_hooks *hooks;
	kgc_roots_fn *roots_fn;
	void *roots_data;
	kgc_pause_fn *pause_fn;
	void *pause_data;

	/* The library's own threads; the counts are atomic. */
	bool may_spawn;
	bool own_donors;
	bool watched;
	unsigned int nr_donors;
	unsigned int nr_watchers;

	struct kgc_report report;
	struct lk_log log;
	uint64_t batch[LK_BATCH];
	struct kgc_event events[LK_BATCH];
	struct kgc_walk_record records[LK_BATCH];
	struct lk_kind kinds[KGC_MAX_KINDS];
	struct lk_pools pools;
};

extern struct kgc_heap *lk_heaps;

static inline int lk_call(struct kgc_heap *heap, unsigned long request, void *arg)
{
	if (heap->torn)
		return -EOWNERDEAD;
	return heap->backend->ops->call(heap->backend, request, arg);
}

/* Beyond its top, the heap's range may hold other memory. */
static inline bool lk_in_heap(const struct kgc_heap *heap, uintptr_t address)
{
	return address - heap->base < lk_load_acquire(&heap->status->top);
}

/* The map of the chunk that holds @address. */
static inline const struct kgc_map *lk_map_of(const struct kgc_heap *heap, uintptr_t address)
{
	return (const void *)heap->status +
	       KGC_MAP_OFFSET((address - heap->base) >> KGC_CHUNK_SHIFT);
}

static inline unsigned int lk_page_in_chunk(uintptr_t address)
{
	return (address >> KGC_PAGE_SHIFT) % KGC_CHUNK_PAGES;
}

/* lock.c */
extern __thread unsigned int lk_locks_held;
/* For callers that must not wait. */
bool lk_trylock(struct kgc_heap *heap);
/* Safepoint for each of the caller's heaps. */
void lk_lock_world(void);
void lk_unlock_world(void);
/* In a new process: frees the locks of threads that are gone. The second says if there was one. */
void lk_reset_world_lock(void);
bool lk_reset_lock(struct kgc_heap *heap);

/* range.c: the caller has the world lock. Takes the largest size that fits. */
int lk_range_choose(struct kgc_heap *heap, uint64_t most, uint64_t least);
bool lk_range_is_free(uintptr_t start, size_t size);

/* shortage.c: for the @error of a refill of @bytes. Sets the error, naming the limit. */
int lk_fail_to_allocate(const struct kgc_heap *heap, int error, uint64_t bytes, const char *action);

/* environment.c */
int lk_config_from_environment(struct kgc_config *config, uint64_t default_reserve);
int lk_options_from_environment(struct kgc_heap *heap);

/* lookup.c: these set the error, naming the argument by @what. */
int lk_find_object(const struct kgc_heap *heap, const void *address, const char *what,
		   struct kgc_object *object);
int lk_check_object_start(const struct kgc_heap *heap, const void *address, const char *what);

/* journal.c */
bool lk_journal_add(struct kgc_heap *heap, enum kgc_log_op op, uint64_t address);
/* Completes the log and points @at to it. The world is stopped. */
int lk_journal_seal(struct kgc_heap *heap, struct kgc_safepoint *at);
/* Drops what the collector took. Returns true, with the error set, if it refused a record. */
bool lk_journal_settle(struct kgc_heap *heap, const struct kgc_safepoint *at, int error);

/* events.c */
int lk_take_events(struct kgc_heap *heap);

/* visitor.c */
void lk_visitor_reset(struct kgc_visitor *visitor);
/* Points @at to what was visited. */
int lk_visitor_seal(struct kgc_visitor *visitor, struct kgc_safepoint *at);
/* Has the object's kind report its pointers to @heap->answers. */
void lk_trace(struct kgc_heap *heap, uint64_t address);

/**
 * struct lk_safepoint - something to do with the world stopped; only @fn is required
 * @heap: whose world
 * @needed: asked once it is this thread's turn, when another may have done the job
 * @begin: runs with the heap's lock held, and can refuse with an error
 * @fn: runs with the world stopped
 * @done: runs after the restart, with the lock still held
 * @stopped_ns: for @done, the time from the stop to the restart
 * @error: the result
 */
struct lk_safepoint {
	struct kgc_heap *heap;
	bool (*needed)(const struct kgc_heap *heap);
	int (*begin)(struct lk_safepoint *safepoint);
	int (*fn)(struct lk_safepoint *safepoint, struct kgc_safepoint *at);
	void (*done)(struct lk_safepoint *safepoint);
	uint64_t stopped_ns;
	int error;
};

/* safepoint.c */
int lk_at_safepoint(struct lk_safepoint *safepoint);

/* pause.c */
bool lk_may_pause(const struct kgc_heap *heap);
int lk_pause(struct kgc_heap *heap, enum kgc_pause_kind kind, unsigned int flags);
/* Returns 0 also if collection is disabled. */
int lk_pause_if_due(struct kgc_heap *heap);

/* walk.c */
void lk_relay_walk(struct kgc_heap *heap);

/* handle.c */
void **lk_slot_new(struct kgc_heap *heap, enum lk_slot_use use, void *value);
void lk_slot_free(struct kgc_heap *heap, enum lk_slot_use use, void **slot);
void lk_visit_handles(struct kgc_heap *heap);
void lk_slots_free(struct lk_slots *slots);

/* link.c, finalizer.c, owner.c: what the collector did to an entry, before the registry knows */
void lk_link_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);
void lk_finalizer_event(struct kgc_heap *heap, struct lk_entry *entry,
			const struct kgc_event *event);
void lk_owner_event(struct kgc_heap *heap, struct lk_entry *entry, const struct kgc_event *event);
bool lk_finalizers_press(const struct kgc_heap *heap);
void lk_visit_ready(struct kgc_heap *heap);
void lk_run_unloads(struct kgc_heap *heap);

/* eventfd.c */
void lk_notify(struct kgc_heap *heap);
void lk_renew_eventfd(struct kgc_heap *heap);
void lk_close_eventfd(struct kgc_heap *heap);

/* log.c */
void lk_log_pause(struct kgc_heap *heap, uint64_t stopped_ns);

/* helpers.c: the caller has the heap's lock, except for the last */
void lk_start_donors(struct kgc_heap *heap);
int lk_start_watcher(struct kgc_heap *heap);
void lk_end_helpers(struct kgc_heap *heap);
void lk_wait_for_helpers(struct kgc_heap *heap);

/* fork.c */
int lk_watch_for_forks(void);
/* The id of the process that the heaps belong to. */
extern pid_t lk_pid;
/* Points at a word that every new address space finds zeroed. */
extern const bool *lk_same_process;
void lk_adopt_heaps(void);

/* Comes before every lock, as fork handlers do not see _Fork() or a bare clone(). */
static inline void lk_check_process(void)
{
	if (__builtin_expect(!lk_load_acquire(lk_same_process), 0))
		lk_adopt_heaps();
}

#endif
