// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From an address to its object, through the read-only window and the library's notes. */
#include "libkgc/heap/lookup.h"
#include "libkgc/heap/member.h"

#include <errno.h>

#define ONE_CLASS(c)                                                  \
	{                                                             \
		KGC_CLASS_SIZE(c), UINT32_MAX / KGC_CLASS_SIZE(c) + 1 \
	}
#define FOUR_CLASSES(c) ONE_CLASS(c), ONE_CLASS((c) + 1), ONE_CLASS((c) + 2), ONE_CLASS((c) + 3)

const struct lk_class lk_classes[KGC_CLASS_MAX_SMALL] = {
	FOUR_CLASSES(1),  FOUR_CLASSES(5),  FOUR_CLASSES(9),  FOUR_CLASSES(13),
	FOUR_CLASSES(17), FOUR_CLASSES(21), FOUR_CLASSES(25), FOUR_CLASSES(29),
	FOUR_CLASSES(33), FOUR_CLASSES(37), FOUR_CLASSES(41),
};

bool kgc_lookup_slot(const struct kgc_heap *heap, const void *address, struct kgc_object *object)
{
	struct lk_slot slot;

	return lk_find_slot(heap, (uintptr_t)address, object, &slot);
}

/* The run may move on to another block meanwhile, but only after the frontier has left it. */
__attribute__((noinline, no_sanitize("thread"))) static uintptr_t follow(const uintptr_t *frontier)
{
	uintptr_t run, cursor;

	lk_add(&lk_run_readers, 1);
	do {
		cursor = run = __atomic_load_n(frontier, __ATOMIC_SEQ_CST);
		if (run && !(run & 1))
			cursor = lk_load_acquire(&((const struct kgc_run *)run)->cursor);
	} while (lk_load(frontier) != run);
	lk_add(&lk_run_readers, -1);
	return cursor & ~1UL;
}

/* For a slot of state 0, which the collector takes for an object once its block is handed out. */
static bool is_allocated(const struct kgc_heap *heap, const struct lk_notes *notes,
			 const struct kgc_object *object, const struct lk_slot *slot)
{
	const uintptr_t *frontier = &notes->frontiers[lk_page_in_chunk(slot->block)];
	uintptr_t first_free = lk_load_acquire(frontier);
	const struct lk_thread *own = lk_own_threads;

	if (!first_free)
		return true;
	if (own && first_free == (uintptr_t)&own->public.runs[object->kind][slot->size_class])
		first_free = lk_load(&((const struct kgc_run *)first_free)->cursor);
	else
		first_free = follow(frontier);
	return !first_free || (uintptr_t)object->base < first_free;
}

inline __attribute__((always_inline)) bool lk_lookup(const struct kgc_heap *heap,
						     const void *address, struct kgc_object *object,
						     struct lk_slot *slot)
{
	const struct lk_notes *notes;
	const uint16_t *kinds;

	if (!lk_find_slot(heap, (uintptr_t)address, object, slot))
		return false;
	if (slot->size_class == KGC_CLASS_LARGE) {
		uint64_t growing;

		/* Pairs with the call in kgc_extend(), which comes after its store. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		growing = lk_load_acquire(&heap->growing);
		if (growing && growing >> 32 == (slot->block - heap->base) >> KGC_PAGE_SHIFT)
			object->size = (uint32_t)growing * KGC_PAGE_SIZE;
		if ((uintptr_t)address - slot->block >= object->size)
			return false;
	}
	notes = lk_notes_of(heap, slot->block);
	if (!notes)
		return true;
	if (!object->state && !is_allocated(heap, notes, object, slot))
		return false;
	kinds = lk_load_acquire(&notes->kinds);
	if (kinds && lk_bit(notes->relabelled, lk_page_in_chunk(slot->block)))
		object->kind = lk_load(&kinds[slot->index]);
	return !lk_load(&notes->nr_freed) ||
	       !lk_bit(notes->freed, lk_granule_in_chunk((uintptr_t)object->base));
}

bool kgc_lookup(const struct kgc_heap *heap, const void *address, struct kgc_object *object)
{
	struct kgc_object found;
	struct lk_slot slot;

	if (!lk_lookup(heap, address, &found, &slot))
		return false;
	*object = found;
	return true;
}

bool kgc_is_marked(const struct kgc_heap *heap, const void *address)
{
	struct kgc_object object;

	return kgc_lookup_slot(heap, address, &object) && object.state & heap->marked_states;
}

int lk_find_object(const struct kgc_heap *heap, const void *address, const char *what,
		   struct kgc_object *object)
{
	if (kgc_lookup_slot(heap, address, object))
		return 0;
	return lk_fail(-EINVAL, "%s, %p, is not in an object of this heap", what, address);
}

int lk_check_object_start(const struct kgc_heap *heap, const void *address, const char *what)
{
	struct kgc_object object;
	int error = lk_find_object(heap, address, what, &object);

	if (!error && object.base != address)
		return lk_fail(-EINVAL, "%s, %p, is inside the object that starts at %p", what,
			       address, object.base);
	return error;
}
