/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One heap's collector. Every file here but the containers includes this and little else. */
#ifndef KGC_GC_COLLECTOR_H
#define KGC_GC_COLLECTOR_H

#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/nospec.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "gc/gc.h"
#include "gc/policy/policy.h"
#include "gc/mark/roots.h"
#include "gc/work/table.h"

typedef void kgc_step_fn(struct kgc_gc *gc);

/**
 * struct kgc_pause - a pause, which lasts across calls while user space runs callbacks
 * @step: the next one to run
 * @flags: KGC_PAUSE_*
 * @marking: the workers' mode
 * @major: it decides the fate of old objects too
 * @tenure_all: it leaves no object young
 * @unloading: units and groups are weak in it
 * @verify: the verifier is on
 * @tracing: it has read the owners and traced from the roots
 * @finalizing: something unreachable is being kept for finalization
 * @committed: it has begun to change what the owner sees, and can no longer be undone
 * @again: the step that just ran is to be repeated
 * @late_error: what went wrong after it was committed
 * @finalizer_orders: a bit for each enum kgc_finalizer_order that an unreachable object has
 * @young_pages: in a young pause, if memory allowed: those of struct kgc_gc
 * @pending: the first pending reference
 * @soft_age_ms: soft references unused for longer than this may be cleared
 * @nr_shares: lists that the current job's work was dealt into
 * @report: so far
 */
struct kgc_pause {
	kgc_step_fn *const *step;
	u32 flags;
	enum kgc_marking marking;
	bool major;
	bool tenure_all;
	bool unloading;
	bool verify;
	bool tracing;
	bool finalizing;
	bool committed;
	bool again;
	int late_error;
	unsigned long finalizer_orders;
	const unsigned long *young_pages;
	u64 pending;
	u64 soft_age_ms;
	u32 nr_shares;
	struct kgc_report report;
};

/* An ephemeron whose key is not marked yet. @next is an index plus one. */
struct kgc_waiter {
	u64 key;
	struct kgc_task ephemeron;
	u32 next;
};

struct kgc_refs {
	struct kgc_bag seen[KGC_NR_REF_TYPES]; /* discovered in this pause, and dealt with */
	struct kgc_bag final; /* judged, with their referents yet to be kept */
	enum kgc_ref_type type; /* of those being worked on */

	KGC_VEC(struct kgc_waiter) waiters;
	KGC_VEC(u32) buckets; /* a power of two of them */
};

struct kgc_cycle {
	struct kgc_bag found[KGC_NR_REF_TYPES]; /* the marker's references, held during pauses */
	bool running;
	atomic_t led;
	u32 passes;
	u64 last_cards;
	u64 marked_ns;
};

enum kgc_activity {
	KGC_IDLE,
	KGC_PAUSED,
	KGC_WALKING,
	KGC_BROKEN,
};

struct kgc_gc {
	u64 base;
	u64 reserved;
	u64 root_tag_mask;
	u64 root_tag;
	u32 flags;
	bool pinned;
	struct kgc_os *os;
	struct kgc_status *status;
	enum kgc_activity activity; /* changes under the space lock */

	u8 actions[KGC_MAX_KINDS];
	struct kgc_kind *kinds[KGC_MAX_KINDS];
	u32 nr_kinds;
	u32 scans; /* a bit for each enum kgc_scan that some kind has */
	bool has_uncollectable;
	u64 frees; /* objects that the owner has freed, ever */
	DECLARE_BITMAP(displacements, KGC_MAX_DISPLACEMENT);

	KGC_VEC(unsigned long) young_pages; /* see kgc_cards_take() */
	struct kgc_space space;
	struct kgc_table tables[KGC_NR_TABLES];
	u64 nr_events;
	struct kgc_roots roots;
	struct kgc_owners owners;
	struct kgc_refs refs;

	struct kgc_worker *workers[KGC_MAX_WORKERS];
	u32 nr_allocated;
	u32 nr_workers; /* in this pause */
	struct kgc_job job;

	struct kgc_pause pause;
	struct kgc_cycle cycle;
	struct kgc_policy policy;
	struct kgc_nursery nursery;
	struct kgc_verifier *verifier;
	struct kgc_walker *walker;
};

static inline u64 kgc_option(const struct kgc_gc *gc, enum kgc_option option)
{
	return READ_ONCE(gc->status->options[option]);
}

/* The address in a precise root, or 0. Setting the tag in an address gives the word back. */
static inline u64 kgc_root_untag(const struct kgc_gc *gc, u64 word)
{
	return kgc_untag(word, gc->root_tag_mask, gc->root_tag);
}

