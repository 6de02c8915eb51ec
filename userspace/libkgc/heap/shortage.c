// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which limit refused an allocation. The collector and the kernel only say ENOMEM. */
#include "libkgc/heap/heap.h"

int lk_fail_to_allocate(const struct kgc_heap *heap, int error, uint64_t bytes, const char *action)
{
	const struct kgc_status *status = heap->status;
	uint64_t limit = lk_load(&status->options[KGC_OPT_MAX_HEAP]);
	uint64_t mapped = lk_load(&status->mapped);
	uint64_t growth = roundup(bytes ?: 1, KGC_CHUNK_SIZE);

	if (error != -ENOMEM)
		return lk_fail_to(error, action);
	if (limit && lk_load(&status->committed_bytes) + growth > limit)
		return lk_fail(error, "cannot %s: the heap is at its limit of %lu KiB", action,
			       limit >> 10);
	if (lk_load(&status->top) + growth > heap->reserved)
		return lk_fail(error, "cannot %s: the heap has filled its range of %lu MiB", action,
			       heap->reserved >> 20);
	if (!lk_range_is_free(heap->base + mapped, MIN(growth, heap->reserved - mapped)))
		return lk_fail(error, "cannot %s: the mapping near %#lx is in the heap's way",
			       action, heap->base + mapped);
	return lk_fail(error, "cannot %s: %s", action, lk_shortage(growth + growth / 4));
}

bool lk_crawls(struct kgc_heap *heap)
{
	bool crawls;

	lk_lock(heap);
	crawls = lk_load(&heap->status->starved) && heap->report.cause == KGC_CAUSE_NO_MEMORY &&
		 lk_now_ns() - heap->collected_ns < heap->report.pause_ns;
	lk_unlock(heap);
	return crawls;
}
