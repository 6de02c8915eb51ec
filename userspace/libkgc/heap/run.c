// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The sweep's last step, which each thread takes for itself: finding the runs of free slots in its
 * blocks. They are zeroed just before they are used, so that they are still in the cache then.
 */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/heap/run.h"

#include <string.h>
#include <sys/mman.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "states are searched a word at a time");
_Static_assert(KGC_CLASS_LARGE < KGC_RUNS_PER_KIND, "every class has a run and a pool");

#define LOW_BITS 0x7f7f7f7f7f7f7f7fULL
/* Multiplying by this moves each byte's top bit into the top byte. */
#define GATHER_HIGH_BITS 0x0002040810204081ULL
/* Slots are searched, and so zeroed, this many at a time. */
#define WINDOW 64
/* Up to this size, a few stores for each slot cost less than a memset() for each short run. */
#define TINY_SLOT (4 * KGC_GRANULE)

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

/* Takes the lowest run of set bits out of *@slots, which has one. */
static inline void pop_run(uint64_t *slots, unsigned int *first, unsigned int *end)
{
	/* Adding the lowest bit clears the run, and sets the bit after it. */
	uint64_t carried = *slots + (*slots & -*slots);

	*first = __builtin_ctzll(*slots);
	*end = carried ? __builtin_ctzll(carried) : WINDOW;
	*slots &= carried;
}

static bool has_many_runs(uint64_t slots)
{
	uint64_t starts = slots & ~(slots << 1);

	starts &= starts - 1;
	return starts & (starts - 1);
}

/* The stores overlap, so that the size takes no branch. */
static void zero_tiny(char *window, size_t size, uint64_t slots)
{
	size_t last = size - KGC_GRANULE, second = MIN(KGC_GRANULE, last);

	for (; slots; slots &= slots - 1) {
		char *slot = window + __builtin_ctzll(slots) * size;

		memset(slot, 0, KGC_GRANULE);
		memset(slot + second, 0, KGC_GRANULE);
		memset(slot + last - second, 0, KGC_GRANULE);
		memset(slot + last, 0, KGC_GRANULE);
	}
}

static void zero_slots(char *window, size_t size, uint64_t slots)
{
	unsigned int first, end;

	if (size <= TINY_SLOT && has_many_runs(slots)) {
		zero_tiny(window, size, slots);
		return;
	}
	while (slots) {
		pop_run(&slots, &first, &end);
		memset(window + first * size, 0, (end - first) * size);
	}
}

static inline uintptr_t window_of(const struct lk_cursor *cursor)
{
	return cursor->block + (cursor->searched - WINDOW) * (size_t)cursor->size;
}

/* Moves on to the next window that has free slots. */
static bool open_window(struct lk_cursor *cursor)
{
	for (; !cursor->free; cursor->searched += WINDOW) {
		if (cursor->searched >= cursor->slots)
			return false;
		cursor->free = read_window(cursor);
	}
	if (!(cursor->flags & KGC_GRANT_ZEROED))
		zero_slots((char *)window_of(cursor), cursor->size, cursor->free);
	return true;
}

/* Makes the window's next run the current one, less its first @taken objects. Returns its start, or 0. */
static inline uintptr_t start_run(struct lk_cursor *cursor, unsigned int taken)
{
	uintptr_t window = window_of(cursor), size = cursor->size;
	struct kgc_run *run = cursor->run;
	unsigned int first, end;

	pop_run(&cursor->free, &first, &end);
	/* The inline allocators know nothing of sampling: a run just ends before the slot to be sampled. */
	if (__builtin_expect(end - first > cursor->gap, 0)) {
		unsigned int cut = first + cursor->gap;

		cursor->free |= ~0ULL >> (WINDOW - (end - cut)) << cut;
		end = cut;
		if (!cursor->gap)
			return 0;
	}
	cursor->gap -= end - first;
	run->cursor = window + (first + taken) * size;
	/* lk_runs_abandon() relies on all below the limit being zeroed. */
	lk_store_release(&run->limit, window + end * size);
	lk_store_release(&cursor->ahead, cursor->ahead - (end - first) * size);
	return window + first * size;
}