static inline bool kgc_testing(const struct kgc_gc *gc, u64 test)
{
	return kgc_option(gc, KGC_OPT_TEST) & test;
}

static inline bool kgc_job_stopped(const struct kgc_gc *gc)
{
	return READ_ONCE(gc->job.stop);
}

static inline enum kgc_cycle_state kgc_cycle_state(const struct kgc_gc *gc)
{
	return READ_ONCE(gc->status->cycle);
}

/* The blocks that this pause sweeps, and may evacuate. */
static inline enum kgc_set kgc_pause_blocks(const struct kgc_gc *gc)
{
	return gc->pause.major ? KGC_SET_BLOCKS : KGC_SET_YOUNG;
}

/* Full pauses that stand in for young ones must not leave the whole heap young. */
static inline bool kgc_pause_ages(const struct kgc_gc *gc)
{
	return !gc->pause.major || gc->pause.report.cause == KGC_CAUSE_YOUNG_FUTILE;
}

/* Whether the last pause was for an allocation that failed. */
static inline bool kgc_memory_is_short(const struct kgc_gc *gc)
{
	return gc->pause.report.cause == KGC_CAUSE_NO_MEMORY;
}

/* Whether the marks on old objects are the marker's. */
static inline bool kgc_cycle_has_marks(const struct kgc_gc *gc)
{
	enum kgc_cycle_state state = kgc_cycle_state(gc);

	return state == KGC_CYCLE_MARKING || state == KGC_CYCLE_MARKED;
}

/* gc.c */
int kgc_gc_check_idle(const struct kgc_gc *gc);
void kgc_gc_publish(struct kgc_gc *gc);

/* safepoint.c: what a pause and a walk have in common */
int kgc_safepoint_enter(struct kgc_gc *gc, enum kgc_activity activity, struct kgc_safepoint *at);
void kgc_safepoint_leave(struct kgc_gc *gc);
void kgc_safepoint_break(struct kgc_gc *gc);

/* pause.c: fails it, because the owner's memory at @address cannot be used */
void kgc_pause_fault(struct kgc_gc *gc, u64 address);

/* cycle.c */
void kgc_cycle_start(struct kgc_gc *gc);
void kgc_cycle_assist(struct kgc_gc *gc);
void kgc_cycle_take_over(struct kgc_gc *gc);
void kgc_cycle_abandon(struct kgc_gc *gc);
/* Not with the space lock held. Parking returns whether the marker had been let run. */
bool kgc_cycle_park(struct kgc_gc *gc);
void kgc_cycle_unpark(struct kgc_gc *gc);

/* harvest.c */
void kgc_cards_harvest_chunk(struct kgc_worker *worker, struct kgc_chunk *chunk);
void kgc_cards_harvest(struct kgc_gc *gc);

/* cards.c */
typedef void kgc_card_fn(struct kgc_worker *worker, u32 page);

void kgc_cards_take(struct kgc_gc *gc);
u64 kgc_cards_merge(struct kgc_gc *gc, enum kgc_set to, enum kgc_set from);
void kgc_cards_clear(struct kgc_gc *gc, enum kgc_set set);
void kgc_cards_work(struct kgc_worker *worker, enum kgc_set set, u8 reads, kgc_card_fn *fn);

/* sweep.c */
void kgc_sweep_now(struct kgc_gc *gc);
void kgc_sweep_later(struct kgc_gc *gc);
/* With the space lock held: sweeps one chunk that a remark left, if there is one. */
bool kgc_sweep_next(struct kgc_gc *gc);
void kgc_sweep_unmark(struct kgc_gc *gc, bool old_too);

/* evacuate.c, forward.c */
void kgc_evacuate(struct kgc_gc *gc);
void kgc_forward_all(struct kgc_gc *gc);

/* verify.c: three steps of a pause, and what the verifier keeps between pauses */
void kgc_verify_before(struct kgc_gc *gc);
void kgc_verify_marked(struct kgc_gc *gc);
void kgc_verify_after(struct kgc_gc *gc);
/* For each KGC_IOC_RESUME, once gc->roots.answers is gathered. */
void kgc_verify_answers(struct kgc_gc *gc);
void kgc_verify_destroy(struct kgc_gc *gc);

/* walk.c */
void kgc_walker_destroy(struct kgc_gc *gc);
/* The same, and leaves the safepoint. */
void kgc_walker_end(struct kgc_gc *gc);

#endif
