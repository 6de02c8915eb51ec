// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Between tracing jobs: the ephemerons that were discovered are kept, or left with waiters.c. */
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"

static void keep(struct kgc_worker *worker, u64 *word)
{
	struct kgc_reference ref;

	if (!(*word & KGC_FOUND_WAITING) && kgc_refs_read(worker->gc, *word, &ref))
		kgc_refs_keep(worker, &ref);
	kgc_trace_make_room(worker);
}

static void keep_shares(struct kgc_worker *worker)
{
	kgc_job_work_shares(worker, keep);
}

/* Takes up the ephemerons found since the last call; returns false if there were none. */
bool kgc_ephemerons_settle(struct kgc_gc *gc)
{
	struct kgc_worker *worker = gc->workers[0];
	struct kgc_segment *segment;
	struct kgc_bag bag;

	kgc_bag_init(&bag);
	kgc_refs_collect(gc, KGC_REF_EPHEMERON, &bag);
	if (!bag.count)
		return false;

	kgc_worker_enter(worker, KGC_PHASE_EPHEMERONS);
	list_for_each_entry(segment, &bag.segments, link) {
		for (size_t i = 0; i < segment->len; i++)
			if (kgc_ephemerons_wait(gc, segment->words[i]))
				segment->words[i] |= KGC_FOUND_WAITING;
		if (!kgc_worker_spend(worker, segment->len))
			break;
	}
	gc->job.phase = KGC_PHASE_EPHEMERONS;
	kgc_job_deal(gc, &bag);
	kgc_trace(gc, keep_shares);
	kgc_job_gather(gc, &gc->refs->seen[KGC_REF_EPHEMERON]);
	return true;
}
