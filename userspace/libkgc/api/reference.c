// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reference objects and their pending list. */
#include "libkgc/heap/heap.h"

#include <errno.h>

/* The concurrent marker reads these words while the program runs. */
static void note_use(const struct kgc_heap *heap, void **ref)
{
	void *now = (void *)(uintptr_t)lk_load(&heap->status->clock_ms);

	/* Storing the same time again would dirty the card for nothing. */
	if (lk_load(&ref[KGC_REF_EXTRA]) != now)
		lk_store(&ref[KGC_REF_EXTRA], now);
}

void *kgc_ref_new(struct kgc_thread *thread, unsigned int kind, void *referent, void *value)
{
	struct kgc_heap *heap = thread->heap;
	struct lk_kept kept;
	void **ref;

	if (kind >= lk_load_acquire(&heap->nr_kinds) ||
	    heap->kinds[kind].scan != KGC_SCAN_REFERENCE) {
		lk_set_error(-EINVAL, "kind %u is not a KGC_SCAN_REFERENCE kind", kind);
		return NULL;
	}
	if (value && heap->kinds[kind].ref_type != KGC_REF_EPHEMERON) {
		lk_set_error(-EINVAL, "only an ephemeron has a value");
		return NULL;
	}

	lk_keep(thread, &kept, referent, value);
	ref = kgc_alloc(thread, kind, heap->kinds[kind].fixed_words * sizeof(void *));
	lk_unkeep(thread, &kept);
	if (!ref)
		return NULL;
	/* In this order, a pause in between finds no value without its key. */
	if (heap->kinds[kind].ref_type == KGC_REF_SOFT)
		note_use(heap, ref);
	lk_store(&ref[KGC_REF_REFERENT], referent);
	if (value)
		lk_store_release(&ref[KGC_REF_EXTRA], value);
	return ref;
}

void *kgc_ref_get(struct kgc_heap *heap, void *ref)
{
	struct kgc_object object;
	void *referent;

	if (!kgc_lookup_slot(heap, ref, &object) || object.base != ref ||
	    heap->kinds[object.kind].scan != KGC_SCAN_REFERENCE) {
		lk_set_error(-EINVAL, "%p is not a reference object of this heap", ref);
		return NULL;
	}
	if (heap->kinds[object.kind].ref_type == KGC_REF_PHANTOM)
		return NULL;
	referent = lk_load((void **)ref + KGC_REF_REFERENT);
	if (referent && heap->kinds[object.kind].ref_type == KGC_REF_SOFT)
		note_use(heap, ref);
	return referent;
}

void *kgc_ref_value(const void *ephemeron)
{
	return lk_load((void *const *)ephemeron + KGC_REF_EXTRA);
}

void *kgc_ref_take(struct kgc_heap *heap)
{
	void **ref;

	lk_lock(heap);
	ref = heap->pending;
	if (ref) {
		heap->pending = ref[KGC_REF_NEXT] == ref ? NULL : ref[KGC_REF_NEXT];
		/* Inactive for good, and no longer holding on to the rest of the list. */
		lk_store(&ref[KGC_REF_NEXT], ref);
	}
	lk_unlock(heap);
	return ref;
}
