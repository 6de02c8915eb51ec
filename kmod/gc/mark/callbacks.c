// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Listing the objects that only the owner can trace. */
#include "gc/mark/callbacks.h"

void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_obj *object)
{
	struct kgc_gc *gc = worker->gc;

	if (!kgc_bag_add(gc->os, &worker->tracer.callbacks, gc->space.base + object->offset))
		kgc_job_fail(gc, -ENOMEM);
}

static void find_old_callbacks(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	u8 mask = KGC_STATE_OLD, wanted = KGC_STATE_OLD;
	struct kgc_obj object;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	/* Remark wants those that the marker reached; a concurrent start has run those it shaded. */
	if (gc->plan.kind != KGC_PAUSE_YOUNG)
		mask |= KGC_STATE_MARK;
	if (gc->plan.kind == KGC_PAUSE_REMARK)
		wanted |= KGC_STATE_MARK;

	while ((chunk = kgc_job_claim_chunk(gc))) {
		kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_CALLBACK) {
			for (u32 i = 0; i < span.slots; i++)
				if (kgc_span_object(&span, i, &object) &&
				    (READ_ONCE(*object.state) & mask) == wanted)
					kgc_callbacks_add(worker, &object);
			kgc_worker_spend(worker, span.slots / 8 + 1);
		}
	}
}

/* A callback reads memory that no dirty bit watches, so its object is never known to be clean. */
void kgc_callbacks_rescan(struct kgc_gc *gc)
{
	if (gc->space.scans & BIT(KGC_SCAN_CALLBACK))
		kgc_job_run(gc, find_old_callbacks);
}