static __attribute__((noinline)) uintptr_t advance_window(struct lk_cursor *cursor,
							  unsigned int taken)
{
	return open_window(cursor) ? start_run(cursor, taken) : 0;
}

static inline uintptr_t advance(struct lk_cursor *cursor, unsigned int taken)
{
	return cursor->free ? start_run(cursor, taken) : advance_window(cursor, taken);
}

static void draw_gap(struct lk_cursor *cursor)
{
	cursor->gap = cursor->interval ? lk_dice_gap(cursor->size, cursor->interval) : LK_NO_SAMPLE;
}

/* Where advance() has failed with slots left, the next is to be sampled, and gets a run to itself. */
static bool advance_to_sample(struct lk_cursor *cursor)
{
	if (!cursor->free)
		return false;
	cursor->gap = 1;
	advance(cursor, 0);
	cursor->sample = cursor->run->cursor;
	draw_gap(cursor);
	return true;
}

bool lk_cursor_has_room(struct lk_cursor *cursor)
{
	return cursor->run->cursor != cursor->run->limit || advance(cursor, 0) ||
	       advance_to_sample(cursor);
}

void *lk_alloc_in_next_run(struct kgc_thread *thread, unsigned int kind, unsigned int size_class)
{
	struct lk_row *row = lk_allocator_of(lk_thread_of(thread))->rows[kind];

	return row ? (void *)advance(&row->cursors[size_class], 1) : NULL;
}

struct kgc_run *lk_outer_run(struct kgc_thread *thread, unsigned int kind, unsigned int size_class)
{
	struct lk_row *row = lk_allocator_of(lk_thread_of(thread))->rows[kind];
	static struct kgc_run empty;

	return row ? &row->runs[size_class] : &empty;
}

struct lk_cursor *lk_cursor_get(struct lk_allocator *allocator, unsigned int kind,
				unsigned int size_class)
{
	struct lk_row *row = allocator->rows[kind];
	struct lk_cursor *cursor;

	if (!row) {
		row = kind <= KGC_KIND_CONSERVATIVE ? &allocator->built_in[kind] :
						      lk_map(sizeof(*row));
		if (!row) {
			lk_no_memory();
			return NULL;
		}
		allocator->rows[kind] = row;
		allocator->nr_rows = MAX(allocator->nr_rows, kind + 1);
	}
	cursor = &row->cursors[size_class];
	if (!cursor->run) {
		cursor->size = KGC_CLASS_SIZE(size_class);
		cursor->run = kind < allocator->inline_kinds ?
				      &allocator->inline_runs[kind][size_class] :
				      &row->runs[size_class];
	}
	return cursor;
}

void lk_allocator_free(struct lk_allocator *allocator)
{
	for (unsigned int kind = KGC_KIND_CONSERVATIVE + 1; kind < allocator->nr_rows; kind++) {
		if (allocator->rows[kind])
			munmap(allocator->rows[kind], sizeof(struct lk_row));
	}
}

/*
 * A block is charged when it is given up. Each pause takes the threads' blocks away, so if they were
 * charged up front, a program with many size classes could spend its budget on one object of each.
 */
static void charge(struct kgc_heap *heap, const struct lk_cursor *cursor)
{
	lk_store(&heap->charged, heap->charged + cursor->granted);
}

