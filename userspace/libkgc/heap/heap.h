/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The library's side of a heap. */
#ifndef LIBKGC_HEAP_HEAP_H
#define LIBKGC_HEAP_HEAP_H

#include "base/container.h"
#include "base/error.h"
#include "base/logfile.h"
#include "base/panel.h"
#include "base/profile.h"
#include "base/vec.h"
#include "libkgc/backend/backend.h"
#include "libkgc/heap/hashes.h"
#include "libkgc/heap/notes.h"
#include "libkgc/heap/pool.h"
#include "libkgc/heap/registry.h"
#include "libkgc/heap/run.h"
#include "libkgc/threads/thread.h"

#include <errno.h>
#include <sys/param.h>

struct lk_kind {
	uint8_t scan;
	uint8_t ref_type;
	bool unzeroed;
	bool uncollectable;
	uint32_t fixed_words;
	kgc_trace_fn *trace;
	void *data;
	kgc_object_fn *finalize;
	void *finalize_data;
	const char *name; /* NULL until it is given one; any bytes */
};

/* Ranges for the collector. A failure is kept in @error, and fails the pause. */
struct kgc_visitor {
	struct lk_vec ranges;
	struct lk_vec words;
	size_t recalled; /* of those */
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
	bool relied; /* and kgc_status.reliance */
	bool starved; /* as it last saw that */
	int stream; /* the standard descriptor that it goes to, or 0 */
	bool diverted; /* the file did not take the last record */
	struct lk_logfile file;
	size_t length;
	char line[8192];
};

/* A walk for kgcctl. It changes under the heap's lock. */
struct lk_tour {
	struct lk_file pipe; /* the end to write to */
	bool in_place;
	bool ready; /* the pipe has had a reader */
	pid_t child;
	uint64_t expiry_ns; /* of a pipe that has had none */
	uint64_t look_ns;
};

/* See entries/descriptors.c. What is spent is bytes allocated, with an allowance for finalizers. */
struct lk_scarcity {
	uint64_t finalizers; /* added, ever */
	int64_t spent_at_probe;
	int64_t spent_at_pause;
	unsigned int least_open; /* samples, since that pause */
	bool pressing; /* may be read without the lock */
};

enum lk_evidence {
	LK_EVIDENCE_NONE,
	LK_EVIDENCE_COMING,
	LK_EVIDENCE_LEFT,
};

/* See heap/limits.c. */
struct lk_limits {
	uint64_t due_ns; /* for the next look; this and the next may be read without the lock */
	uint64_t due_bytes; /* committed */
	bool starved; /* kgc_status.starved at the last collection; likewise */
	uint64_t looked_ns;
	uint64_t committed; /* then */
	uint64_t peak_resident; /* likewise */
	uint64_t others; /* the most that was charged beside the heap of late */
	uint64_t workers; /* as the library last chose them; 0 once somebody else has */
	struct lk_container container;
};

#define LK_BATCH 512

/* The heap's lock protects whatever changes, unless a comment says otherwise. */
struct kgc_heap {
	struct lk_world world;
	uintptr_t base;
	uint64_t reserved;
	const struct kgc_status *status;
	struct lk_backend *backend;
	unsigned int flags;
	uint64_t root_tag;
	struct kgc_heap *next; /* in lk_heaps, under the world lock */

	bool torn; /* it was cloned while another thread was changing it, so it only grows */
	bool told_torn;
	uint64_t refilled_to; /* kgc_status.allocated_bytes after a refill; 0 after a stop */
	bool has_loss_signal;
	bool zeroes_all;
	enum kgc_reliance reliance;

	struct lk_allocator common; /* for the threads that have no blocks of their own */

	/* These may be read without the lock. */
	unsigned int nr_kinds;
	unsigned int disabled;
	uint64_t charged; /* bytes that count against kgc_status.budget */
	uint64_t taken; /* bytes handed to threads and not given back, ever */
	uint64_t taken_before; /* that figure at the last collection */
	uint64_t unused; /* the part of it that threads were last seen to hold */
	uint64_t allocated; /* the greatest that the difference has been */
	uint64_t new_finalizers; /* since the last collection */
	uint64_t collected_ns; /* when the last collection ended */
	size_t nr_ready;
	uint64_t growing; /* first page and old length of an object that is not yet all zeroed */

	bool pressed; /* those finalizers have called for a pause */
	struct lk_scarcity scarcity;

	struct lk_registry registries[KGC_NR_TABLES];
	struct lk_hashes hashes;
	struct lk_vec journal; /* of struct kgc_log_record */
	struct lk_vec freed; /* of addresses */
	struct lk_slots slots[LK_NR_SLOT_USES];
	struct lk_vec ready; /* of struct lk_ready; only the last @nr_ready have yet to run */
	struct lk_vec unloaded; /* of struct lk_unloaded */
	void *pending;
	struct lk_file eventfd;
	int eventfd_mark;
	unsigned int weak_set_kind;
	unsigned int mixed_kind; /* see relabel.c */

	/* See entries/dead.c. */
	struct lk_vec dead;
	bool finalizes_kinds;
	bool finalizing;
	bool trim_owed;

	bool stopped; /* the collector is in a pause or a walk, or about to be */
	unsigned int marked_states; /* while it shows its marks */
	bool scan_segments;
	bool threads_visited;
	int threads_error;
	struct kgc_visitor visitor;
	struct kgc_visitor answers; /* apart, as roots may be read after a callback */
	struct lk_embedding embedding;
	struct kgc_hooks hooks;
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

	bool executable;
	uint64_t executable_bytes; /* those that are so far */

