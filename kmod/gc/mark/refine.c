// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Refinement: while the program runs, a helper cleans the cards that lead to no young object, so that
 * the next pause need not read them. Most cards are such: pages where new objects were put beside old ones.
 *
 * A word that is stored after its page was harvested makes the page a card again. One that was stored
 * before points into a block that had been handed out by then, so the young pages are mapped only
 * after the last harvest.
 */
#include "gc/cards/cards.h"
#include "gc/mark/phases.h"
#include "gc/mark/sift.h"

static void keep_card(struct kgc_worker *worker, u32 page)
{
	kgc_page_add(&worker->gc->space, KGC_SET_DIRTY, page);
}

static void judge_edge(struct kgc_worker *worker, const struct kgc_obj *holder,
		       const struct kgc_edge *edge)
{
	if (kgc_address_is_young(&worker->gc->space, edge->address))
		keep_card(worker, kgc_page_of(edge->slot));
}

static void judge_words(struct kgc_worker *worker, const struct kgc_span *span, u32 page)
{
	const u64 *end = kgc_sift_card(worker, span, page, KGC_STATE_OLD);
	const struct kgc_space *space = &worker->gc->space;

	for (const u64 *offset = worker->tracer.sifted; offset < end; offset++) {
		if (kgc_address_is_young(space, space->base + *offset)) {
			keep_card(worker, page);
			return;
		}
	}
}

/* References are left to the pause, as are weak tables and callback objects, whose refined cards it reads anyway. */
static void refine_card(struct kgc_worker *worker, u32 page)
{
	struct kgc_space *space = &worker->gc->space;
	struct kgc_span span;

	kgc_worker_spend(worker, 16);
	if (!kgc_span_at(space, kgc_page_offset(page), &span) ||
	    (span.kind->scan != KGC_SCAN_CONSERVATIVE && span.kind->scan != KGC_SCAN_LAYOUT))
		return;
	kgc_pages_assign(space, KGC_SET_REFINED, page, 1, true);
	kgc_pages_assign(space, KGC_SET_DIRTY, page, 1, false);
	if (space->actions[span.kind->id] == KGC_ACTION_SCAN_ALL)
		judge_words(worker, &span, page);
	else
		kgc_page_edges(worker, page, KGC_STATE_OLD, judge_edge);
}

/* The owner has filled most of the blocks that it was handed, so they are now worth watching. */
static void list_cards(struct kgc_worker *worker, struct kgc_chunk *chunk)
{
	unsigned long(*sets)[KGC_CHUNK_LONGS] = chunk->sets;

	mutex_lock(&worker->gc->space.lock);
	bitmap_zero(sets[KGC_SET_HANDED], KGC_CHUNK_PAGES);
	mutex_unlock(&worker->gc->space.lock);
	kgc_cards_harvest_chunk(worker, chunk);
	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++)
		sets[KGC_SET_TO_SCAN][i] = sets[KGC_SET_DIRTY][i] & ~sets[KGC_SET_HOT][i];
}

/* One pass. If it is stopped, the cards that it has not come to stay as they are. */
void kgc_refine(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_chunk *chunk;

	worker->tracer.marking = KGC_MARK_NONE;
	kgc_cooling_wake_written(gc, false);
	kgc_for_each_active(chunk, &gc->space) {
		if (kgc_job_stopped(gc))
			break;
		list_cards(worker, chunk);
	}
	mutex_lock(&gc->space.lock);
	kgc_cards_map_young(gc);
	mutex_unlock(&gc->space.lock);
	kgc_cards_work(worker, KGC_SET_TO_SCAN, refine_card);
	kgc_cards_clear(gc, KGC_SET_TO_SCAN);
	worker->tracer.marking = KGC_MARK_YOUNG;
}
