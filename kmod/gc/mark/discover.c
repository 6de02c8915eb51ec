// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What marking does with a reference object: it keeps the referent, or lists the reference for refs.c. */
#include "gc/base/status.h"
#include "gc/mark/mark.h"
#include "gc/mark/refs.h"

bool kgc_refs_read_at(const struct kgc_gc *gc, u64 offset, struct kgc_reference *ref)
{
	if (!kgc_object_at(&gc->space, gc->space.base + offset, &ref->object) ||
	    ref->object.offset != offset || ref->object.kind->scan != KGC_SCAN_REFERENCE)
		return false;
	ref->referent = kgc_heap_load(&gc->space, offset + KGC_REF_REFERENT * sizeof(u64));
	ref->next = kgc_heap_load(&gc->space, offset + KGC_REF_NEXT * sizeof(u64));
	ref->extra = kgc_heap_load(&gc->space, offset + KGC_REF_EXTRA * sizeof(u64));
	return true;
}

/* The marker's lists outlast explicit frees, so a slot may have changed hands since. */
bool kgc_refs_read(const struct kgc_gc *gc, u64 word, struct kgc_reference *ref)
{
	return kgc_refs_read_at(gc, KGC_FOUND_OFFSET(word), ref) &&
	       ref->object.kind->ref_type == gc->refs->type &&
	       READ_ONCE(*ref->object.state) & KGC_STATE_FOUND;
}

bool kgc_refs_keep(struct kgc_worker *worker, const struct kgc_reference *ref)
{
	bool young = kgc_mark_address(worker, ref->referent, true);

	if (ref->object.kind->ref_type == KGC_REF_EPHEMERON)
		young |= kgc_mark_address(worker, ref->extra, true);
	return young;
}

static bool is_strong(const struct kgc_gc *gc, const struct kgc_reference *ref)
{
	u64 clock = READ_ONCE(gc->status->clock_ms);

	if (ref->next || gc->plan.flags & KGC_PAUSE_NO_REFERENCES)
		return true;
	return ref->object.kind->ref_type == KGC_REF_SOFT &&
	       !(gc->plan.flags & KGC_PAUSE_CLEAR_SOFT) &&
	       clock - min(clock, ref->extra) <= gc->plan.soft_age_ms;
}

/* Returns false if there is no memory to remember it by. */
static bool discover(struct kgc_worker *worker, const struct kgc_obj *object)
{
	const u8 markers = KGC_STATE_OLD | KGC_STATE_MARK;
	struct kgc_gc *gc = worker->gc;

	/* What the marker has reached is the marker's to judge, at remark. */
	if (kgc_worker_marks_young(worker) && kgc_cycle_has_marks(gc->status) &&
	    (READ_ONCE(*object->state) & markers) == markers)
		return kgc_bag_add(gc->os, &worker->tracer.preserved, object->offset);
	if (!kgc_state_claim(object->state, KGC_STATE_FOUND, 0) ||
	    kgc_bag_add(gc->os, &worker->tracer.found[object->kind->ref_type], object->offset))
		return true;
	kgc_state_unclaim(object->state, KGC_STATE_FOUND);
	return false;
}

/* Deals with the header of a reference that is being scanned. */
bool kgc_refs_scan(struct kgc_worker *worker, u64 offset)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_reference ref;
	bool young, ephemeron;

	if (!kgc_refs_read_at(gc, offset, &ref))
		return false;
	ephemeron = ref.object.kind->ref_type == KGC_REF_EPHEMERON;
	young = kgc_mark_address(worker, ref.next, true);
	if (is_strong(gc, &ref))
		return kgc_refs_keep(worker, &ref) || young;

	if (!kgc_address_is_dead(worker, ref.referent)) {
		if (ephemeron)
			kgc_mark_address(worker, ref.extra, true);
	} else if (!discover(worker, &ref.object)) {
		kgc_refs_keep(worker, &ref);
	}
	return kgc_address_is_young(&gc->space, ref.referent) ||
	       (ephemeron && kgc_address_is_young(&gc->space, ref.extra));
}
