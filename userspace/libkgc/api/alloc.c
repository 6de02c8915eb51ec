// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Allocation, when the thread's run is used up. This is where pauses start. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/pause/pause.h"

#include <errno.h>
#include <string.h>

/* Last resorts that may fail because other threads took the memory first. */
#define MAX_RACES 16
#define LAST_RESORT (KGC_PAUSE_CLEAR_SOFT | KGC_PAUSE_RELEASE)
/* Up to this many threads, a block of each size class for each is too little to save. */
#define FEW_THREADS 4
/* In an object of this size, pages that were never used may well stay unused. */
#define SPARSE_BYTES KGC_CHUNK_SIZE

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
	error = lk_finalize_dead(heap) ?: lk_pool_take(heap, order, grant);
	if (error) {
		*contested = heap->taken != heap->taken_before;
		lk_unlock(heap);
		return error;
	}
	lk_store(&heap->taken, heap->taken + lk_grant_bytes(order, grant));
	return 0;
}

/* For an allocation whose error is set. */
static void *fail(struct kgc_heap *heap, size_t size)
{
	if (out_of_memory(-errno) && !heap->embedding.reports_failures)
		lk_allocation_failed(heap, size);
	return NULL;
}

/* Collects as much as it takes to get a block. On success the heap's lock is held. */
static int obtain(struct kgc_heap *heap, const struct kgc_order *order, struct kgc_grant *grant)
{
	unsigned int flags = KGC_PAUSE_NO_MEMORY;
	bool contested, crawls;
	int error;

	error = lk_pause_if_due(heap);
	if (error && !out_of_memory(error))
		return error;

	for (int pauses = 0;; pauses++) {
		int failure = take(heap, order, grant, &contested);

		if (!failure || failure == -EDEADLK)
			return failure;
		if (!out_of_memory(failure) || (pauses >= 2 && !contested) || pauses > MAX_RACES)
			return lk_fail_to_allocate(heap, failure, order->bytes, "allocate");
		/* Before it is told, a program loses its soft references. */
		crawls = !pauses && lk_crawls(heap);
		error = lk_pause(heap, KGC_PAUSE_FULL, flags | (crawls ? LAST_RESORT : 0));
		if (!error && crawls && lk_load(&heap->status->starved))
			return lk_fail_to_allocate(heap, failure, order->bytes, "allocate");
		if (error == -EAGAIN)
			return lk_fail_to_allocate(heap, failure, order->bytes,
						   "allocate while collection is disabled");
		if (error)
			return error;
		flags |= LAST_RESORT;
	}
}

