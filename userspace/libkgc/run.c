// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The sweep's last step, which each thread takes for itself: finding the runs of free slots in its
 * blocks. A run is zeroed just before it is used, so that it is still in the cache then.
 */
#include "heap.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "states are searched a word at a time");
_Static_assert(KGC_CLASS_LARGE < KGC_RUNS_PER_KIND, "every class has a run and a pool");

#define LOW_BITS 0x7f7f7f7f7f7f7f7fULL

static unsigned int slots_in(unsigned int size_class)
{
	unsigned int bytes = KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE;

	return bytes / KGC_CLASS_SIZE(size_class);
}

/* The first slot from @slot on that is free or is not, as @free says, or else @end. */
static inline unsigned int search(const uint64_t *states, unsigned int slot, unsigned int end,
				  bool free)
{
	uint64_t from_slot = ~0ULL << slot % 8 * 8;

	for (slot &= ~7U; slot < end; slot += 8, from_slot = ~0ULL) {
		uint64_t word = lk_load(&states[slot / 8]);

		if (free)
			word = ~(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
		word &= from_slot;
		if (word)
			return MIN(slot + __builtin_ctzll(word) / 8, end);
	}
	return end;
}

bool lk_run_advance(struct lk_thread *thread, unsigned int kind, unsigned int size_class)
{
	struct lk_cursor *cursor = &thread->cursors[kind][size_class];
	struct kgc_run *run = &thread->public.runs[kind][size_class];
	unsigned int first = cursor->searched, end = cursor->slots;
	size_t size = KGC_CLASS_SIZE(size_class);
	uintptr_t start;

	if (first < end && !(cursor->flags & KGC_GRANT_EMPTY)) {
		first = search(cursor->states, first, end, true);
		end = search(cursor->states, first, end, false);
	}
	if (first == end)
		return false;

	start = cursor->block + first * size;
	if (!(cursor->flags & KGC_GRANT_ZEROED))
		memset((void *)start, 0, (end - first) * size);
	cursor->searched = end;
	run->cursor = start;
	/* lk_runs_abandon() relies on all below the limit being zeroed. */
	lk_store_release(&run->limit, cursor->block + end * size);
	return true;
}

/*
 * A block is charged when it is used up. Each pause takes the threads' blocks away, so if they were
 * charged up front, a program with many size classes could spend its budget on one object of each.
 */
void lk_run_install(struct lk_thread *thread, const struct kgc_order *order,
		    const struct kgc_grant *grant)
{
	struct lk_cursor *cursor = &thread->cursors[order->kind][order->size_class];
	struct kgc_run *run = &thread->public.runs[order->kind][order->size_class];
	struct kgc_heap *heap = thread->public.heap;
	const struct kgc_map *map = lk_map_of(heap, grant->address);

	if (!cursor->block) {
		cursor->next_used = thread->used_cursors;
		thread->used_cursors = cursor;
	}
	lk_store(&heap->charged, heap->charged + cursor->uncharged);
	cursor->uncharged = lk_grant_bytes(order, grant);
	cursor->block = grant->address;
	cursor->states = (void *)&map->state[lk_page_in_chunk(grant->address) * KGC_PAGE_SLOTS];
	cursor->slots = slots_in(order->size_class);
	cursor->searched = 0;
	cursor->flags = grant->flags | (heap->kinds[order->kind].unzeroed ? KGC_GRANT_ZEROED : 0);
	*run = (struct kgc_run){ grant->address, grant->address };
}

struct place {
	unsigned int kind;
	unsigned int size_class;
	struct kgc_run *run;
};

static struct place place_of(struct lk_thread *thread, const struct lk_cursor *cursor)
{
	size_t index = ((uintptr_t)cursor - (uintptr_t)thread->cursors) / sizeof(*cursor);
	unsigned int kind = index / KGC_RUNS_PER_KIND, size_class = index % KGC_RUNS_PER_KIND;

	return (struct place){ kind, size_class, &thread->public.runs[kind][size_class] };
}

bool lk_runs_retire(struct lk_thread *thread)
{
	struct lk_cursor *cursor;

	while ((cursor = thread->used_cursors)) {
		struct place at = place_of(thread, cursor);
		uintptr_t end = cursor->block + cursor->slots * KGC_CLASS_SIZE(at.size_class);

		if (at.run->cursor < end &&
		    !lk_journal_add(thread->public.heap, KGC_LOG_RETIRE, at.run->cursor))
			return false;
		thread->used_cursors = cursor->next_used;
		*cursor = (struct lk_cursor){};
		*at.run = (struct kgc_run){};
	}
	return true;
}

void lk_runs_zero(struct lk_thread *thread)
{
	for (struct lk_cursor *cursor = thread->used_cursors; cursor; cursor = cursor->next_used) {
		struct place at = place_of(thread, cursor);

		while (lk_run_advance(thread, at.kind, at.size_class))
			;
	}
}

void lk_runs_abandon(struct lk_thread *thread)
{
	for (struct lk_cursor *cursor = thread->used_cursors; cursor; cursor = cursor->next_used) {
		struct kgc_run *run = place_of(thread, cursor).run;

		run->cursor = run->limit;
	}
}
