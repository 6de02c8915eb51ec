// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counterparts of the C library's aligned and string allocators. */
#include "libgc/allocation/alloc.h"
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/threads/threads.h"

#include <errno.h>
#include <string.h>

static bool is_power_of_two(size_t n)
{
	return n && !(n & (n - 1));
}

void *GC_memalign(size_t align, size_t size)
{
	size_t padded;
	char *object;

	if (align <= KGC_GRANULE)
		return GC_malloc(size);
	if (!is_power_of_two(align)) {
		errno = EINVAL;
		return NULL;
	}

	/* Blocks start on a page, and a multiple of @align rounds up to a class that is one too. */
	lgc_need_thread();
	if (align <= KGC_PAGE_SIZE) {
		padded = lgc_add(lgc_add(size, lgc_extra) ?: 1, align - 1) & -align;
		return lgc_alloc_native(KGC_KIND_CONSERVATIVE, padded) ?: lgc_out_of_memory(size);
	}

	if (!lgc_interior) {
		lgc_warn("GC Warning: An alignment of %lu bytes needs interior pointers\n", align);
		return GC_oom_fn(size);
	}
	object = lgc_alloc_kind(GC_I_NORMAL, lgc_add(size, align));
	return object ? object + (-(uintptr_t)object & (align - 1)) : lgc_out_of_memory(size);
}

int GC_posix_memalign(void **result, size_t align, size_t size)
{
	void *object;

	if (align < WORD || !is_power_of_two(align))
		return EINVAL;
	object = GC_memalign(align, size);
	if (!object)
		return ENOMEM;
	*result = object;
	return 0;
}

static char *copy_string(const char *string, size_t length)
{
	char *copy = GC_malloc_atomic(length + 1);

	if (!copy) {
		errno = ENOMEM;
		return NULL;
	}
	copy[length] = 0;
	return memcpy(copy, string, length);
}

char *GC_strdup(const char *string)
{
	return string ? copy_string(string, strlen(string)) : NULL;
}

char *GC_strndup(const char *string, size_t most)
{
	return copy_string(string, strnlen(string, most));
}
