// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Explicit release. */
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/spares.h"
#include "libgc/threads/threads.h"

#include <string.h>

/*
 * A disclaim procedure has to see each object die, and so has the profiler. What a hook frees during a
 * pause would stay in its bin while the collector reused it.
 */
static bool may_recycle(const struct kgc_object *object)
{
	return object->kind <= KGC_KIND_CONSERVATIVE &&
	       !lgc_needs_disclaimer(lgc_owners[object->kind]) &&
	       !__atomic_load_n(&lgc_pausing, __ATOMIC_RELAXED) &&
	       !kgc_heap_status(lgc_heap)->options[KGC_OPT_PROFILE];
}

static void release(const struct kgc_object *object)
{
	struct lgc_thread *self = lgc_self;
	int kind = lgc_owners[object->kind];

	if (likely(self))
		self->freed_bytes += object->size;
	/* A pause may go ahead without a thread that has not registered. */
	if (likely(self && self->registered && lgc_bumper && may_recycle(object))) {
		lgc_recycle(lgc_bumper, &self->bins, object);
		return;
	}
	if (kind == LGC_UNCOLLECTABLE || kind == LGC_ATOMIC_UNCOLLECTABLE)
		__atomic_fetch_sub(&GC_non_gc_bytes, object->size, __ATOMIC_RELAXED);
	if (kind == LGC_UNCOLLECTABLE && self && lgc_keep_spare(self->spare, object))
		return;
	if (lgc_needs_disclaimer(kind))
		kgc_set_finalizer(lgc_heap, object->base, NULL, NULL);
	/* Left as it is, a failure would keep the object, which is safe. */
	kgc_free(lgc_heap, object->base);
}

static void find(void *pointer, struct kgc_object *object, const char *caller)
{
	if (unlikely(!lgc_heap || !kgc_lookup(lgc_heap, pointer, object)))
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

	moved = GC_malloc_kind(size, kind);
	if (!moved)
		return NULL;
	memcpy(moved, pointer, size < room ? size : room);
	release(&object);
	return moved;
}
