// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making every pointer to an evacuated object point at its copy. */
#include "gc/cards/cards.h"
#include "gc/heap/store.h"
#include "gc/mark/bundles.h"
#include "gc/mark/mark.h"
#include "gc/mark/roots.h"
#include "gc/reclaim/reclaim.h"

/* Most pointers on a card are to old objects, and marking has left a map that dismisses those. */
static bool may_have_moved(const struct kgc_gc *gc, u64 offset)
{
	u64 pages = (u64)gc->young_pages.room * BITS_PER_LONG, page = offset >> KGC_PAGE_SHIFT;

	return !gc->progress.young_pages ||
	       (page < pages &&
		test_bit(array_index_nospec(page, pages), gc->progress.young_pages));
}

/* How far the object at @address moved. The owner could have overwritten the word that says. */
static u64 distance(const struct kgc_gc *gc, u64 address)
{
	u64 offset = address - gc->space.base, to;
	struct kgc_obj from, copy;
	struct kgc_span span;

	if (!may_have_moved(gc, offset) || !kgc_span_at(&gc->space, offset, &span))
		return 0;
	kgc_span_object(&span, kgc_span_index(&span, offset), &from);
	if (READ_ONCE(*from.state) != KGC_STATE_MOVED)
		return 0;
	to = kgc_heap_load(&gc->space, from.offset);
	if (!kgc_object_at(&gc->space, gc->space.base + to, &copy) || copy.offset != to ||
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

static void forward_slot(struct kgc_worker *worker, u64 slot, u64 word, u64 address)
{
	u64 to = address;

	if (!forward(worker->gc, &to))
		return;
	kgc_heap_store_word(&worker->gc->space, slot, kgc_retag(word, address, to));
	kgc_worker_count(worker, 1);
}

static void forward_edge(struct kgc_worker *worker, const struct kgc_obj *holder,
			 const struct kgc_edge *edge)
{
	/* If such a word hits what has moved, it is an integer, or one that no callback reported. */
	if (edge->type != KGC_EDGE_AMBIGUOUS)
		forward_slot(worker, edge->slot, edge->word, edge->address);
}

/* Where every word is a value, only those that may need a change are traced back to an object. */
static void forward_values(struct kgc_worker *worker, const struct kgc_span *span, u64 card)
{
	const struct kgc_gc *gc = worker->gc;
	u8 states = kgc_span_living(&gc->space, span, kgc_states_reached(worker));
	const u64 *words = kgc_words_at(&gc->space, card);
	const struct kgc_tags tags = span->kind->tags;

	for (u32 i = 0; i < KGC_PAGE_WORDS; i++) {
		u64 word = kgc_load(&words[i]), address = kgc_untag(&tags, word),
		    slot = card + i * sizeof(u64);

		if (may_have_moved(gc, address - gc->space.base) &&
		    READ_ONCE(span->state[kgc_span_index(span, slot)]) & states)
			forward_slot(worker, slot, word, address);
	}
	kgc_worker_spend(worker, KGC_PAGE_WORDS / 8);
}

static void forward_card(struct kgc_worker *worker, u32 page)
{
	struct kgc_span span;

	if (!kgc_span_at(&worker->gc->space, kgc_page_offset(page), &span))
		return;
	if (!span.kind->uniform)
		kgc_page_edges(worker, page, kgc_states_reached(worker), forward_edge);
	else if (!span.kind->ambiguous)
		forward_values(worker, &span, kgc_page_offset(page));
}

static void forward_cards(struct kgc_worker *worker)
{
	kgc_cards_work(worker, KGC_SET_TO_FORWARD, forward_card);
}

/* In a young pause only young objects moved, so only young objects and cards can point at them. */
static void list_pages(struct kgc_gc *gc, struct kgc_chunk *chunk)
{
	unsigned long(*sets)[KGC_CHUNK_LONGS] = chunk->sets;
	struct kgc_span span;

	kgc_chunk_wake(&gc->space, chunk->index);
	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++)
		sets[KGC_SET_TO_FORWARD][i] |= gc->plan.major ? sets[KGC_SET_USED][i] :
								sets[KGC_SET_SCAN][i] |
									sets[KGC_SET_DIRTY][i];
	kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_YOUNG)
		kgc_pages_assign(&gc->space, KGC_SET_TO_FORWARD, kgc_page_of(span.offset),
				 span.pages, true);
}

