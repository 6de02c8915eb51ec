// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Clearing the references that were judged dead, and linking them into the pending list. A link
 * can lead from an old reference to a young one, which only kgc_heap_store()'s card records.
 */
#include "gc/heap/store.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"

static void store(struct kgc_gc *gc, u64 reference, u32 word, u64 value)
{
	kgc_heap_store_word(&gc->space, reference + word * sizeof(u64), value);
}

static void clear(struct kgc_worker *worker, const struct kgc_obj *reference)
{
	enum kgc_ref_type type = reference->kind->ref_type;
	struct kgc_gc *gc = worker->gc;
	u64 offset = reference->offset;

	if (type != KGC_REF_FINAL)
		store(gc, offset, KGC_REF_REFERENT, 0);
	if (type == KGC_REF_EPHEMERON)
		store(gc, offset, KGC_REF_EXTRA, 0);
	store(gc, offset, KGC_REF_NEXT, worker->tracer.first_enqueued ?: gc->space.base + offset);
	if (!worker->tracer.first_enqueued)
		worker->tracer.last_enqueued = offset;
	worker->tracer.first_enqueued = gc->space.base + offset;
	worker->tally.cleared[type]++;
}

static void enqueue(struct kgc_worker *worker, u64 *word)
{
	struct kgc_reference ref;

	/* Whoever takes the bit off has the reference, should it be on a list twice. */
	if (kgc_refs_read(worker->gc, *word, &ref) &&
	    kgc_state_unclaim(ref.object.state, KGC_STATE_FOUND) && *word & KGC_FOUND_CLEAR)
		clear(worker, &ref.object);
}

/* Even a final reference loses a referent that was freed. It may be on the pending list already. */
void kgc_refs_enqueue_freed(struct kgc_worker *worker, const struct kgc_obj *reference)
{
	struct kgc_gc *gc = worker->gc;

	store(gc, reference->offset, KGC_REF_REFERENT, 0);
	if (!kgc_heap_load(&gc->space, reference->offset + KGC_REF_NEXT * sizeof(u64)))
		clear(worker, reference);
}

static void enqueue_shares(struct kgc_worker *worker)
{
	kgc_job_work_shares(worker, enqueue);
}

void kgc_refs_enqueue(struct kgc_gc *gc)
{
	for (u32 type = 0; type < KGC_NR_REF_TYPES; type++) {
		struct kgc_bag *seen = &gc->refs->seen[type];

		gc->report.discovered[type] = seen->count;
		/* The first runs regardless, so that every log has the phase. */
		if (type && !seen->count)
			continue;
		gc->refs->type = type;
		kgc_job_deal(gc, seen);
		kgc_job_run(gc, enqueue_shares);
		kgc_job_gather(gc, seen);
		kgc_bag_clear(seen);
	}
}

/* Puts each worker's list in front of the pending one. */
void kgc_refs_join_pending(struct kgc_gc *gc)
{
	for (u32 id = 0; id < gc->nr_workers; id++) {
		struct kgc_worker *worker = gc->workers[id];

		if (!worker->tracer.first_enqueued)
			continue;
		if (gc->progress.pending)
			store(gc, worker->tracer.last_enqueued, KGC_REF_NEXT, gc->progress.pending);
		gc->progress.pending = worker->tracer.first_enqueued;
		worker->tracer.first_enqueued = 0;
	}
}