/* This comes before the run changes, for kgc_lookup(). */
static void leave_block(struct lk_cursor *cursor, uintptr_t frontier)
{
	if (cursor->frontier)
		lk_store(cursor->frontier, frontier);
	cursor->frontier = NULL;
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void enter_block(struct kgc_heap *heap, struct lk_cursor *cursor)
{
	struct lk_notes *notes = lk_notes_of(heap, cursor->block);

	*cursor->run = (struct kgc_run){ cursor->block, cursor->block };
	if (!notes)
		return;
	cursor->frontier = &notes->frontiers[lk_page_in_chunk(cursor->block)];
	lk_store_release(cursor->frontier, (uintptr_t)cursor->run);
}

void lk_cursor_install(struct lk_allocator *allocator, struct lk_cursor *cursor,
		       const struct kgc_order *order, const struct kgc_grant *grant)
{
	struct kgc_heap *heap = allocator->heap;
	const struct kgc_map *map = lk_map_of(heap, grant->address);

	if (!cursor->block) {
		cursor->next_used = allocator->used;
		allocator->used = cursor;
		cursor->served = 0;
	}
	leave_block(cursor, 0);
	charge(heap, cursor);
	cursor->served = MIN(cursor->served + cursor->granted, LK_COMMON_BYTES);
	cursor->granted = lk_grant_bytes(order, grant);
	cursor->ahead = cursor->granted;
	cursor->block = grant->address;
	cursor->states = (void *)&map->state[lk_page_in_chunk(grant->address) * KGC_PAGE_SLOTS];
	cursor->slots = lk_slots_in(order->size_class);
	cursor->searched = 0;
	cursor->free = 0;
	cursor->sample = 0;
	cursor->interval = lk_load(&heap->status->options[KGC_OPT_PROFILE]);
	draw_gap(cursor);
	cursor->flags = grant->flags | (heap->kinds[order->kind].unzeroed ? KGC_GRANT_ZEROED : 0);
	enter_block(heap, cursor);
	if (grant->flags & KGC_GRANT_EMPTY)
		return;
	for (unsigned int slot = 0; slot < cursor->slots; slot += WINDOW)
		__builtin_prefetch(cursor->states + slot / 8);
}

/* In this order, a thread that is moving to its next run can only make the result too high. */
static uint64_t unused_bytes(const struct lk_cursor *cursor)
{
	uint64_t ahead = lk_load_acquire(&cursor->ahead);
	uintptr_t limit = lk_load(&cursor->run->limit), next = lk_load(&cursor->run->cursor);

	return MIN(ahead + limit - MIN(limit, next), cursor->granted);
}

uint64_t lk_runs_unused(const struct lk_allocator *allocator)
{
	uint64_t bytes = 0;

	for (const struct lk_cursor *cursor = allocator->used; cursor; cursor = cursor->next_used)
		bytes += unused_bytes(cursor);
	return bytes;
}

bool lk_runs_retire(struct lk_allocator *allocator)
{
	struct kgc_heap *heap = allocator->heap;
	struct lk_cursor *cursor;

	while ((cursor = allocator->used)) {
		uint64_t unused = unused_bytes(cursor);
		bool busy = cursor->served + cursor->granted - unused >= LK_COMMON_BYTES;

		if (cursor->run->cursor < cursor->block + cursor->slots * cursor->size &&
		    !lk_journal_add(heap, KGC_LOG_RETIRE, cursor->run->cursor))
			return false;
		charge(heap, cursor);
		lk_store(&heap->taken, heap->taken - unused);
		allocator->used = cursor->next_used;
		leave_block(cursor, LK_FRONTIER_AT(cursor->run->cursor));
		*cursor->run = (struct kgc_run){};
		*cursor = (struct lk_cursor){
			.run = cursor->run,
			.size = cursor->size,
			.served = busy ? LK_COMMON_BYTES : 0,
		};
	}
	return true;
}

void lk_runs_zero(struct lk_allocator *allocator)
{
	for (struct lk_cursor *cursor = allocator->used; cursor; cursor = cursor->next_used) {
		cursor->gap = LK_NO_SAMPLE;
		while (advance(cursor, 0))
			;
		leave_block(cursor, 0);
	}
}

void lk_runs_abandon(struct lk_allocator *allocator)
{
	for (struct lk_cursor *cursor = allocator->used; cursor; cursor = cursor->next_used)
		cursor->run->cursor = cursor->run->limit;
}
