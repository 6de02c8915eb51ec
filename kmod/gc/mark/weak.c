// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Weak slots: those of links, and those of weak tables. */
#include "gc/cards/cards.h"
#include "gc/heap/store.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"

enum verdict {
	STANDS,
	BROKEN,
	BLANKED, /* broken, and its slot is empty already */
};

/* A slot that is traced must not lead to its dead target when finalizers are put in order. */
static void judge_short(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *entry = at->entry;
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj holder;

	entry->verdict = STANDS;
	if (entry->flags & KGC_LINK_LONG || !kgc_address_is_dead(worker, entry->link.target))
		return;
	entry->verdict = BROKEN;
	if (!kgc_object_at(&gc->space, entry->link.slot, &holder) ||
	    holder.kind->scan == KGC_SCAN_NONE)
		return;
	entry->verdict = BLANKED;
	entry->link.blanked = kgc_heap_load(&gc->space, entry->link.slot - gc->space.base);
	kgc_heap_store_word(&gc->space, entry->link.slot - gc->space.base, 0);
}

static void judge_work(struct kgc_worker *worker)
{
	kgc_table_work(worker, KGC_TABLE_LINKS, judge_short);
}

/* Needed only if something is kept for finalization: otherwise what is dead now stays dead. */
void kgc_links_judge_short(struct kgc_gc *gc)
{
	kgc_job_run(gc, judge_work);
}

static void judge_long(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	if (at->entry->verdict == STANDS && kgc_address_is_dead(worker, at->entry->link.target))
		at->entry->verdict = BROKEN;
}

static void judge_long_work(struct kgc_worker *worker)
{
	kgc_table_work(worker, KGC_TABLE_LINKS, judge_long);
}

/* What is kept from here on cannot be brought back to life. */
void kgc_links_judge_long(struct kgc_gc *gc)
{
	kgc_job_run(gc, judge_long_work);
}

void kgc_links_restore(struct kgc_gc *gc)
{
	struct kgc_entry_ref at;

	if (!gc->progress.finalizing)
		return;
	for (u32 id = 0; kgc_table_next(&gc->tables[KGC_TABLE_LINKS], &id, &at); id++) {
		if (at.entry->verdict == BLANKED) {
			kgc_heap_store_word(&gc->space, at.entry->link.slot - gc->space.base,
					    at.entry->link.blanked);
			at.entry->link.blanked = 0;
		}
		at.entry->verdict = STANDS;
	}
}

static void clear_link(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *entry = at->entry;
	struct kgc_gc *gc = worker->gc;
	u8 holder = kgc_state_at(&gc->space, entry->link.slot);
	u8 target = kgc_state_at(&gc->space, entry->link.target);

	if (entry->verdict == BLANKED)
		entry->link.blanked = 0;
	if (kgc_is_dead(worker, entry->link.slot, holder)) {
		kgc_entry_report(at, KGC_EVENT_DROPPED);
	} else if (entry->verdict != STANDS || kgc_is_dead(worker, entry->link.target, target)) {
		if (kgc_in_heap(&gc->space, entry->link.slot))
			kgc_heap_store_word(&gc->space, entry->link.slot - gc->space.base, 0);
		kgc_entry_report(at, KGC_EVENT_DIED);
		worker->tally.links_cleared++;
	} else if (!kgc_state_may_die(gc, holder) && !kgc_state_may_die(gc, target)) {
		kgc_entry_settle(at);
	}
}

static void clear_work(struct kgc_worker *worker)
{
	kgc_table_work(worker, KGC_TABLE_LINKS, clear_link);
}

void kgc_links_clear(struct kgc_gc *gc)
{
	kgc_job_run(gc, clear_work);
}

static void clean_slot(struct kgc_worker *worker, const struct kgc_obj *table,
		       const struct kgc_edge *edge)
{
	struct kgc_gc *gc = worker->gc;

	kgc_worker_count(worker, 1);
	if (kgc_address_is_dead(worker, edge->address)) {
		kgc_heap_store_word(&gc->space, edge->slot, table->kind->tombstone);
		worker->tally.table_slots_cleared++;
	} else if (kgc_address_is_young(&gc->space, edge->address)) {
		kgc_page_add(&gc->space, KGC_SET_DIRTY, kgc_page_of(edge->slot));
	}
}

static void clean_card(struct kgc_worker *worker, u32 page)
{
	kgc_page_edges(worker, page, kgc_states_reached(worker), clean_slot);
}

static void clean_work(struct kgc_worker *worker)
{
	if (worker->gc->space.scans & BIT(KGC_SCAN_WEAK_TABLE))
		kgc_cards_work(worker, KGC_SET_TO_CLEAN, clean_card);
}

/* A table may start in a chunk that is not active, so its cards are looked for by the page. */
static void list_table_pages(struct kgc_gc *gc, const struct kgc_chunk *chunk)
{
	struct kgc_space *space = &gc->space;
	struct kgc_span span;
	u32 index;

	kgc_for_each_span(&span, space, chunk, KGC_SET_WEAK_TABLE) {
		if (gc->plan.major || kgc_page_in(space, KGC_SET_YOUNG, kgc_page_of(span.offset)))
			kgc_pages_assign(space, KGC_SET_TO_CLEAN, kgc_page_of(span.offset),
					 span.pages, true);
	}
	if (gc->plan.major)
		return;
	for_each_set_bit(index, chunk->sets[KGC_SET_SCAN], KGC_CHUNK_PAGES) {
		u32 page = chunk->index * KGC_CHUNK_PAGES + index;

		if (kgc_span_at(space, kgc_page_offset(page), &span) &&
		    span.kind->scan == KGC_SCAN_WEAK_TABLE)
			kgc_pages_assign(space, KGC_SET_TO_CLEAN, page, 1, true);
	}
}

/* Marking passes over a weak table, but its cards are kept like any object's. */
void kgc_weak_tables_clean(struct kgc_gc *gc)
{
	typeof(&kgc_chunk_from) next = gc->plan.major ? kgc_chunk_from : kgc_active_from;
	struct kgc_chunk *chunk;

	if (gc->space.scans & BIT(KGC_SCAN_WEAK_TABLE)) {
		kgc_worker_enter(gc->workers[0], KGC_PHASE_WEAK_TABLES);
		for (u32 index = 0; (chunk = next(&gc->space, index)); index = chunk->index + 1) {
			list_table_pages(gc, chunk);
			kgc_worker_spend(gc->workers[0], 1);
		}
	}
	kgc_job_run(gc, clean_work);
}
