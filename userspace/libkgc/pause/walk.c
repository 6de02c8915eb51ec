// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heap walks, for the program itself and for kgcctl. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/pause/pause.h"

#include <errno.h>

static int walk_on(struct lk_walk *walk, struct kgc_ioc_walk *arg)
{
	struct kgc_heap *heap = walk->safepoint.heap;

	for (;;) {
		int error = walk->deliver(walk, arg->out_nr_records);

		if (error || arg->out_flags & KGC_WALK_OUT_DONE)
			return error;
		lk_visitor_reset(&heap->answers);
		if (arg->out_flags & KGC_WALK_OUT_CALLBACK)
			lk_trace(heap, &heap->records[arg->out_nr_records - 1].object, 1);
		arg->at = (struct kgc_safepoint){};
		error = lk_visitor_seal(&heap->answers, &arg->at);
		if (error)
			return error;
		error = lk_call(heap, KGC_IOC_WALK_MORE, arg);
		if (error)
			return lk_fail_to(error, "walk the heap");
	}
}

int lk_walk_run(struct lk_safepoint *safepoint, struct kgc_safepoint *at)
{
	struct lk_walk *walk = (struct lk_walk *)safepoint;
	struct kgc_heap *heap = safepoint->heap;
	struct kgc_ioc_plain abort = { .size = sizeof(abort) };
	struct kgc_ioc_walk arg = {
		.size = sizeof(arg),
		.mode = walk->mode,
		.at = *at,
		.object = (uintptr_t)walk->object,
		.records = (uintptr_t)heap->records,
		.max_records = LK_BATCH,
		.flags = walk->flags,
	};
	int error = lk_call(heap, KGC_IOC_WALK, &arg), lost;

	if (!lk_journal_settle(heap, &arg.at, error))
		error = error ? lk_fail_to(error, "walk the heap") : walk_on(walk, &arg);
	if (error)
		lk_call(heap, KGC_IOC_ABORT, &abort);
	/* The log's frees may have ended links and finalizers. */
	lost = lk_take_events(heap);
	return error ?: lost ? lk_fail_to(lost, "learn what the frees ended") : 0;
}

static int deliver_to_caller(struct lk_walk *walk, unsigned int count)
{
	int result = 0;

	for (unsigned int i = 0; i < count && !result; i++)
		result = walk->fn(&walk->safepoint.heap->records[i], walk->data);
	return result;
}

int kgc_heap_walk(struct kgc_thread *thread, enum kgc_walk_mode mode, void *object, kgc_walk_fn *fn,
		  void *data)
{
	struct lk_walk walk = {
		.safepoint = { .heap = thread->heap, .fn = lk_walk_run, .reason = KGC_STOP_WALK },
		.mode = mode,
		.deliver = deliver_to_caller,
		.fn = fn,
		.data = data,
	};
	struct kgc_object start = {};
	struct lk_kept kept;
	int result;

	if ((unsigned int)mode > KGC_WALK_FROM_OBJECT)
		return lk_fail(-EINVAL, "%d is not an enum kgc_walk_mode", mode);
	if (mode == KGC_WALK_FROM_OBJECT &&
	    lk_find_object(thread->heap, object, "the start of the walk", &start))
		return -EINVAL;

	/* Another thread's pause may come first. */
	walk.object = start.base;
	lk_keep(thread, &kept, start.base, NULL);
	result = lk_at_safepoint(&walk.safepoint);
	lk_unkeep(thread, &kept);
	return result;
}
