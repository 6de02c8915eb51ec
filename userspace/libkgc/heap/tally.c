// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How much the program has allocated: what its threads were handed, less what they still hold. */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/threads/threads.h"

static void recount(struct kgc_heap *heap)
{
	uint64_t unused = lk_runs_unused(&heap->common);

	for (const struct lk_thread *thread = heap->world.threads; thread; thread = thread->next)
		unused += lk_runs_unused(lk_allocator_of(thread));
	lk_store(&heap->unused, unused);
}

/* Whoever has the lock may be waiting for the caller, so the last count may have to do. */
uint64_t kgc_bytes_allocated(struct kgc_heap *heap)
{
	uint64_t before = lk_load(&heap->allocated), bytes;
	bool locked = lk_trylock(heap);

	if (locked)
		recount(heap);
	bytes = lk_load(&heap->taken);
	bytes -= MIN(bytes, lk_load(&heap->unused));
	if (locked)
		lk_unlock(heap);

	while (before < bytes && !lk_cas(&heap->allocated, &before, bytes))
		;
	return MAX(before, bytes);
}

uint64_t kgc_bytes_since_collection(struct kgc_heap *heap)
{
	uint64_t bytes = kgc_bytes_allocated(heap);

	return bytes - MIN(bytes, lk_load(&heap->taken_before));
}

void lk_count_bytes(struct kgc_heap *heap, size_t bytes)
{
	lk_lock(heap);
	lk_store(&heap->taken, heap->taken + bytes);
	lk_store(&heap->charged, heap->charged + bytes);
	lk_unlock(heap);
}
