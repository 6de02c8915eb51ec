// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "libkgc/heap/heap.h"
#include "libkgc/heap/notes.h"

#include <sys/mman.h>

#define SHELF_BYTES (LK_NOTES_PER_SHELF * sizeof(struct lk_notes *))

struct lk_notes *lk_notes_make(struct kgc_heap *heap, uintptr_t address)
{
	uint64_t chunk = (address - heap->base) >> KGC_CHUNK_SHIFT;
	struct lk_notes ***shelf = &heap->notes.shelf[chunk / LK_NOTES_PER_SHELF], **notes;

	if (!*shelf)
		lk_store_release(shelf, lk_map(SHELF_BYTES));
	if (!*shelf)
		return NULL;
	notes = &(*shelf)[chunk % LK_NOTES_PER_SHELF];
	if (!*notes)
		lk_store_release(notes, lk_map(sizeof(**notes)));
	return *notes;
}

void lk_notes_free(struct lk_shelves *shelves)
{
	for (size_t i = 0; i < LK_SHELVES; i++) {
		struct lk_notes **shelf = shelves->shelf[i];

		if (!shelf)
			continue;
		for (struct lk_notes **notes = shelf; notes < shelf + LK_NOTES_PER_SHELF; notes++) {
			if (*notes && (*notes)->kinds)
				munmap((*notes)->kinds, LK_CHUNK_SLOTS * sizeof(*(*notes)->kinds));
			if (*notes)
				munmap(*notes, sizeof(**notes));
		}
		munmap(shelf, SHELF_BYTES);
	}
}

void lk_note_frontier(struct kgc_heap *heap, uintptr_t block, uintptr_t frontier)
{
	struct lk_notes *notes = lk_notes_of(heap, block);

	if (notes)
		lk_store_release(&notes->frontiers[lk_page_in_chunk(block)], frontier);
}

void lk_note_finalizable(struct lk_notes *notes, uintptr_t block)
{
	lk_assign_bit(notes->finalizable, lk_page_in_chunk(block), true);
	lk_assign_bit(notes->young, lk_page_in_chunk(block), true);
}

/* A free slot still has the kind that its last object was given. */
static void reset_kinds(struct kgc_heap *heap, struct lk_notes *notes,
			const struct kgc_order *order, const struct kgc_grant *grant)
{
	unsigned int page = lk_page_in_chunk(grant->address), first = page * KGC_PAGE_SLOTS;
	const __u8 *states = lk_map_of(heap, grant->address)->state;

	if (grant->flags & KGC_GRANT_EMPTY) {
		lk_assign_bit(notes->relabelled, page, false);
		return;
	}
	for (unsigned int slot = first; slot < first + lk_slots_in(order->size_class); slot++) {
		if (!lk_load(&states[slot]))
			lk_store(&notes->kinds[slot], order->kind);
	}
}

bool lk_note_grant(struct kgc_heap *heap, const struct kgc_order *order,
		   const struct kgc_grant *grant)
{
	struct lk_notes *notes = lk_notes_make(heap, grant->address);
	bool finalized = heap->kinds[order->kind].finalize;

	if (!notes)
		return !finalized;
	lk_note_frontier(heap, grant->address, LK_FRONTIER_AT(grant->address));
	if (lk_bit(notes->relabelled, lk_page_in_chunk(grant->address)))
		reset_kinds(heap, notes, order, grant);
	if (finalized)
		lk_note_finalizable(notes, grant->address);
	return true;
}
