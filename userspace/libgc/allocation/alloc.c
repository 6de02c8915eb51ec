// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The allocators. No lock is held and no pause is deferred when a hook of the program's runs. */
#include "libgc/allocation/alloc.h"
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/threads/threads.h"

#include <errno.h>
#include <stdio.h>

/* Cells that wait on a program's list survive collections, so a longer list only ages them. */
#define LIST_BYTES 4096
/* Clearing the stack costs as much as zeroing such a list, so it waits for sixteen. */
#define CLEARING_BYTES (16 * LIST_BYTES)

static void *return_null(size_t size)
{
	return NULL;
}

GC_oom_func GC_oom_fn = return_null;
GC_word GC_max_retries;

struct request {
	unsigned int native;
	size_t bytes;
	void **list;
};

static void *attempt(const struct request *request)
{
	if (!request->list)
		return kgc_alloc_slow(lgc_self->kgc, request->native, request->bytes);
	/* By the time this returns, a mark procedure may have emptied the list again. */
	return lk_alloc_list(lgc_self->kgc, request->native, request->bytes, LIST_BYTES,
			     request->list);
}

/* libkgc has tried a full collection, unless the program's settings refused it one. */
static noinline void *retry(const struct request *request)
{
	GC_word retries = lgc_add(GC_max_retries, lgc_collections_held_back());
	void *object = NULL;

	if (errno != ENOMEM && errno != EDQUOT)
		lgc_die("%s", kgc_error());
	if (request->bytes > KGC_MAX_OBJECT)
		return NULL;
	if (lgc_serve_finalizers())
		retries = lgc_add(retries, 1);
	while (!object && !GC_dont_gc && retries--) {
		lgc_collect_for_memory();
		object = attempt(request);
	}
	return object;
}

static void follow_up(void)
{
	lgc_note_size();
	if (unlikely(__atomic_load_n(&lgc_finalizers_due, __ATOMIC_RELAXED)))
		lgc_serve_finalizers();
}

static void *serve(void *request)
{
	void *object = attempt(request) ?: retry(request);

	follow_up();
	return object;
}

/* During one, giving a large object back or growing one would stop the marker or finish its sweep. */
static bool is_between_cycles(void)
{
	return __atomic_load_n(&kgc_heap_status(lgc_heap)->cycle, __ATOMIC_RELAXED) ==
	       KGC_CYCLE_IDLE;
}

/* A finalizer may have unregistered the thread. */
static bool clearing_is_due(struct lgc_thread *self, size_t bytes)
{
	if (!self)
		return false;
	self->since_clearing += bytes < LIST_BYTES ? LIST_BYTES : bytes;
	if (self->since_clearing < CLEARING_BYTES)
		return false;
	self->since_clearing = 0;
	return true;
}

static void *allocate(unsigned int native, size_t bytes, void **list)
{
	struct request request = { native, bytes ?: 1, list };
	int saved = errno;
	void *object;

	if (!lgc_collects_by_itself())
		lgc_release_large(SIZE_MAX);
	else if (bytes > KGC_MAX_SMALL && is_between_cycles())
		lgc_release_large(bytes);
	if (likely(lgc_bumper) || !lk_is_blocking(lgc_need_thread()->kgc))
		object = serve(&request);
	else
		object = GC_call_with_gc_active(serve, &request);
	/*
	 * Our dead frames hold addresses that objects are about to get, and the program's those of old
	 * ones. Either can become an unset variable of a lasting frame, and keep a large structure for good.
	 */
	if (clearing_is_due(lgc_self, bytes))
		GC_clear_stack(NULL);
	errno = object ? saved : ENOMEM;
	return object;
}

bool lgc_extend(const struct kgc_object *object, size_t size)
{
	size_t more = lgc_add(size, lgc_extra) - object->size;
	int saved = errno;
	bool grown;

	if (object->size <= KGC_MAX_SMALL || object->kind > KGC_KIND_CONSERVATIVE || !lgc_bumper ||
	    !is_between_cycles())
		return false;
	grown = kgc_extend(lgc_bumper, object->base, more, more);
	follow_up();
	errno = saved;
	return grown;
}

