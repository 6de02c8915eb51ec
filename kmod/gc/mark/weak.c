// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Weak slots: links, whose target is a and whose slot is b, and the slots of weak tables. */
#include "gc/mark/mark.h"

enum verdict {
	STANDS,
	BROKEN,
	BLANKED, /* broken, and what its slot held is in c until the pause commits */
};

/* A slot that is traced must not lead to its dead target when finalizers are put in order. */
static void judge_short(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *link = at->entry;
	struct kgc_gc *gc = worker->gc;
	struct kgc_object holder;

	link->verdict = STANDS;
	if (link->flags & KGC_LINK_LONG || !kgc_address_is_dead(worker, link->a))
		return;
	link->verdict = BROKEN;
	if (!kgc_object_at(gc, link->b, &holder) || holder.kind->scan == KGC_SCAN_NONE)
		return;
	link->verdict = BLANKED;
	link->c = kgc_heap_load(gc, link->b - gc->base);
	kgc_heap_store_word(gc, link->b - gc->base, 0);
}

static void judge_work(struct kgc_worker *worker)
{
	kgc_table_work(worker, KGC_TABLE_LINKS, judge_short);
}

/* If nothing is kept for finalization, what is dead now stays dead and one visit will do. */
void kgc_links_judge_short(struct kgc_gc *gc)
{
	if (gc->pause.finalizing)
		kgc_job_run(gc, KGC_PHASE_LINKS, judge_work);
}

void kgc_links_restore(struct kgc_gc *gc)
{
	struct kgc_entry_ref at;

	if (!gc->pause.finalizing)
		return;
	for (u32 id = 0; kgc_table_next(&gc->tables[KGC_TABLE_LINKS], &id, &at); id++) {
		if (at.entry->verdict == BLANKED) {
			kgc_heap_store_word(gc, at.entry->b - gc->base, at.entry->c);
			at.entry->c = 0;
		}
		at.entry->verdict = STANDS;
	}
}

static void clear_link(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *link = at->entry;
	struct kgc_gc *gc = worker->gc;

	if (link->verdict == BLANKED)
		link->c = 0;
	if (kgc_address_is_dead(worker, link->b)) {
		kgc_entry_report(at, KGC_EVENT_DROPPED);
	} else if (link->verdict != STANDS || kgc_address_is_dead(worker, link->a)) {
		if (kgc_in_heap(gc, link->b))
			kgc_heap_store_word(gc, link->b - gc->base, 0);
		kgc_entry_report(at, KGC_EVENT_DIED);
		worker->tally.links_cleared++;
	} else {
		kgc_entry_age(gc, at);
	}
}

static void clear_work(struct kgc_worker *worker)
{
	kgc_table_work(worker, KGC_TABLE_LINKS, clear_link);
}

void kgc_links_clear(struct kgc_gc *gc)
{
	kgc_job_run(gc, KGC_PHASE_LINKS, clear_work);
}

static void clean_slot(struct kgc_worker *worker, const struct kgc_object *table,
		       const struct kgc_edge *edge)
{
	struct kgc_gc *gc = worker->gc;

	kgc_worker_count(worker, 1);
	if (kgc_address_is_dead(worker, edge->address)) {
		kgc_heap_store_word(gc, edge->slot, table->kind->tombstone);
		worker->tally.table_slots_cleared++;
	} else if (kgc_address_is_young(gc, edge->address)) {
		kgc_page_add(gc, KGC_SET_DIRTY, kgc_page_of(edge->slot));
	}
}

static void clean_card(struct kgc_worker *worker, u32 page)
{
	kgc_page_edges(worker, page, kgc_states_reached(worker), clean_slot);
}

static void clean_work(struct kgc_worker *worker)
{
	if (worker->gc->scans & BIT(KGC_SCAN_WEAK_TABLE))
		kgc_cards_work(worker, KGC_SET_TODO, kgc_states_reached(worker), clean_card);
}

static void list_table_pages(struct kgc_gc *gc, const struct kgc_span *span)
{
	u32 first = kgc_page_of(span->offset);
	bool all = gc->pause.major || kgc_page_in(gc, KGC_SET_YOUNG, first);

	for (u32 page = first; page < first + span->pages; page++)
		if (all || kgc_page_in(gc, KGC_SET_SCAN, page))
			kgc_pages_assign(gc, KGC_SET_TODO, page, 1, true);
	kgc_worker_spend(gc->workers[0], span->pages);
}

/* Marking passes over a weak table, but its cards are kept like any object's. */
void kgc_weak_tables_clean(struct kgc_gc *gc)
{
	struct kgc_chunk *chunk;
	struct kgc_span span;

	if (gc->scans & BIT(KGC_SCAN_WEAK_TABLE)) {
		kgc_worker_enter(gc->workers[0], KGC_PHASE_WEAK_TABLES);
		kgc_for_each_chunk(chunk, gc)
			kgc_for_each_span(&span, gc, chunk, KGC_SET_WEAK_TABLE)
				list_table_pages(gc, &span);
	}
	kgc_job_run(gc, KGC_PHASE_WEAK_TABLES, clean_work);
}