void kgc_forward_list_pages(struct kgc_gc *gc)
{
	struct kgc_chunk *chunk;

	kgc_for_each_pause_chunk(chunk, gc)
		list_pages(gc, chunk);
}

/* For a link or a finalizer, each of which has two addresses. */
static void forward_entry(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	bool first = forward(worker->gc, &at->entry->words[0]);
	bool second = forward(worker->gc, &at->entry->words[1]);

	if (first || second)
		kgc_entry_report(at, KGC_EVENT_MOVED);
}

static void forward_link(struct kgc_worker *worker, const struct kgc_entry_ref *at)
{
	struct kgc_entry *entry = at->entry;
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj holder;
	u64 target = entry->link.target;

	forward_entry(worker, at);
	if (entry->link.target != target && kgc_object_at(&gc->space, entry->link.slot, &holder) &&
	    kgc_heap_load(&gc->space, entry->link.slot - gc->space.base) == target)
		kgc_heap_store_word(&gc->space, entry->link.slot - gc->space.base,
				    entry->link.target);
}

static void forward_entries(struct kgc_worker *worker)
{
	kgc_table_work_reported(worker, KGC_TABLE_FINALIZERS, forward_entry);
	kgc_table_work_reported(worker, KGC_TABLE_LINKS, forward_link);
}

static void write_back(struct kgc_gc *gc, u64 address, const u64 *words, size_t size)
{
	for (u32 tries = 0; tries < KGC_LATE_TRIES; tries++)
		if (!kgc_os_write(address, words, size))
			return;
	kgc_job_fault(gc, address);
}

static void forward_root(struct kgc_worker *worker, u64 address, u64 word)
{
	u64 from = kgc_untag(&worker->gc->root_tags, word), to = from;

	if (!forward(worker->gc, &to))
		return;
	word = kgc_retag(word, from, to);
	kgc_worker_count(worker, 1);
	write_back(worker->gc, address, &word, sizeof(word));
}

static void forward_piece(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	for (u64 address = piece->start; address < piece->end; address += sizeof(u64))
		forward_root(worker, address, *words++);
}

static void forward_bundle(struct kgc_worker *worker, struct kgc_bundle *bundle)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_entry_ref at;

	for (u32 i = 0; i < bundle->nr_slots && kgc_worker_spend(worker, 1); i++) {
		struct kgc_bundle_slot *slot = &gc->bundles->slots.items[bundle->first_slot + i];

		if (slot->address)
			forward_root(worker, slot->address, slot->tagged);
		forward(gc, &slot->word);
	}
	if (forward(gc, &bundle->holder) &&
	    kgc_table_next(&gc->tables[KGC_TABLE_OWNERS], &bundle->id, &at)) {
		at.entry->group.holder = bundle->holder;
		kgc_entry_report(&at, KGC_EVENT_MOVED);
	}
}

void kgc_forward_all(struct kgc_gc *gc)
{
	struct kgc_worker *worker = gc->workers[0];
	struct kgc_bundle *bundle;

	/* Writing to user memory can fault, so it is the calling thread's job. */
	kgc_roots_read(gc, KGC_RANGE_PRECISE, forward_piece);
	kgc_vec_for_each(bundle, &gc->bundles->all)
		if (!bundle->dead)
			forward_bundle(worker, bundle);
	forward(gc, &gc->progress.pending);

	kgc_forward_list_pages(gc);
	kgc_job_run(gc, forward_cards);
	kgc_job_run(gc, forward_entries);
}

static void forward_weak_piece(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	size_t count = (piece->end - piece->start) / sizeof(u64);
	bool changed = false;

	for (size_t i = 0; i < count; i++) {
		if (forward(worker->gc, &words[i])) {
			changed = true;
		} else if (kgc_address_is_dead(worker, words[i])) {
			words[i] = 0;
			changed = true;
		}
	}
	if (changed)
		write_back(worker->gc, piece->start, words, count * sizeof(u64));
	kgc_worker_count(worker, count);
	worker->credit -= count;
}

void kgc_forward_weak_ranges(struct kgc_gc *gc)
{
	if (!gc->roots->weak.ranges.len)
		return;
	kgc_worker_enter(gc->workers[0], KGC_PHASE_WEAK_TABLES);
	kgc_roots_read_queue(gc, &gc->roots->weak, forward_weak_piece);
	kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
}
