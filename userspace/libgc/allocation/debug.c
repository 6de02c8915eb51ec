// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The debugging allocators are the plain ones: an object has no header, and no record of its maker. */
#include "libgc/core/state.h"

const size_t GC_debug_header_size;

size_t GC_get_debug_header_size(void)
{
	return 0;
}

#define ALLOCATOR(name)                                     \
	void *GC_debug_##name(size_t size, GC_EXTRA_PARAMS) \
	{                                                   \
		return GC_##name(size);                     \
	}

/* clang-format off */
ALLOCATOR(malloc)
ALLOCATOR(malloc_atomic)
ALLOCATOR(malloc_atomic_ignore_off_page)
ALLOCATOR(malloc_atomic_uncollectable)
ALLOCATOR(malloc_ignore_off_page)
ALLOCATOR(malloc_stubborn)
ALLOCATOR(malloc_uncollectable)
/* clang-format on */

void *GC_debug_generic_or_special_malloc(size_t size, int kind, GC_EXTRA_PARAMS)
{
	return GC_malloc_kind(size, kind);
}

void *GC_debug_malloc_replacement(size_t size)
{
	return GC_malloc(size);
}

void *GC_debug_realloc(void *object, size_t size, GC_EXTRA_PARAMS)
{
	return GC_realloc(object, size);
}

void *GC_debug_realloc_replacement(void *object, size_t size)
{
	return GC_realloc(object, size);
}

void GC_debug_free(void *object)
{
	GC_free(object);
}

char *GC_debug_strdup(const char *string, GC_EXTRA_PARAMS)
{
	return GC_strdup(string);
}

char *GC_debug_strndup(const char *string, size_t most, GC_EXTRA_PARAMS)
{
	return GC_strndup(string, most);
}

void GC_debug_register_displacement(size_t offset)
{
	GC_register_displacement(offset);
}

void GC_debug_change_stubborn(const void *object)
{
}

void GC_debug_end_stubborn_change(const void *object)
{
}

void GC_debug_ptr_store_and_dirty(void *slot, const void *value)
{
	*(void **)GC_is_visible(slot) = GC_is_valid_displacement((void *)value);
}
