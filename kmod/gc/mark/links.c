// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The weak slots of links. */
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