static int check_request(const struct kgc_heap *heap, unsigned int kind, size_t size)
{
	if (kind >= lk_load_acquire(&heap->nr_kinds))
		return lk_fail(-ENOENT, "cannot allocate: the heap has no kind %u", kind);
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

/* Reading a page that was never written does not make it resident. */
void lk_zero_large(char *object, size_t bytes)
{
	if (bytes < SPARSE_BYTES) {
		memset(object, 0, bytes);
		return;
	}
	for (char *page = object; page < object + bytes; page += KGC_PAGE_SIZE) {
		if (*page || memcmp(page, page + 1, KGC_PAGE_SIZE - 1) != 0)
			memset(page, 0, KGC_PAGE_SIZE);
	}
}

static void *alloc_large(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	struct kgc_order order = { kind, KGC_CLASS_LARGE, roundup(size, KGC_PAGE_SIZE) };
	struct kgc_heap *heap = thread->heap;
	uint64_t interval = lk_load(&heap->status->options[KGC_OPT_PROFILE]);
	struct kgc_grant grant = {};
	void *object;
	bool zeroed;

	if (obtain(heap, &order, &grant))
		return NULL;
	lk_store(&heap->charged, heap->charged + order.bytes);
	zeroed = grant.flags & KGC_GRANT_ZEROED || heap->kinds[kind].unzeroed;
	lk_note_frontier(heap, grant.address, 0);
	kgc_defer_begin(thread);
	lk_unlock(heap);
	if (!zeroed)
		lk_zero_large((void *)(uintptr_t)grant.address, order.bytes);
	object = kgc_defer_end(thread, (void *)(uintptr_t)grant.address);
	if (interval && !lk_dice_gap(order.bytes, interval))
		return lk_sample(heap, object, order.bytes, interval);
	return object;
}

/* Gives the cursor a block. On success the heap's lock is held. */
static int replenish(struct lk_allocator *allocator, struct lk_cursor *cursor, unsigned int kind,
		     unsigned int size_class)
{
	struct kgc_order order = { .kind = kind, .size_class = size_class };
	struct kgc_heap *heap = allocator->heap;
	struct kgc_grant grant;
	int error = obtain(heap, &order, &grant);

	if (error)
		return error;
	/* A pause's hook or another thread may have got there first. */
	if (lk_cursor_has_room(cursor)) {
		lk_pool_put_back(heap, &order, &grant);
		lk_store(&heap->taken, heap->taken - lk_grant_bytes(&order, &grant));
	} else {
		lk_cursor_install(allocator, cursor, &order, &grant);
	}
	return 0;
}

/**
 * struct source - a run with room in it, which no pause takes away until it is closed
 * @thread: the caller, with stops deferred
 * @own: its cursor
 * @cursor: that, or the common one, with the heap's lock held
 */
struct source {
	struct kgc_thread *thread;
	struct lk_cursor *own;
	struct lk_cursor *cursor;
};

/* The caller has deferred stops. */
static bool open_own(struct source *source, unsigned int kind, unsigned int size_class)
{
	struct kgc_thread *thread = source->thread;

	source->cursor = source->own;
	while (!lk_cursor_has_room(source->own)) {
		kgc_defer_end(thread, NULL);
		if (replenish(lk_allocator_of(lk_thread_of(thread)), source->own, kind, size_class))
			return false;
		kgc_defer_begin(thread);
		lk_unlock(thread->heap);
	}
	return true;
}

static bool open_common(struct source *source, unsigned int kind, unsigned int size_class)
{
	struct kgc_heap *heap = source->thread->heap;

	kgc_defer_end(source->thread, NULL);
	lk_lock(heap);
	source->cursor = lk_cursor_get(&heap->common, kind, size_class);
	if (!source->cursor) {
		lk_unlock(heap);
		return false;
	}
	while (!lk_cursor_has_room(source->cursor)) {
		lk_unlock(heap);
		if (replenish(&heap->common, source->cursor, kind, size_class))
			return false;
	}
	kgc_defer_begin(source->thread);
	return true;
}

/* Among many threads, at once or in turn, one that allocates little is not worth a block of each size class. */
static bool open_source(struct source *source, unsigned int kind, unsigned int size_class)
{
	struct lk_thread *self = lk_thread_of(source->thread);
	struct lk_cursor *own = lk_cursor_get(lk_allocator_of(self), kind, size_class);

	if (!own)
		return false;
	source->own = own;
	kgc_defer_begin(source->thread);
	if (!own->block && own->served < LK_COMMON_BYTES &&
	    lk_load(&source->thread->heap->world.nr_joined) > FEW_THREADS)
		return open_common(source, kind, size_class);
	return open_own(source, kind, size_class);
}

/* @last is the end of a list that starts at @object, or that object again. */
static void *close_source(struct source *source, void *object, uintptr_t last, size_t bytes)
{
	struct kgc_heap *heap = source->thread->heap;
	const struct lk_cursor *cursor = source->cursor;
	uint32_t size = cursor->size, interval = last == cursor->sample ? cursor->interval : 0;

	if (cursor != source->own) {
		source->own->served = MIN(source->own->served + bytes, LK_COMMON_BYTES);
		lk_unlock(heap);
	}
	object = kgc_defer_end(source->thread, object);
	if (__builtin_expect(interval, 0))
		lk_sample(heap, (void *)last, size, interval);
	return object;
}

/* It is zeroed under the lock, which keeps pauses away. */
static void *reuse(struct kgc_heap *heap, unsigned int kind, unsigned int size_class)
{
	struct lk_pool *pool = &heap->pools.pool[kind * KGC_RUNS_PER_KIND + size_class];
	void *object;

	if (!lk_load(&pool->spare))
		return NULL;
	lk_lock(heap);
	object = lk_take_spare(heap, pool);
	if (object && !heap->kinds[kind].unzeroed)
		memset(object, 0, KGC_CLASS_SIZE(size_class));
	if (object)
		lk_store(&heap->taken, heap->taken + KGC_CLASS_SIZE(size_class));
	lk_unlock(heap);
	return object;
}

/* The inline part may have left stops deferred. */
void *kgc_alloc_slow(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	struct source source = { .thread = thread };
	uintptr_t object;

	kgc_defer_end(thread, NULL);
	if (check_request(thread->heap, kind, size))
		return fail(thread->heap, size);
	if (size > KGC_MAX_SMALL)
		return alloc_large(thread, kind, size) ?: fail(thread->heap, size);

	object = (uintptr_t)reuse(thread->heap, kind, kgc_size_class(size ?: 1));
	if (object)
		return (void *)object;
	if (!open_source(&source, kind, kgc_size_class(size ?: 1)))
		return fail(thread->heap, size);
	object = source.cursor->run->cursor;
	source.cursor->run->cursor += source.cursor->size;
	return close_source(&source, (void *)object, object, source.cursor->size);
}

static __attribute__((noinline)) struct kgc_allocation allocate_slowly(struct kgc_thread *thread,
								       unsigned int kind,
								       size_t size)
{
	void *object = kgc_alloc_slow(thread, kind, size);

	if (size > KGC_MAX_SMALL)
		size = roundup(size, KGC_PAGE_SIZE);
	else
		size = KGC_CLASS_SIZE(kgc_size_class(size ?: 1));
	return (struct kgc_allocation){ object, object ? size : 0 };
}

static __attribute__((noinline)) struct kgc_allocation stop_with(struct kgc_thread *thread,
								 void *object, size_t size)
{
	return (struct kgc_allocation){ kgc_stop(thread, object), size };
}

/* kgc_alloc(), spelled out so that all its calls are tail calls and it needs no frame. */
struct kgc_allocation kgc_allocate(struct kgc_thread *thread, unsigned int kind, size_t size)
{
	unsigned int size_class;
	struct kgc_run *run;
	void *object;

	if (__builtin_expect(size - 1 >= KGC_MAX_SMALL || kind >= KGC_MAX_KINDS, 0))
		return allocate_slowly(thread, kind, size);
	size_class = kgc_size_class(size);
	size = KGC_CLASS_SIZE(size_class);
	run = &thread->runs[kind][size_class];

	kgc_defer_begin(thread);
	object = (void *)run->cursor;
	if (__builtin_expect(run->cursor + size > run->limit, 0))
		return allocate_slowly(thread, kind, size);
	run->cursor += size;
	__builtin_prefetch(object + KGC_PRIVATE_PREFETCH_BYTES, 1);
	__asm__ volatile("" : "+r"(object) : : "memory");
	thread->deferring = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (__builtin_expect(lk_load(&thread->stop_wanted), 0))
		return stop_with(thread, object, size);
	return (struct kgc_allocation){ object, size };
}

/* Until the new part is zeroed, the lock keeps pauses away and @heap->growing hides it from lookups. */
static int add_pages(struct kgc_heap *heap, struct kgc_ioc_extend *arg, size_t *size)
{
	uint64_t page = (arg->object - heap->base) >> KGC_PAGE_SHIFT;
	struct kgc_object object;
	int error;

	if (!kgc_lookup(heap, (void *)(uintptr_t)arg->object, &object) ||
	    (uintptr_t)object.base != arg->object || object.size <= KGC_MAX_SMALL ||
	    heap->kinds[object.kind].scan == KGC_SCAN_CALLBACK || arg->least > arg->most)
		return lk_fail(-EINVAL,
			       "cannot extend %#llx: it takes the start of a large object "
			       "that no callback traces, and least within most",
			       arg->object);
	__atomic_store_n(&heap->growing, page << 32 | object.size >> KGC_PAGE_SHIFT,
			 __ATOMIC_SEQ_CST);
	error = lk_call(heap, KGC_IOC_EXTEND, arg);
	lk_extend_executable(heap);
	if (!error && !(arg->out_flags & KGC_GRANT_ZEROED) && !heap->kinds[object.kind].unzeroed)
		lk_zero_large(object.base + object.size, arg->out_added);
	lk_store_release(&heap->growing, 0);
	if (error)
		return lk_fail_to(error, "extend the object");
	if (!arg->out_added)
		return lk_fail(-ENOSPC, "there is no room after the object");

	heap->refilled_to = lk_load(&heap->status->allocated_bytes);
	lk_store(&heap->taken, heap->taken + arg->out_added);
	lk_store(&heap->charged, heap->charged + arg->out_added);
	*size = object.size + arg->out_added;
	return 0;
}

size_t kgc_extend(struct kgc_thread *thread, void *object, size_t least, size_t most)
{
	struct kgc_ioc_extend arg = { sizeof(arg), 0, (uintptr_t)object, least, most, 0 };
	struct kgc_heap *heap = thread->heap;
	uint64_t interval = lk_load(&heap->status->options[KGC_OPT_PROFILE]);
	struct lk_kept kept;
	size_t size = 0;
	int error;

	lk_keep(thread, &kept, object, NULL);
	error = lk_pause_if_due(heap);
	lk_unkeep(thread, &kept);
	if (error && !out_of_memory(error))
		return 0;
	lk_lock(heap);
	error = lk_finalize_dead(heap) ?: add_pages(heap, &arg, &size);
	lk_unlock(heap);
	if (!error && interval && !lk_dice_gap(arg.out_added, interval))
		lk_sample(heap, object, arg.out_added, interval);
	return size;
}

void *lk_alloc_list(struct kgc_thread *thread, unsigned int kind, size_t size, size_t max_bytes,
		    void **list)
{
	struct source source = { .thread = thread };
	void *first, **link = &first;
	size_t bytes = 0;

	*list = NULL;
	if (check_request(thread->heap, kind, size))
		return NULL;
	if (size > KGC_MAX_SMALL) {
		first = alloc_large(thread, kind, size);
		if (first)
			*(void **)first = NULL;
		return *list = first;
	}

	if (!open_source(&source, kind, kgc_size_class(size ?: 1)))
		return NULL;
	size = source.cursor->size;
	do {
		struct kgc_run *run = source.cursor->run;
		uintptr_t cell = run->cursor, limit = run->limit;

		do {
			*link = (void *)cell;
			link = (void **)cell;
			cell += size;
			bytes += size;
		} while (bytes < max_bytes && cell < limit);
		run->cursor = cell;
	} while (bytes < max_bytes && (uintptr_t)link != source.cursor->sample &&
		 lk_cursor_has_room(source.cursor));
	*link = NULL;
	*list = first;
	return close_source(&source, first, (uintptr_t)link, bytes);
}
