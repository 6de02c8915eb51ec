/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One heap's collector. The layers above this keep their state behind its pointers. */
#ifndef KGC_GC_COLLECTOR_H
#define KGC_GC_COLLECTOR_H

#include <linux/ktime.h>

#include "gc/policy/policy.h"
#include "gc/work/job.h"
#include "gc/work/plan.h"

enum kgc_activity {
	KGC_IDLE,
	KGC_PAUSED,
	KGC_WALKING,
	KGC_BROKEN,
};

/* How far the marker of this cycle has got with mark/survey.c. */
struct kgc_survey {
	enum kgc_survey_stage {
		KGC_SURVEY_UNCOLLECTABLE,
		KGC_SURVEY_DATA,
		KGC_SURVEY_TRACING,
		KGC_SURVEY_LINKS,
		KGC_SURVEY_FINALIZERS,
		KGC_SURVEY_DONE,
	} stage;
	u32 next; /* a page, or an entry's id */
};

struct kgc_gc {
	struct kgc_space space;
	struct kgc_os *os;
	struct kgc_status *status;
	struct kgc_tags root_tags;
	enum kgc_activity activity; /* changes under the space lock */
	bool callbacks_await; /* the marker has met some that no pause has traced for it */
	bool stale_marks; /* old objects have marks of a cycle that stayed with the parent */
	bool keeps_dead; /* see KGC_PAUSE_KEEP_DEAD */
	bool alone; /* the gang was empty at the end of the last pause */
	u64 marking_ns; /* how long the marker has run in this cycle */
	struct kgc_survey survey;
	struct kgc_policy policy;

	KGC_VEC(unsigned long) young_pages; /* see kgc_cards_map_young() */
	struct kgc_table tables[KGC_NR_TABLES];
	struct kgc_name_index *names; /* of the links and finalizers, or NULL */
	u64 nr_events;
	u64 root_bytes; /* at the last safepoint */

	struct kgc_worker *workers[KGC_MAX_WORKERS];
	u32 nr_allocated;
	u32 nr_workers; /* in this pause */
	struct kgc_job job;

	struct kgc_plan plan;
	struct kgc_progress progress;
	struct kgc_report report; /* written for the owner; nothing is decided by it */

	struct kgc_roots *roots;
	struct kgc_bundles *bundles;
	struct kgc_refs *refs;
	struct kgc_cycle *cycle;
	struct kgc_verifier *verifier;
	struct kgc_walker *walker;
};

typedef void kgc_step_fn(struct kgc_gc *gc);

/* The address in a root of a range with these KGC_RANGE_* @flags, or 0. */
static inline u64 kgc_root_untag(const struct kgc_gc *gc, u64 word, u32 flags)
{
	u64 address = kgc_untag(&gc->root_tags, word);

	if (flags & KGC_RANGE_PRECISE)
		return address;
	/* A stack holds both values and bare addresses. */
	if (gc->space.flags & KGC_HEAP_TAG_RANGE && !kgc_in_heap(&gc->space, word) &&
	    kgc_in_heap(&gc->space, address))
		return address;
	return word;
}

static inline bool kgc_job_stopped(const struct kgc_gc *gc)
{
	return READ_ONCE(gc->job.stop);
}

/* The blocks that this pause sweeps, and may evacuate. A remark leaves the others for later. */
static inline enum kgc_set kgc_pause_blocks(const struct kgc_gc *gc)
{
	return gc->plan.kind == KGC_PAUSE_FULL ? KGC_SET_BLOCKS : KGC_SET_YOUNG;
}

/* The chunks that those lie in. */
static inline struct kgc_chunk *kgc_pause_chunk_from(const struct kgc_gc *gc, u32 index)
{
	return gc->plan.kind == KGC_PAUSE_FULL ? kgc_chunk_from(&gc->space, index) :
						 kgc_active_from(&gc->space, index);
}

static inline struct kgc_chunk *kgc_pause_claim_chunk(struct kgc_gc *gc)
{
	return gc->plan.kind == KGC_PAUSE_FULL ? kgc_job_claim_chunk(gc) : kgc_job_claim_active(gc);
}

#define kgc_for_each_pause_chunk(chunk, gc)                  \
	for ((chunk) = kgc_pause_chunk_from(gc, 0); (chunk); \
	     (chunk) = kgc_pause_chunk_from(gc, (chunk)->index + 1))

/* Full pauses that stand in for young ones must not leave the whole heap young. */
static inline bool kgc_pause_ages(const struct kgc_gc *gc)
{
	return !gc->plan.major || gc->plan.cause == KGC_CAUSE_YOUNG_FUTILE ||
	       gc->plan.cause == KGC_CAUSE_MEMORY_LIMIT;
}

/* Whether the last pause was for an allocation that failed. */
static inline bool kgc_memory_is_short(const struct kgc_gc *gc)
{
	return gc->plan.cause == KGC_CAUSE_NO_MEMORY;
}

/* steering.c */
struct kgc_sample kgc_steering_sample(const struct kgc_gc *gc);
struct kgc_reuse kgc_steering_reuse(const struct kgc_gc *gc);
void kgc_publish_budget(struct kgc_gc *gc);
void kgc_publish(struct kgc_gc *gc);

#endif
