// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Questions about objects, and checks of pointers to them. */
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/objects.h"

static void fail_same_obj(void *p, void *q)
{
	lgc_die("GC_same_obj: %p and %p are not in the same object", p, q);
}

static void fail_visible(void *slot)
{
	lgc_die("GC_is_visible: the word at %p is not traced", slot);
}

void (*GC_same_obj_print_proc)(void *, void *) = fail_same_obj;
void (*GC_is_visible_print_proc)(void *) = fail_visible;

static struct kgc_object object_at(const void *address)
{
	struct kgc_object object;

	return lgc_heap && kgc_lookup_slot(lgc_heap, address, &object) ? object :
									 (struct kgc_object){};
}

void *GC_base(void *address)
{
	return object_at(address).base;
}

size_t GC_size(const void *address)
{
	return object_at(address).size;
}

int GC_get_kind_and_size(const void *address, size_t *size)
{
	struct kgc_object object = object_at(address);

	if (size)
		*size = object.size;
	return lgc_owners[object.kind];
}

int GC_is_heap_ptr(const void *address)
{
	return lgc_heap && (uintptr_t)address - (uintptr_t)kgc_heap_base(lgc_heap) <
				   kgc_heap_status(lgc_heap)->top;
}

/* Slots that are handed to a thread and not yet used count as objects. */
void lgc_for_objects(void (*fn)(const struct kgc_object *object, void *data), void *data)
{
	char *base = kgc_heap_base(lgc_need_heap()), *window = base + kgc_heap_reserved(lgc_heap);
	size_t top = kgc_heap_status(lgc_heap)->top, offset = 0;

	while (offset < top) {
		const struct kgc_map *map =
			(void *)(window + KGC_MAP_OFFSET(offset / KGC_CHUNK_SIZE));
		uint64_t page = map->pages[offset / KGC_PAGE_SIZE % KGC_CHUNK_PAGES];
		struct kgc_object object;

		if (KGC_DESC_CLASS(page) == KGC_CLASS_FREE) {
			offset = (offset + KGC_PAGE_SIZE) & -KGC_PAGE_SIZE;
		} else if (kgc_lookup_slot(lgc_heap, base + offset, &object)) {
			fn(&object, data);
			offset = (char *)object.base - base + object.size;
		} else {
			offset += KGC_GRANULE;
		}
	}
}

/* A word outside the heap may be on some thread's stack, so it passes. */
void *GC_is_visible(void *slot)
{
	struct kgc_object object = object_at(slot);
	const struct lgc_kind *kind = &lgc_kinds[lgc_owners[object.kind]];

	if ((uintptr_t)slot % WORD || (object.base && !kind->descr && !kind->add_size))
		GC_is_visible_print_proc(slot);
	return slot;
}

void *GC_same_obj(void *p, void *q)
{
	if (GC_base(p) != GC_base(q))
		GC_same_obj_print_proc(p, q);
	return p;
}

void *GC_pre_incr(void **pointer, ptrdiff_t bytes)
{
	*pointer = GC_is_valid_displacement(GC_same_obj((char *)*pointer + bytes, *pointer));
	return *pointer;
}

void *GC_post_incr(void **pointer, ptrdiff_t bytes)
{
	void *before = *pointer;

	GC_pre_incr(pointer, bytes);
	return before;
}
