// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Allocation, when the thread's run is used up. This is where pauses start. */
#include "heap.h"

#include <errno.h>
#include <string.h>

/* Last resorts that may fail because other threads took the memory first. */
#define MAX_RACES 16

static bool out_of_memory(int error)
{
	return error == -ENOMEM || error == -EDQUOT;
}

/*
 * On success the heap's lock is held, and otherwise @contested says whether another thread has been
 * given memory since the last collection.
 */
static int take(struct kgc_heap *heap, const struct kgc_order *order, struct kgc_grant *grant,
		bool *contested)
{
	int error;

	lk_lock(heap);
	error = lk_pool_take(heap, order, grant);
	if (error) {
		*contested = heap->taken;
		lk_unlock(heap);
		return error;
	}
	lk_store(&heap->taken, heap->taken + lk_grant_bytes(order, grant));
	lk_store(&heap->taken_ever, heap->taken_ever + lk_grant_bytes(order, grant));
	return 0;
}

/* Collects as much as it takes to get a block. On success the heap's lock is held. */
static int obtain(struct kgc_heap *heap, const struct kgc_order *order, struct kgc_grant *grant)
{
	unsigned int flags = KGC_PAUSE_NO_MEMORY;
	bool contested;
	int error;

	error = lk_pause_if_due(heap);
	if (error && !out_of_memory(error))
		return error;

	for (int pauses = 0;; pauses++) {
		int failure = take(heap, order, grant, &contested);

		if (!failure)
			return 0;
		if (!out_of_memory(failure) || (pauses >= 2 && !contested) || pauses > MAX_RACES)
			return lk_fail_to(failure, "allocate");
		error = lk_pause(heap, KGC_PAUSE_FULL, flags);
		if (error == -EAGAIN)
			return lk_fail_to(failure, "allocate while collection is disabled");
		if (error)
			return error;
		flags |= KGC_PAUSE_CLEAR_SOFT | KGC_PAUSE_RELEASE;
	}
}

static int check_request(const struct kgc_heap *heap, unsigned int kind, size_t size)
{
	if (kind >= lk_load_acquire(&heap->nr_kinds))
		return lk_fail(-ENOENT, "cannot allocate: the heap has no kind %u", kind);
	if (kind == KGC_KIND_CONSERVATIVE && heap->flags & KGC_HEAP_MOVING)
		return lk_fail(-EINVAL, "a moving heap cannot hold conservative objects");
	if (heap->kinds[kind].scan == KGC_SCAN_REFERENCE && size < KGC_REF_WORDS * sizeof(void *))
		return lk_fail(-EINVAL, "a reference object has at least %d words", KGC_REF_WORDS);
	if (size <= KGC_MAX_SMALL)
		return 0;
	if (size > MIN(KGC_MAX_OBJECT, heap->reserved))
		return lk_fail(-ENOMEM,
			       "cannot allocate %zu bytes: the heap's largest object is %llu", size,
			       MIN(KGC_MAX_OBJECT, heap->reserved));
	if (heap->kinds[kind].scan == KGC_SCAN_REFERENCE)
		return lk_fail(-EINVAL, "a reference object has at most %d bytes", KGC_MAX_SMALL);
	return 0;
}

static void *alloc_large(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	struct kgc_order order = { kind, KGC_CLASS_LARGE, roundup(size, KGC_PAGE_SIZE) };
	struct kgc_heap *heap = thread->heap;
	struct kgc_grant grant;
	bool zeroed;

	if (obtain(heap, &order, &grant))
		return NULL;
	lk_store(&heap->charged, heap->charged + order.bytes);
	zeroed = grant.flags & KGC_GRANT_ZEROED || heap->kinds[kind].unzeroed;
	kgc_defer_begin(thread);
	lk_unlock(heap);
	if (!zeroed)
		memset((void *)(uintptr_t)grant.address, 0, order.bytes);
	return kgc_defer_end(thread, (void *)(uintptr_t)grant.address);
}

/* Returns a run with room in it, and stops deferred so that no pause takes it away, or NULL. */
static struct kgc_run *get_run(struct kgc_thread *thread, unsigned int kind,
			       unsigned int size_class)
{
	struct kgc_order order = { .kind = kind, .size_class = size_class };
	struct kgc_run *run = &thread->runs[kind][size_class];
	struct lk_thread *self = lk_thread_of(thread);
	struct kgc_grant grant;

	kgc_defer_begin(thread);
	while (run->cursor == run->limit && !lk_run_advance(thread, kind, size_class)) {
		kgc_defer_end(thread, NULL);
		if (obtain(thread->heap, &order, &grant))
			return NULL;
		/* A pause's hook may have allocated, and left the thread a block of this class. */
		if (run->cursor == run->limit && !lk_run_advance(thread, kind, size_class))
			lk_run_install(self, &order, &grant);
		else
			lk_pool_put_back(thread->heap, &order, &grant);
		kgc_defer_begin(thread);
		lk_unlock(thread->heap);
	}
	return run;
}

/* The inline part may have left stops deferred. */
void *kgc_alloc_slow(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	unsigned int size_class;
	struct kgc_run *run;
	uintptr_t object;

	kgc_defer_end(thread, NULL);
	if (check_request(thread->heap, kind, size))
		return NULL;
	if (size > KGC_MAX_SMALL)
		return alloc_large(thread, kind, size);

	size_class = kgc_size_class(size ?: 1);
	run = get_run(thread, kind, size_class);
	if (!run)
		return NULL;
	object = run->cursor;
	run->cursor += KGC_CLASS_SIZE(size_class);
	return kgc_defer_end(thread, (void *)object);
}

size_t lk_alloc_list(struct kgc_thread *thread, unsigned int kind, size_t size, size_t max_bytes,
		     void **list)
{
	unsigned int size_class;
	struct kgc_run *run;
	void **link = list;
	size_t count = 0;

	*list = NULL;
	if (check_request(thread->heap, kind, size))
		return 0;
	if (size > KGC_MAX_SMALL) {
		*list = alloc_large(thread, kind, size);
		if (*list)
			*(void **)*list = NULL;
		return !!*list;
	}

	size_class = kgc_size_class(size ?: 1);
	size = KGC_CLASS_SIZE(size_class);
	run = get_run(thread, kind, size_class);
	if (!run)
		return 0;
	do {
		uintptr_t cell = run->cursor, limit = run->limit;

		do {
			*link = (void *)cell;
			link = (void **)cell;
			cell += size;
		} while (++count * size < max_bytes && cell < limit);
		run->cursor = cell;
	} while (count * size < max_bytes && lk_run_advance(thread, kind, size_class));
	*link = NULL;
	kgc_defer_end(thread, *list);
	return count;
}

uint64_t lk_bytes_since_collection(const struct kgc_heap *heap)
{
	return lk_load(&heap->taken);
}

uint64_t lk_bytes_ever(const struct kgc_heap *heap)
{
	return lk_load(&heap->taken_ever);
}