/* Leaves pauses deferred if it returns NULL. */
static inline void *bump(struct kgc_thread *thread, unsigned int native, unsigned int size_class,
			 size_t bytes)
{
	struct kgc_run *run = likely(native < LK_INLINE_KINDS) ?
				      &thread->runs[native][size_class] :
				      lk_outer_run(thread, native, size_class);
	uintptr_t object;

	kgc_defer_begin(thread);
	object = run->cursor;
	if (unlikely(object + bytes > run->limit))
		return NULL;
	run->cursor = object + bytes;
	__builtin_prefetch((void *)(object + KGC_PRIVATE_PREFETCH_BYTES), 1);
	if (!object)
		__builtin_unreachable();
	return (void *)object;
}

static void *take(unsigned int native, size_t bytes)
{
	struct kgc_thread *thread = lgc_bumper;
	void *object;

	if (likely(thread && bytes <= KGC_MAX_SMALL)) {
		unsigned int size_class = kgc_size_class(bytes ?: 1);
		size_t size = KGC_CLASS_SIZE(size_class);

		/* Zeroing is most of the cost at these sizes, and a freed object may be in the cache. */
		kgc_defer_begin(thread);
		object = lgc_reuse_binned(&lgc_self->bins, native, size_class) ?:
				 bump(thread, native, size_class, size);
		if (unlikely(!object))
			object = lk_alloc_in_next_run(thread, native, size_class);
		object = kgc_defer_end(thread, object);
		if (likely(object))
			return object;
	}
	return lgc_reuse_shared(thread ? &lgc_self->bins : NULL, native, bytes) ?:
		       allocate(native, bytes, NULL);
}

void *lgc_alloc_native(unsigned int native, size_t bytes)
{
	void *object = take(native, bytes);

	if (unlikely(lgc_needs_disclaimer(lgc_owners[native])) && object)
		lgc_arm_disclaimer(object, lgc_owners[native]);
	return object;
}

/* A descriptor that counts from the object's end is a different layout in each size. */
static unsigned int native_of(int index, size_t bytes)
{
	const struct lgc_kind *kind = lgc_kind(index, "GC_generic_malloc");
	int native = -1;

	if (kind->add_size && (GC_signed_word)kind->descr < 0 && bytes <= KGC_MAX_SMALL)
		native = lgc_native_for(index, kind->descr + lgc_round_size(bytes), 0);
	return native < 0 ? kind->native : native;
}

static void *alloc_uncollectable(int kind, size_t size)
{
	void *object = lgc_alloc_native(lgc_kinds[kind].native, size);

	if (object)
		__atomic_fetch_add(&GC_non_gc_bytes, lgc_round_size(size), __ATOMIC_RELAXED);
	return object;
}

static void *alloc_exactly(int kind, size_t bytes)
{
	if (lgc_is_uncollectable(kind))
		return alloc_uncollectable(kind, bytes);
	return lgc_alloc_native(native_of(kind, bytes), bytes);
}

void *lgc_alloc_kind(int kind, size_t size)
{
	lgc_need_thread();
	return alloc_exactly(kind, lgc_is_uncollectable(kind) ? size : lgc_add(size, lgc_extra));
}

void *lgc_out_of_memory(size_t size)
{
	char format[320];

	/* A warning has one argument, and libkgc's messages hold no per cent sign. */
	snprintf(format, sizeof(format),
		 "GC Warning: Out of memory for an object of %%lu bytes: %s\n", kgc_error());
	if (lgc_heap)
		lk_allocation_failed(lgc_heap, size);
	lgc_warn(format, size);
	return GC_oom_fn(size);
}

static noinline void *malloc_slowly(size_t size, int kind)
{
	return lgc_alloc_kind(kind, size) ?: lgc_out_of_memory(size);
}

/* For when bump() fails. In a block that is being reused, that is every few objects. */
static noinline void *malloc_in_next_run(size_t size, int kind, unsigned int native)
{
	unsigned int size_class = lgc_sizes[size].size_class;
	void *object = lgc_reuse_binned(&lgc_self->bins, native, size_class) ?:
			       lk_alloc_in_next_run(lgc_bumper, native, size_class);

	return kgc_defer_end(lgc_bumper, object) ?: malloc_slowly(size, kind);
}

