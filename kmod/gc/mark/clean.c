// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cleaning the dead out of weak tables, which marking passes over. After a free, references are cleaned
 * as well: the pause need not have traced them, and the freed slot is about to hold another object.
 */
#include "gc/cards/cards.h"
#include "gc/heap/store.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"

/* A table's cards are kept like any object's. */
static void clean_edge(struct kgc_worker *worker, const struct kgc_obj *holder,
		       const struct kgc_edge *edge)
{
	struct kgc_gc *gc = worker->gc;

	kgc_worker_count(worker, 1);
	if (holder->kind->scan == KGC_SCAN_REFERENCE) {
		if (edge->slot == holder->offset + KGC_REF_REFERENT * sizeof(u64) &&
		    !kgc_state_at(&gc->space, edge->address))
			kgc_refs_enqueue_freed(worker, holder);
	} else if (kgc_address_is_dead(worker, edge->address)) {
		kgc_heap_store_word(&gc->space, edge->slot, holder->kind->tombstone);
		worker->tally.table_slots_cleared++;
	} else if (kgc_address_is_young(&gc->space, edge->address)) {
		kgc_page_add(&gc->space, KGC_SET_DIRTY, kgc_page_of(edge->slot));
	}
}

static void clean_card(struct kgc_worker *worker, u32 page)
{
	kgc_page_edges(worker, page, kgc_states_reached(worker), clean_edge);
}

/* A bit for each enum kgc_scan that this pause cleans. */
static u32 scans_to_clean(const struct kgc_space *space)
{
	return space->scans &
	       (BIT(KGC_SCAN_WEAK_TABLE) | (space->freed ? BIT(KGC_SCAN_REFERENCE) : 0));
}

static void clean_work(struct kgc_worker *worker)
{
	if (scans_to_clean(&worker->gc->space))
		kgc_cards_work(worker, KGC_SET_TO_CLEAN, clean_card);
}

/* A table may start in a chunk that is not active, so its cards are looked for by the page. */
static void list_pages(struct kgc_space *space, const struct kgc_chunk *chunk, bool all)
{
	u32 scans = scans_to_clean(space), index;
	struct kgc_span span;

	kgc_for_each_span(&span, space, chunk, KGC_SET_WEAK) {
		u32 page = kgc_page_of(span.offset);

		if (scans & BIT(span.kind->scan) &&
		    (all || kgc_page_in(space, KGC_SET_YOUNG, page)))
			kgc_pages_assign(space, KGC_SET_TO_CLEAN, page, span.pages, true);
	}
	if (all)
		return;
	for_each_set_bit(index, chunk->sets[KGC_SET_SCAN], KGC_CHUNK_PAGES) {
		u32 page = chunk->index * KGC_CHUNK_PAGES + index;

		if (kgc_span_at(space, kgc_page_offset(page), &span) &&
		    scans & BIT(span.kind->scan))
			kgc_pages_assign(space, KGC_SET_TO_CLEAN, page, 1, true);
	}
}

void kgc_weak_clean(struct kgc_gc *gc)
{
	/* No card leads to an old object. */
	bool all = gc->plan.major || gc->space.freed & KGC_STATE_OLD;
	typeof(&kgc_chunk_from) next = all ? kgc_chunk_from : kgc_active_from;
	struct kgc_chunk *chunk;

	if (scans_to_clean(&gc->space)) {
		kgc_worker_enter(gc->workers[0], KGC_PHASE_WEAK_TABLES);
		for (u32 index = 0; (chunk = next(&gc->space, index)); index = chunk->index + 1) {
			list_pages(&gc->space, chunk, all);
			kgc_worker_spend(gc->workers[0], 1);
		}
	}
	kgc_job_run(gc, clean_work);
	gc->space.freed = 0;
}
