// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Objects that the program declares dead. The collector hears of them with the next journal. Until
 * then a small one of kgc_free_now() may be handed out again, and to the collector stays one object.
 */
#include "libkgc/heap/heap.h"

#include <errno.h>

/* In a stack that hangs from a pool, or with no @object in that of unused nodes. Numbered from 1. */
struct spare {
	uintptr_t object;
	uint32_t next;
	uint32_t pool;
};

static struct spare *spare_at(struct lk_pools *pools, uint32_t number)
{
	return (struct spare *)pools->spares.data + number - 1;
}

static void note_freed(struct kgc_heap *heap, uintptr_t object, bool freed)
{
	struct lk_notes *notes = lk_notes_of(heap, object);

	if (!notes || lk_bit(notes->freed, lk_granule_in_chunk(object)) == freed)
		return;
	lk_store(&notes->nr_freed, notes->nr_freed + (freed ? 1 : -1));
	lk_assign_bit(notes->freed, lk_granule_in_chunk(object), freed);
}

static bool keep_spare(struct lk_pools *pools, const struct kgc_object *object,
		       unsigned int size_class)
{
	uint32_t index = object->kind * KGC_RUNS_PER_KIND + size_class, number = pools->free_spare;
	struct lk_pool *pool = &pools->pool[index];

	if (number)
		pools->free_spare = spare_at(pools, number)->next;
	else if (lk_vec_extend(&pools->spares, sizeof(struct spare)))
		number = lk_vec_len(&pools->spares, struct spare);
	else
		return false;
	*spare_at(pools, number) = (struct spare){ (uintptr_t)object->base, pool->spare, index };
	lk_store(&pool->spare, number);
	return true;
}

void *lk_take_spare(struct kgc_heap *heap, struct lk_pool *pool)
{
	struct lk_pools *pools = &heap->pools;
	uint32_t number = pool->spare;
	struct spare spare;

	if (!number)
		return NULL;
	spare = *spare_at(pools, number);
	lk_store(&pool->spare, spare.next);
	*spare_at(pools, number) = (struct spare){ .next = pools->free_spare };
	pools->free_spare = number;
	note_freed(heap, spare.object, false);
	return (void *)spare.object;
}

bool lk_spares_retire(struct kgc_heap *heap)
{
	struct lk_pools *pools = &heap->pools;
	struct spare *spare;

	if (!lk_vec_reserve(&heap->freed, heap->freed.used + pools->spares.used))
		return false;
	lk_vec_for_each(spare, &pools->spares) {
		if (!spare->object)
			continue;
		lk_vec_push(&heap->freed, (uint64_t)spare->object);
		lk_store(&pools->pool[spare->pool].spare, 0);
	}
	lk_vec_consume(&pools->spares, pools->spares.used);
	pools->free_spare = 0;
	return true;
}

void lk_frees_taken(struct kgc_heap *heap, size_t count)
{
	for (size_t i = 0; i < count; i++)
		note_freed(heap, ((uint64_t *)heap->freed.data)[i], false);
	lk_vec_consume(&heap->freed, count * sizeof(uint64_t));
}

static bool give_pages_back(struct kgc_heap *heap, const struct kgc_object *object)
{
	struct kgc_ioc_sweep arg = { .size = sizeof(arg), .large = (uintptr_t)object->base };

	if (lk_call(heap, KGC_IOC_SWEEP, &arg))
		return false;
	/* As much can be allocated again without bringing the next pause nearer. */
	lk_store(&heap->charged, heap->charged - MIN(heap->charged, object->size));
	return true;
}

/* The profile has to see each object die, and the journal may name a block that was relabelled. */
static bool may_reuse(const struct kgc_heap *heap, uintptr_t block)
{
	const struct lk_notes *notes = lk_notes_of(heap, block);

	return notes && !lk_bit(notes->relabelled, lk_page_in_chunk(block)) && !heap->profile &&
	       !lk_load(&heap->status->options[KGC_OPT_PROFILE]) && !heap->stopped;
}

static int release(struct kgc_heap *heap, void *address, bool now)
{
	struct kgc_object object;
	struct lk_slot slot;
	int error;

	/* What a finalizer can reach may be gone already, and its slot about to be reused. */
	if (heap->finalizing)
		return 0;
	if (!lk_lookup(heap, address, &object, &slot) || object.base != address)
		return lk_check_object_start(heap, address, "the object to free");
	error = lk_hashes_forget(heap, address);
	if (error)
		return error;

	now = now && may_reuse(heap, slot.block);
	if (now && slot.size_class == KGC_CLASS_LARGE) {
		if (give_pages_back(heap, &object))
			return 0;
		now = false;
	}
	if (!(now && keep_spare(&heap->pools, &object, slot.size_class)) &&
	    !lk_vec_push(&heap->freed, (uint64_t)address))
		return lk_no_memory();
	note_freed(heap, (uintptr_t)address, true);
	return 0;
}

static int lock_and_release(struct kgc_heap *heap, void *object, bool now)
{
	int error;

	if (!object)
		return 0;
	lk_lock(heap);
	error = release(heap, object, now);
	lk_unlock(heap);
	return error;
}

int kgc_free(struct kgc_heap *heap, void *object)
{
	return lock_and_release(heap, object, false);
}

int kgc_free_now(struct kgc_heap *heap, void *object)
{
	return lock_and_release(heap, object, true);
}

int kgc_heap_sweep(struct kgc_heap *heap, unsigned int flags)
{
	struct kgc_ioc_sweep arg = { .size = sizeof(arg), .flags = flags };
	int error;

	if (flags & ~KGC_SWEEP_TRIM)
		return lk_fail(-EINVAL, "%#x is neither 0 nor KGC_SWEEP_TRIM", flags);
	lk_lock(heap);
	error = lk_call(heap, KGC_IOC_SWEEP, &arg);
	lk_unlock(heap);
	return error ? lk_fail_to(error, "sweep") : 0;
}
