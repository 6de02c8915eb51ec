// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Explicit release. The collector reuses a slot only after a pause, so a thread keeps some of the
 * uncollectable objects that it frees, to hand out again: with libgccpp they are all of new and
 * delete.
 */
#include "libgc.h"

#include <string.h>

#define MAX_SPARE_SIZE ((LGC_SPARE_CLASSES - 1) * KGC_GRANULE)
#define MAX_SPARES 256

void *lgc_take_spare(struct lgc_thread *self, size_t bytes)
{
	struct lgc_spares *spares;
	void *object;

	if (bytes - 1 >= MAX_SPARE_SIZE)
		return NULL;
	spares = &self->spare[kgc_size_class(bytes)];
	object = spares->first;
	if (object) {
		spares->first = GC_NEXT(object);
		spares->count--;
		GC_NEXT(object) = NULL;
	}
	return object;
}

static bool keep_spare(struct lgc_thread *self, const struct kgc_object *object)
{
	struct lgc_spares *spares;

	if (!self || object->size > MAX_SPARE_SIZE)
		return false;
	spares = &self->spare[object->size / KGC_GRANULE];
	if (spares->count == MAX_SPARES)
		return false;
	if (spares->first == object->base)
		lgc_die("GC_free: %p was freed twice", object->base);

	/* It is still a root. */
	memset(object->base, 0, object->size);
	GC_NEXT(object->base) = spares->first;
	spares->first = object->base;
	spares->count++;
	return true;
}

void lgc_free_spares(struct lgc_thread *self)
{
	void *object;

	for (size_t bytes = KGC_GRANULE; bytes <= MAX_SPARE_SIZE; bytes += KGC_GRANULE)
		while ((object = lgc_take_spare(self, bytes)))
			kgc_free(lgc_heap, object);
}

/* The next young pause finds such an object dead by itself, and no disclaim procedure sees it. */
static bool dies_unaided(const struct kgc_object *object)
{
	return object->kind <= KGC_KIND_CONSERVATIVE && object->size <= KGC_MAX_SMALL &&
	       !(object->state & KGC_STATE_OLD) && !lgc_needs_disclaimer(lgc_owners[object->kind]);
}

static void release(const struct kgc_object *object)
{
	struct lgc_thread *self = lgc_self;
	int kind = lgc_owners[object->kind];

	if (likely(self))
		self->freed_bytes += object->size;
	if (likely(dies_unaided(object)))
		return;
	if (kind == LGC_UNCOLLECTABLE || kind == LGC_ATOMIC_UNCOLLECTABLE)
		__atomic_fetch_sub(&GC_non_gc_bytes, object->size, __ATOMIC_RELAXED);
	if (kind == LGC_UNCOLLECTABLE && keep_spare(self, object))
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