static __always_inline void *malloc_quickly(size_t size, int kind, unsigned int native)
{
	struct kgc_thread *thread = lgc_bumper;
	void *object;

	if (unlikely(size > LGC_MAX_TABULATED || !thread))
		return malloc_slowly(size, kind);
	object = bump(thread, native, lgc_sizes[size].size_class, lgc_sizes[size].bytes);
	if (unlikely(!object))
		return malloc_in_next_run(size, kind, native);
	return kgc_defer_end(thread, object);
}

void *GC_malloc(size_t size)
{
	return malloc_quickly(size, GC_I_NORMAL, KGC_KIND_CONSERVATIVE);
}

void *GC_malloc_atomic(size_t size)
{
	return malloc_quickly(size, GC_I_PTRFREE, KGC_KIND_POINTER_FREE);
}

void *GC_malloc_kind(size_t size, int kind)
{
	if (unlikely((unsigned int)kind >= LGC_MAX_KINDS || !lgc_kinds[kind].plain))
		return malloc_slowly(size, kind);
	return malloc_quickly(size, kind, lgc_kinds[kind].native);
}

/* With libgccpp this is operator new, which mostly gets what was just deleted. */
void *GC_malloc_uncollectable(size_t size)
{
	struct kgc_thread *thread = lgc_bumper;
	unsigned int size_class;
	void *object;

	if (unlikely(!thread || size - 1 >= KGC_MAX_SMALL))
		return malloc_slowly(size, LGC_UNCOLLECTABLE);
	size_class = kgc_size_class(size);
	kgc_defer_begin(thread);
	object = lgc_reuse_binned(&lgc_self->bins, LGC_UNCOLLECTABLE, size_class);
	object = kgc_defer_end(thread, object);
	if (!object)
		return malloc_slowly(size, LGC_UNCOLLECTABLE);
	__atomic_fetch_add(&GC_non_gc_bytes, KGC_CLASS_SIZE(size_class), __ATOMIC_RELAXED);
	return object;
}

void *GC_malloc_atomic_uncollectable(size_t size)
{
	return malloc_slowly(size, LGC_ATOMIC_UNCOLLECTABLE);
}

/* Promising to point near an object's start buys nothing here, and nor does a global free list. */
#define SAME_AS(function) __attribute__((alias(#function)))
void *GC_malloc_stubborn(size_t size) SAME_AS(GC_malloc);
void *GC_malloc_ignore_off_page(size_t size) SAME_AS(GC_malloc);
void *GC_malloc_atomic_ignore_off_page(size_t size) SAME_AS(GC_malloc_atomic);
void *GC_malloc_kind_global(size_t size, int kind) SAME_AS(GC_malloc_kind);
void *GC_generic_malloc(size_t size, int kind) SAME_AS(GC_malloc_kind);
void *GC_generic_malloc_ignore_off_page(size_t size, int kind) SAME_AS(GC_malloc_kind);
void *GC_generic_malloc_uncollectable(size_t size, int kind) SAME_AS(GC_malloc_kind);
void *GC_generic_or_special_malloc(size_t size, int kind) SAME_AS(GC_malloc_kind);

void GC_generic_malloc_many(size_t bytes, int kind, void **list)
{
	lgc_need_thread();
	/* Only single objects are recycled, and with no pause nothing else reuses what was freed. */
	if (likely(lgc_kind(kind, __func__)->plain && !GC_find_leak &&
		   (lgc_collects_by_itself() ||
		    !lgc_may_reuse(&lgc_self->bins, lgc_kinds[kind].native, bytes)))) {
		if (allocate(lgc_kinds[kind].native, bytes, list))
			return;
		*list = NULL;
	} else {
		*list = alloc_exactly(kind, bytes);
		if (*list) {
			GC_NEXT(*list) = NULL;
			return;
		}
	}
	/* The inline allocators, Guile's among them, go on to call GC_oom_fn themselves. */
	lk_allocation_failed(lgc_heap, bytes);
}

void *GC_malloc_many(size_t size)
{
	void *list = NULL;

	lgc_need_thread();
	GC_generic_malloc_many(lgc_add(size, lgc_extra), GC_I_NORMAL, &list);
	return list;
}

/* clang-format off */
LGC_CALLBACK_ACCESSORS(GC_oom_func, oom_fn, GC_oom_fn)
LGC_ACCESSORS(GC_word, max_retries, GC_max_retries)
LGC_ACCESSORS(GC_word, non_gc_bytes, GC_non_gc_bytes)
/* clang-format on */
