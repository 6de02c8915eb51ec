// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The debugging allocators. The program's pointer lies past a header, and GC_base() before it. */
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/guards.h"
#include "libgc/objects/kinds.h"

#include <errno.h>
#include <gc/gc_gcj.h>
#include <string.h>

#define HEADER sizeof(struct lgc_header)

const size_t GC_debug_header_size = HEADER;

size_t GC_get_debug_header_size(void)
{
	return HEADER;
}

static void find(const void *pointer, struct kgc_object *object, const char *caller)
{
	if (!lgc_heap || !kgc_lookup_slot(lgc_heap, pointer, object))
		lgc_die("%s: %p is not an object in the collected heap", caller, pointer);
}

static void *alloc_guarded(int kind, size_t size, const char *file, int line)
{
	struct kgc_object object;
	void *base;

	lgc_start_debugging();
	base = GC_malloc_kind(lgc_add(size, LGC_GUARD_BYTES), kind);
	if (!base) {
		GC_err_printf("libgc: no memory for %zu bytes (%s:%d)\n", size, file ?: "unknown",
			      line);
		return NULL;
	}
	find(base, &object, "GC_oom_fn");
	if (object.base != base || object.size < lgc_add(size, LGC_GUARD_BYTES))
		lgc_die("GC_oom_fn: %p has no room for %zu bytes and their guards", base, size);

	lgc_guard();
	lgc_add_guards(&object, size, file, line);
	return (char *)base + HEADER;
}

#define ALLOCATOR(name, kind)                                          \
	void *GC_debug_##name(size_t size, const char *file, int line) \
	{                                                              \
		return alloc_guarded(kind, size, file, line);          \
	}

/* clang-format off */
ALLOCATOR(malloc, GC_I_NORMAL)
ALLOCATOR(malloc_atomic, GC_I_PTRFREE)
ALLOCATOR(malloc_atomic_ignore_off_page, GC_I_PTRFREE)
ALLOCATOR(malloc_atomic_uncollectable, LGC_ATOMIC_UNCOLLECTABLE)
ALLOCATOR(malloc_ignore_off_page, GC_I_NORMAL)
ALLOCATOR(malloc_stubborn, GC_I_NORMAL)
ALLOCATOR(malloc_uncollectable, LGC_UNCOLLECTABLE)
/* clang-format on */

void *GC_debug_generic_or_special_malloc(size_t size, int kind, const char *file, int line)
{
	return alloc_guarded(kind, size, file, line);
}

void *GC_debug_malloc_replacement(size_t size)
{
	return alloc_guarded(GC_I_NORMAL, size, NULL, 0);
}

void *GC_debug_gcj_malloc(size_t size, void *vtable, const char *file, int line)
{
	void **object;

	if (!GC_gcj_debug_kind)
		lgc_die("%s: GC_init_gcj_malloc has not been called", __func__);
	object = alloc_guarded(GC_gcj_debug_kind, size < WORD ? WORD : size, file, line);
	if (object)
		*object = vtable;
	return object;
}

char *GC_debug_strndup(const char *string, size_t most, const char *file, int line)
{
	size_t length = strnlen(string, most);
	char *copy = alloc_guarded(GC_I_PTRFREE, length + 1, file, line);

	if (!copy) {
		errno = ENOMEM;
		return NULL;
	}
	copy[length] = '\0';
	return memcpy(copy, string, length);
}

char *GC_debug_strdup(const char *string, const char *file, int line)
{
	return string ? GC_debug_strndup(string, strlen(string), file, line) : NULL;
}

static bool is_guarded(const void *pointer, const struct kgc_object *object)
{
	return pointer == (char *)object->base + HEADER && lgc_guards_of(object);
}

/*
 * Returns whether the memory is to be reused now. Otherwise it waits for the collector, so that a stale
 * pointer reads a pattern and not another object, and a second free is noticed.
 */
static bool retire(const struct kgc_object *object)
{
	if (lgc_guards_of(object) == LGC_FREED) {
		lgc_report("cannot free the previously deallocated", object);
		return false;
	}
	lgc_report_damage(object);
	if (lgc_is_uncollectable(lgc_owners[object->kind]) || (GC_find_leak && !lgc_delays_frees))
		return true;
	lgc_guard_as_freed(object);
	GC_incr_bytes_freed(object->size);
	return false;
}

void GC_debug_free(void *pointer)
{
	struct kgc_object object;

	if (!pointer)
		return;
	find(pointer, &object, __func__);

	lgc_guard();
	/* With its guards gone, it has been freed for good or overwritten from end to end. */
	if (pointer == (char *)object.base + HEADER && !lgc_guards_of(&object))
		lgc_report("cannot free the previously deallocated or smashed", &object);
	else if (!is_guarded(pointer, &object) || retire(&object))
		GC_free(object.base);
}

/* The bytes at @pointer that hold something, or SIZE_MAX if it is not from a debugging allocator. */
static size_t size_of(const void *pointer, const struct kgc_object *object)
{
	const struct lgc_header *header;

	lgc_guard();
	if (!is_guarded(pointer, object))
		return SIZE_MAX;
	header = lgc_header_of(object);
	return header ? header->size : object->size - LGC_GUARD_BYTES;
}

void *GC_debug_realloc(void *pointer, size_t size, const char *file, int line)
{
	struct kgc_object object;
	void *moved = NULL;
	size_t old_size;

	if (!pointer)
		return alloc_guarded(GC_I_NORMAL, size, file, line);
	find(pointer, &object, __func__);
	old_size = size_of(pointer, &object);
	if (old_size == SIZE_MAX)
		return GC_realloc(pointer, size);
	if (size) {
		moved = alloc_guarded(lgc_owners[object.kind], size, file, line);
		if (!moved)
			return NULL;
		memcpy(moved, pointer, size < old_size ? size : old_size);
	}
	GC_debug_free(pointer);
	return moved;
}

void *GC_debug_realloc_replacement(void *pointer, size_t size)
{
	return GC_debug_realloc(pointer, size, NULL, 0);
}

void GC_debug_register_displacement(size_t offset)
{
	GC_register_displacement(offset);
	GC_register_displacement(lgc_add(offset, HEADER));
}

void GC_debug_change_stubborn(const void *object)
{
}

/* Dirty bits see every store, so only the check is left. */
void GC_debug_end_stubborn_change(const void *pointer)
{
	find(pointer, &(struct kgc_object){}, __func__);
}

void GC_debug_ptr_store_and_dirty(void *slot, const void *value)
{
	*(void **)GC_is_visible(slot) = GC_is_valid_displacement((void *)value);
}
