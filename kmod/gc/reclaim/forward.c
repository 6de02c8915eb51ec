// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making every pointer to an evacuated object point at its copy. */
#include "gc/mark/mark.h"

/* How far the object at @address moved. The owner could have overwritten the word that says. */
static u64 distance(const struct kgc_gc *gc, u64 address)
{
	u64 offset = address - gc->base, to;
	struct kgc_object from, copy;
	struct kgc_span span;

	if (!kgc_span_at(gc, offset, &span))
		return 0;
	kgc_span_object(&span, kgc_span_index(&span, offset), &from);
	if (READ_ONCE(*from.state) != KGC_STATE_MOVED)
		return 0;
	to = kgc_heap_load(gc, from.offset);
	if (!kgc_object_at(gc, gc->base + to, &copy) || copy.offset != to ||
	    copy.kind != from.kind || copy.size != from.size)
		return 0;
	return to - from.offset;
}

static bool forward(const struct kgc_gc *gc, u64 *address)
{
	u64 moved = distance(gc, *address);

	*address += moved;
	return moved;
}

static void forward_edge(struct kgc_worker *worker, const struct kgc_object *holder,
			 const struct kgc_edge *edge)
{
	u64 moved = distance(worker->gc, edge->address);

	if (!moved)
		return;
	kgc_heap_store_word(worker->gc, edge->slot,
			    (edge->address + moved) | (edge->word ^ edge->address));
	kgc_worker_count(worker, 1);
}

static void forward_card(struct kgc_worker *worker, u32 page)
{
	kgc_page_edges(worker, page, kgc_states_reached(worker), forward_edge);
}

static void forward_cards(struct kgc_worker *worker)
{
	kgc_cards_work(worker, KGC_SET_TODO, kgc_states_reached(worker), forward_card);
}

/* In a young pause only young objects moved, so only young objects and cards can point at them. */
static void list_pages(struct kgc_gc *gc, struct kgc_chunk *chunk)
{
	unsigned long(*sets)[KGC_CHUNK_LONGS] = chunk->sets;
	struct kgc_span span;

	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++)
		sets[KGC_SET_TODO][i] |= gc->pause.major ?
						 sets[KGC_SET_USED][i] :
						 sets[KGC_SET_SCAN][i] | sets[KGC_SET_DIRTY][i];
	kgc_for_each_span(&span, gc, chunk, KGC_SET_YOUNG)
		kgc_pages_assign(gc, KGC_SET_TODO, kgc_page_of(span.offset), span.pages, true);
}

static void forward_finalizer(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	bool object = forward(worker->gc, &at->entry->a), data = forward(worker->gc, &at->entry->b);

	if (object || data)
		kgc_entry_report(at, KGC_EVENT_MOVED);
}

static void forward_link(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *link = at->entry;
	struct kgc_gc *gc = worker->gc;
	struct kgc_object holder;
	u64 target = link->a;

	forward_finalizer(worker, at);
	if (link->a != target && kgc_object_at(gc, link->b, &holder) &&
	    kgc_heap_load(gc, link->b - gc->base) == target)
		kgc_heap_store_word(gc, link->b - gc->base, link->a);
}

static void forward_entries(struct kgc_worker *worker)
{
	kgc_table_work_reported(worker, KGC_TABLE_FINALIZERS, forward_finalizer);
	kgc_table_work_reported(worker, KGC_TABLE_LINKS, forward_link);
}

static void forward_root(struct kgc_worker *worker, u64 address, u64 word)
{
	if (!forward(worker->gc, &word))
		return;
	word |= worker->gc->root_tag;
	kgc_worker_count(worker, 1);
	for (u32 tries = 0; tries < KGC_LATE_TRIES; tries++)
		if (!kgc_os_write(address, &word, sizeof(word)))
			return;
	kgc_pause_fault(worker->gc, address);
}

static void forward_piece(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	for (u64 address = piece->start; address < piece->end; address += sizeof(u64))
		forward_root(worker, address, *words++);
}

static void forward_owner(struct kgc_worker *worker, struct kgc_owner *owner)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_entry_ref at;

	for (u32 i = 0; i < owner->nr_slots && kgc_worker_spend(worker, 1); i++) {
		struct kgc_owned_slot *slot = &gc->owners.slots.items[owner->first_slot + i];

		if (slot->address)
			forward_root(worker, slot->address, slot->word);
		forward(gc, &slot->word);
	}
	if (forward(gc, &owner->holder) &&
	    kgc_table_next(&gc->tables[KGC_TABLE_OWNERS], &owner->id, &at)) {
		at.entry->c = owner->holder;
		kgc_entry_report(&at, KGC_EVENT_MOVED);
	}
}

void kgc_forward_all(struct kgc_gc *gc)
{
	struct kgc_worker *worker = gc->workers[0];
	struct kgc_owner *owner;
	struct kgc_chunk *chunk;

	/* Writing to user memory can fault, so it is the calling thread's job. */
	kgc_worker_enter(worker, KGC_PHASE_UPDATE);
	kgc_roots_read(gc, KGC_RANGE_PRECISE, forward_piece);
	kgc_vec_for_each(owner, &gc->owners.all)
		if (!owner->dead)
			forward_owner(worker, owner);
	forward(gc, &gc->pause.pending);

	kgc_for_each_chunk(chunk, gc)
		list_pages(gc, chunk);
	kgc_job_run(gc, KGC_PHASE_UPDATE, forward_cards);
	kgc_job_run(gc, KGC_PHASE_UPDATE, forward_entries);
}
