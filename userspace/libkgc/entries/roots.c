// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "libkgc/heap/heap.h"

#include <errno.h>

static struct lk_registry *roots_of(struct kgc_heap *heap)
{
	return &heap->registries[KGC_TABLE_ROOTS];
}

int kgc_add_roots(struct kgc_heap *heap, void *start, void *end, unsigned int flags)
{
	struct lk_entry *old, like = {
		.op = KGC_LOG_ROOT,
		.flags = flags,
		.a = (uintptr_t)start,
		.b = (uintptr_t)end,
	};
	int error = 0;

	if (flags && flags != KGC_RANGE_INTERIOR && flags != KGC_RANGE_PRECISE)
		return lk_fail(-EINVAL, "%#x is neither KGC_RANGE_INTERIOR nor KGC_RANGE_PRECISE",
			       flags);
	if (!start || like.a > like.b || lk_in_heap(heap, like.a))
		return lk_fail(-EINVAL, "%p to %p is not a range of memory outside the heap", start,
			       end);

	lk_lock(heap);
	old = lk_registry_find(roots_of(heap), &like);
	if (old)
		lk_registry_remove(roots_of(heap), old);
	if (!lk_registry_add(roots_of(heap), &like))
		error = -errno;
	lk_unlock(heap);
	return error;
}

int kgc_remove_roots(struct kgc_heap *heap, void *start)
{
	struct lk_entry *entry, like = { .op = KGC_LOG_ROOT, .a = (uintptr_t)start };

	lk_lock(heap);
	entry = lk_registry_find(roots_of(heap), &like);
	if (entry)
		lk_registry_remove(roots_of(heap), entry);
	lk_unlock(heap);
	return entry ? 0 : lk_fail(-ENOENT, "no root range starts at %p", start);
}

void kgc_scan_data_segments(struct kgc_heap *heap, bool scan)
{
	lk_lock(heap);
	heap->scan_segments = scan;
	lk_unlock(heap);
}

void kgc_on_roots(struct kgc_heap *heap, kgc_roots_fn *fn, void *data)
{
	lk_lock(heap);
	heap->roots_fn = fn;
	heap->roots_data = data;
	lk_unlock(heap);
}