	struct lk_panel *panel;
	bool traceable;
	struct lk_profile *profile; /* NULL until the first sample */
	struct lk_tour tour;
	uint64_t fork_ns; /* when the fork under way began */
	uint64_t remembered_ns; /* the start of the last pause in the panel's past */
	bool exits_on_oom;
	unsigned int evidence; /* an enum lk_evidence; atomic */

	struct kgc_report report;
	struct lk_limits limits;
	struct lk_log log;
	__u64 batch[LK_BATCH];
	struct kgc_event events[LK_BATCH];
	struct kgc_walk_record records[LK_BATCH];
	struct lk_kind kinds[KGC_MAX_KINDS];
	struct lk_shelves notes;
	struct lk_pools pools;
};

_Static_assert(!offsetof(struct kgc_heap, world), "lk_world_of() relies on it");

static inline int lk_call(struct kgc_heap *heap, unsigned long request, void *arg)
{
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

static inline unsigned int lk_granule_in_chunk(uintptr_t address)
{
	return address % KGC_CHUNK_SIZE / KGC_GRANULE;
}

static inline struct lk_notes *lk_notes_of(const struct kgc_heap *heap, uintptr_t address)
{
	return lk_notes_at(&heap->notes, address - heap->base);
}

/* Of a block. */
static inline unsigned int lk_slots_in(unsigned int size_class)
{
	unsigned int bytes = KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE;

	return size_class == KGC_CLASS_LARGE ? 1 : bytes / KGC_CLASS_SIZE(size_class);
}

/* executable.c */
/* Under the lock, after a call that may have mapped more of the heap. */
void lk_extend_executable(struct kgc_heap *heap);

/* free.c, under the lock */
/* An object of kgc_free_now(), as the program left it, or NULL. */
void *lk_take_spare(struct kgc_heap *heap, struct lk_pool *pool);
/* Adds the rest of those to @heap->freed. */
bool lk_spares_retire(struct kgc_heap *heap);
/* The collector has heard of the first @count there. */
void lk_frees_taken(struct kgc_heap *heap, size_t count);

/* journal.c */
bool lk_journal_add(struct kgc_heap *heap, enum kgc_log_op op, uint64_t address);
/* Completes the log and points @at to it. The world is stopped. */
int lk_journal_seal(struct kgc_heap *heap, struct kgc_safepoint *at);
/* Drops what the collector took. Returns true, with the error set, if it refused a record. */
bool lk_journal_settle(struct kgc_heap *heap, const struct kgc_safepoint *at, int error);

/* kind.c */
/* What is wrong with a range of tags, for a heap whose place is chosen; or NULL. */
const char *lk_fault_in_tags(const struct kgc_heap *heap, uint64_t tag_mask, uint64_t tag,
			     uint64_t last_tag, uint64_t address_mask);

/* limits.c */
/* The second takes the heap's lock if a look is due; the others need the heap to themselves. */
void lk_limits_start(struct kgc_heap *heap);
void lk_limits_follow(struct kgc_heap *heap, uint64_t now_ns);
void lk_limits_forked(struct kgc_heap *heap, bool own_table);

/* lookup.c */
struct lk_slot {
	uintptr_t block;
	unsigned int index; /* in its chunk's states */
	unsigned int size_class;
};

bool lk_lookup(const struct kgc_heap *heap, const void *address, struct kgc_object *object,
	       struct lk_slot *slot);
/* These set the error, naming the argument by @what. */
int lk_find_object(const struct kgc_heap *heap, const void *address, const char *what,
		   struct kgc_object *object);
int lk_check_object_start(const struct kgc_heap *heap, const void *address, const char *what);

/* shortage.c */
/* For the @error of a refill of @bytes. Sets the error, naming the limit. */
int lk_fail_to_allocate(const struct kgc_heap *heap, int error, uint64_t bytes, const char *action);
/* Whether a starved heap, which cannot grow, has run for less time than its last pause took. */
bool lk_crawls(struct kgc_heap *heap);

/* visitor.c */
void lk_visitor_reset(struct kgc_visitor *visitor);
/* A KGC_RANGE_WEAK, with more @flags. */
void lk_visit_weak(struct kgc_visitor *visitor, const void *start, const void *end,
		   unsigned int flags);
/* Points @at to what was visited. */
int lk_visitor_seal(struct kgc_visitor *visitor, struct kgc_safepoint *at);
/* Has each object's kind report its pointers to @heap->answers. */
void lk_trace(struct kgc_heap *heap, const __u64 *addresses, size_t count);

/* dice.c */
/*
 * Which objects the profile samples. Each has a chance of its size in the interval, whatever came
 * before it, and then stands for the interval's bytes. So no pattern of allocation biases the sum.
 */
#define LK_NO_SAMPLE UINT32_MAX

/* How many objects of @size come before the next sample, if it is within a block. @interval is not 0. */
uint32_t lk_dice_gap(uint64_t size, uint64_t interval);

/* panel.c */
int lk_panel_map(struct kgc_heap *heap);
/* Starts the heap's record: once it has a back end, and again in the child of a fork. */
void lk_panel_show(struct kgc_heap *heap);
void lk_panel_unmap(struct kgc_heap *heap);
/* Puts a stop that has just ended on record. The caller has the heap's lock. */
void lk_report_stop(struct kgc_heap *heap, enum kgc_stop_reason reason, uint64_t start_ns,
		    uint64_t stopped_ns, int error);

/* past.c */
void lk_remember_stop(struct kgc_heap *heap, const struct kgc_ioc_stopped *stop, int error);

#endif
