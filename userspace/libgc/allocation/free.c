// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Explicit release. */
#include "libgc/allocation/alloc.h"
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/guards.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/objects.h"
#include "libgc/threads/threads.h"

#include <string.h>

/* The profiler has to see each object die. What is freed during a pause may be reused by that. */
static bool may_recycle(void)
{
	return !__atomic_load_n(&lgc_pausing, __ATOMIC_RELAXED) &&
	       !kgc_heap_status(lgc_heap)->options[KGC_OPT_PROFILE];
}

static noinline void release_locked(const struct kgc_object *object)
{
	lgc_guard();

	if (may_recycle()) {
		lgc_share(object, lgc_collects_by_itself());
		return;
	}
	/* It has to last until the next pause hears of this, and to mean nothing to a callback. */
	if (lgc_is_marking()) {
		memset(object->base, 0, object->size);
		lgc_set_mark(object->base, true);
	}
	/* Left as it is, a failure would keep the object, which is safe. */
	kgc_free(lgc_heap, object->base);
}

static noinline void drop_guards(const struct kgc_object *object)
{
	lgc_guard();

	lgc_drop_guards(object);
}

static void release(const struct kgc_object *object)
{
	int kind = lgc_owners[object->kind];

	if (likely(lgc_self))
		lgc_self->freed_bytes += object->size;
	else
		GC_incr_bytes_freed(object->size);
	if (lgc_is_uncollectable(kind))
		__atomic_fetch_sub(&GC_non_gc_bytes, object->size, __ATOMIC_RELAXED);
	if (unlikely(lgc_debugging))
		drop_guards(object);
	if (unlikely(lgc_needs_disclaimer(kind)))
		kgc_set_finalizer(lgc_heap, object->base, NULL, NULL);
	if (likely(lgc_bumper && object->kind < LGC_BINNED_KINDS && object->size <= KGC_MAX_SMALL &&
		   may_recycle()))
		lgc_bin(lgc_bumper, &lgc_self->bins, object);
	else
		release_locked(object);
}

static void find(void *pointer, struct kgc_object *object, const char *caller)
{
	if (unlikely(!lgc_heap || !kgc_lookup_slot(lgc_heap, pointer, object)))
		lgc_die("%s: %p is not an object in the collected heap", caller, pointer);
}

void GC_free(void *pointer)
{
	struct kgc_object object;

	if (!pointer)
		return;
	find(pointer, &object, __func__);
	release(&object);
}

void *GC_realloc(void *pointer, size_t size)
{
	struct kgc_object object;
	size_t room;
	void *moved;
	int kind;

	if (!pointer)
		return GC_malloc(size);
	find(pointer, &object, __func__);
	if (!size) {
		release(&object);
		return NULL;
	}

	kind = lgc_owners[object.kind];
	room = (char *)object.base + object.size - (char *)pointer;
	if (size <= room - lgc_extra && (size >= room / 2 || room == KGC_GRANULE)) {
		/* If it grows again, the part that it gives up now must read as zeroes. */
		if (!lgc_kinds[kind].uncleared)
			memset((char *)pointer + size, 0, room - size);
		return pointer;
	}

	if (size > room - lgc_extra && pointer == object.base && lgc_extend(&object, size))
		return pointer;
	moved = GC_malloc_kind(size, kind);
	if (!moved)
		return NULL;
	memcpy(moved, pointer, size < room ? size : room);
	release(&object);
	return moved;
}
