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
/* Multiplying by this moves each byte's top bit into the top byte. */
#define GATHER_HIGH_BITS 0x0002040810204081ULL
/* Slots are searched, and so zeroed, this many at a time. */
#define WINDOW 64

static unsigned int slots_in(unsigned int size_class)
{
	unsigned int bytes = KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE;

	return bytes / KGC_CLASS_SIZE(size_class);
}

/* A bit for each free slot in the next window. */
static uint64_t read_window(const struct lk_cursor *cursor)
{
	unsigned int count = MIN(cursor->slots - cursor->searched, WINDOW);
	const uint64_t *states = cursor->states + cursor->searched / 8;
	uint64_t all = ~0ULL >> (WINDOW - count), free = 0;

	if (cursor->flags & KGC_GRANT_EMPTY)
		return all;
	for (unsigned int slot = 0; slot < count; slot += 8) {
		uint64_t word = lk_load(states++);
		uint64_t zeroes = ~(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);

		free |= zeroes * GATHER_HIGH_BITS >> 56 << slot;
	}
	return free & all;
}

/* Finds the next run of free slots in a window. */
static bool next_run(struct lk_cursor *cursor, unsigned int *first, unsigned int *end)
{
	uint64_t carried;

	for (; !cursor->free; cursor->searched += WINDOW) {
		if (cursor->searched >= cursor->slots)
			return false;
		cursor->free = read_window(cursor);
	}
	/* Adding the lowest bit clears the run, and sets the bit after it. */
	carried = cursor->free + (cursor->free & -cursor->free);
	*first = cursor->searched - WINDOW + __builtin_ctzll(cursor->free);
	*end = cursor->searched - (carried ? WINDOW - __builtin_ctzll(carried) : 0);
	cursor->free &= carried;
	return true;
}

bool lk_run_advance(struct kgc_thread *thread, unsigned int kind, unsigned int size_class)
{
	struct lk_cursor *cursor = &lk_thread_of(thread)->cursors[kind][size_class];
	struct kgc_run *run = &thread->runs[kind][size_class];
	size_t size = KGC_CLASS_SIZE(size_class);
	unsigned int first, end;
	uintptr_t start;

	if (!next_run(cursor, &first, &end))
		return false;
	start = cursor->block + first * size;
	if (!(cursor->flags & KGC_GRANT_ZEROED))
		memset((void *)start, 0, (end - first) * size);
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
	cursor->free = 0;
	cursor->flags = grant->flags | (heap->kinds[order->kind].unzeroed ? KGC_GRANT_ZEROED : 0);
	*run = (struct kgc_run){ grant->address, grant->address };
	if (grant->flags & KGC_GRANT_EMPTY)
		return;
	for (unsigned int slot = 0; slot < cursor->slots; slot += WINDOW)
		__builtin_prefetch(cursor->states + slot / 8);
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

		while (lk_run_advance(&thread->public, at.kind, at.size_class))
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
