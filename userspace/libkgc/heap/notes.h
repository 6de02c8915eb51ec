/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the library knows of a chunk's objects, and the collector does not or not yet. Notes are
 * written under the heap's lock and read without it, and last as long as the heap.
 */
#ifndef LIBKGC_HEAP_NOTES_H
#define LIBKGC_HEAP_NOTES_H

#include "base/sys.h"

#include <kgc.h>

#define LK_CHUNK_SLOTS (KGC_CHUNK_SIZE / KGC_GRANULE)
#define LK_NOTES_PER_SHELF 512
#define LK_SHELVES (KGC_MAX_RESERVED / KGC_CHUNK_SIZE / LK_NOTES_PER_SHELF)

/* A frontier that stands still. Any other but 0 is the struct kgc_run whose cursor it follows. */
#define LK_FRONTIER_AT(address) ((address) | 1)

/**
 * struct lk_notes - of one chunk; arrays of pages are by a block's first
 * @kinds: by slot, like kgc_map.state; NULL until the first kgc_set_kind()
 * @nr_freed: bits in @freed
 * @relabelled: blocks for which @kinds overrules the descriptor
 * @finalizable: blocks that may hold an object of a kind with a finalizer
 * @young: those of them that may hold a young object
 * @frontiers: from where on a block's fresh slots have yet to be allocated, or 0 if all are
 * @freed: by granule, objects whose free the collector has yet to hear of
 */
struct lk_notes {
	uint16_t *kinds;
	uint32_t nr_freed;
	uint64_t relabelled[KGC_CHUNK_PAGES / 64];
	uint64_t finalizable[KGC_CHUNK_PAGES / 64];
	uint64_t young[KGC_CHUNK_PAGES / 64];
	uintptr_t frontiers[KGC_CHUNK_PAGES];
	uint64_t freed[LK_CHUNK_SLOTS / 64];
};

struct lk_shelves {
	struct lk_notes **shelf[LK_SHELVES];
};

static inline bool lk_bit(const uint64_t *bits, size_t index)
{
	return lk_load_acquire(&bits[index / 64]) >> index % 64 & 1;
}

/* There is one writer at a time. */
static inline void lk_assign_bit(uint64_t *bits, size_t index, bool value)
{
	uint64_t bit = 1ULL << index % 64;

	lk_store_release(&bits[index / 64], (bits[index / 64] & ~bit) | (value ? bit : 0));
}

/* By an offset in the heap. NULL if nothing was ever noted there. */
static inline struct lk_notes *lk_notes_at(const struct lk_shelves *shelves, uint64_t offset)
{
	uint64_t chunk = offset >> KGC_CHUNK_SHIFT;
	struct lk_notes **shelf = lk_load_acquire(&shelves->shelf[chunk / LK_NOTES_PER_SHELF]);

	return shelf ? lk_load_acquire(&shelf[chunk % LK_NOTES_PER_SHELF]) : NULL;
}

/* NULL for want of memory. */
struct lk_notes *lk_notes_make(struct kgc_heap *heap, uintptr_t address);
void lk_notes_free(struct lk_shelves *shelves);
/* For each block of a refill. Returns false if its objects could not be finalized. */
bool lk_note_grant(struct kgc_heap *heap, const struct kgc_order *order,
		   const struct kgc_grant *grant);
void lk_note_frontier(struct kgc_heap *heap, uintptr_t block, uintptr_t frontier);
void lk_note_finalizable(struct lk_notes *notes, uintptr_t block);

#endif
