// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Judging the reference objects that were discovered. A verdict is only a flag on a private list
 * until enqueue.c acts on it, so a pause that is aborted in between has changed nothing.
 */
#include "gc/base/status.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"

void kgc_refs_collect(struct kgc_gc *gc, enum kgc_ref_type type, struct kgc_bag *bag)
{
	for (u32 id = 0; id < gc->nr_allocated; id++)
		kgc_bag_move(bag, &gc->workers[id]->tracer.found[type]);
	gc->refs->type = type;
}

static void preserve(struct kgc_worker *worker, u64 *word)
{
	struct kgc_reference ref;

	if (kgc_refs_read_at(worker->gc, *word, &ref))
		kgc_refs_keep(worker, &ref);
	kgc_trace_make_room(worker);
}

static void preserve_shares(struct kgc_worker *worker)
{
	kgc_job_work_shares(worker, preserve);
}

void kgc_refs_preserve(struct kgc_gc *gc)
{
	struct kgc_bag bag;

	if (!kgc_cycle_has_marks(gc->status))
		return;
	kgc_bag_init(&bag);
	for (u32 id = 0; id < gc->nr_workers; id++)
		kgc_bag_move(&bag, &gc->workers[id]->tracer.preserved);
	kgc_job_deal(gc, &bag);
	kgc_trace(gc, preserve_shares);
	kgc_job_gather(gc, &bag);
	kgc_bag_clear(&bag);
}

static void judge(struct kgc_worker *worker, u64 *word)
{
	struct kgc_reference ref;

	if (kgc_refs_read(worker->gc, *word, &ref) && !ref.next &&
	    kgc_address_is_dead(worker, ref.referent))
		*word |= KGC_FOUND_CLEAR;
}

static void judge_shares(struct kgc_worker *worker)
{
	kgc_job_work_shares(worker, judge);
}

/* Judges what is in @bag and what has been found since, and leaves it all in @done. */
static void judge_into(struct kgc_gc *gc, enum kgc_ref_type type, struct kgc_bag *bag,
		       struct kgc_bag *done)
{
	kgc_refs_collect(gc, type, bag);
	kgc_job_deal(gc, bag);
	kgc_job_run(gc, judge_shares);
	kgc_job_gather(gc, done);
}

static void judge_found(struct kgc_gc *gc, enum kgc_ref_type type, struct kgc_bag *done)
{
	struct kgc_bag bag;

	kgc_bag_init(&bag);
	judge_into(gc, type, &bag, done);
}

void kgc_refs_judge_soft(struct kgc_gc *gc)
{
	judge_found(gc, KGC_REF_SOFT, &gc->refs->seen[KGC_REF_SOFT]);
}

void kgc_refs_judge_weak(struct kgc_gc *gc)
{
	judge_found(gc, KGC_REF_WEAK, &gc->refs->seen[KGC_REF_WEAK]);
}

/* All are judged before any is kept, or one's referent could save another's. */
void kgc_refs_judge_final(struct kgc_gc *gc)
{
	judge_found(gc, KGC_REF_FINAL, &gc->refs->final);
	gc->progress.finalizing |= gc->refs->final.count;
}

static void keep_final(struct kgc_worker *worker, u64 *word)
{
	struct kgc_reference ref;

	if (*word & KGC_FOUND_CLEAR && kgc_refs_read(worker->gc, *word, &ref))
		kgc_refs_keep(worker, &ref);
	kgc_trace_make_room(worker);
}

static void keep_final_shares(struct kgc_worker *worker)
{
	kgc_job_work_shares(worker, keep_final);
}

void kgc_refs_keep_final(struct kgc_gc *gc)
{
	if (!gc->refs->final.count)
		return;
	gc->refs->type = KGC_REF_FINAL;
	kgc_job_deal(gc, &gc->refs->final);
	kgc_trace(gc, keep_final_shares);
	kgc_job_gather(gc, &gc->refs->seen[KGC_REF_FINAL]);
}

/* What is kept for finalization can hold more final references, and so on. */
void kgc_refs_keep_late_final(struct kgc_gc *gc)
{
	kgc_refs_judge_final(gc);
	gc->progress.again = gc->refs->final.count;
	kgc_refs_keep_final(gc);
}

void kgc_refs_judge_phantom(struct kgc_gc *gc)
{
	judge_found(gc, KGC_REF_PHANTOM, &gc->refs->seen[KGC_REF_PHANTOM]);
}

void kgc_refs_judge_ephemerons(struct kgc_gc *gc)
{
	struct kgc_bag *ephemerons = &gc->refs->seen[KGC_REF_EPHEMERON];

	judge_into(gc, KGC_REF_EPHEMERON, ephemerons, ephemerons);
}

/* For a pause that is given up: an old reference has to be discoverable again. */
void kgc_refs_forget(struct kgc_gc *gc)
{
	struct kgc_reference ref;
	u64 word;

	kgc_bag_move(&gc->refs->seen[KGC_REF_FINAL], &gc->refs->final);
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++) {
		kgc_refs_collect(gc, type, &gc->refs->seen[type]);
		while (kgc_bag_pop(&gc->refs->seen[type], &word, 1)) {
			if (kgc_refs_read(gc, word, &ref))
				kgc_state_unclaim(ref.object.state, KGC_STATE_FOUND);
			cond_resched();
		}
	}
}
