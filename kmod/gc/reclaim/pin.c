// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finding the objects that have to stay in place in this pause, because a pointer to them cannot be
 * changed: it may be an integer, or is read-only, or only a callback knows where it is.
 *
 * Marking sets states with plain stores, which could undo a pin. So none is set while it goes on.
 */
#include "gc/cards/cards.h"
#include "gc/mark/bundles.h"
#include "gc/mark/mark.h"
#include "gc/mark/roots.h"
#include "gc/reclaim/reclaim.h"

/* Keeps the object at @address in place, unless its root is a @slot that @word can be written to. */
static void pin(struct kgc_worker *worker, u64 address, u64 slot, u64 word)
{
	struct kgc_obj object;

	if (!kgc_object_at(&worker->gc->space, address, &object) ||
	    !kgc_is_survivor(worker->gc, READ_ONCE(*object.state)))
		return;
	if ((!slot || kgc_os_write(slot, &word, sizeof(word))) &&
	    kgc_state_claim(object.state, KGC_STATE_PIN, 0))
		kgc_worker_count(worker, 1);
}

static void pin_piece(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	for (u64 slot = piece->start; slot < piece->end; slot += sizeof(u64))
		pin(worker, kgc_root_untag(worker->gc, *words++, piece->flags), 0, 0);
}

static void pin_if_read_only(struct kgc_worker *worker, const struct kgc_range *piece, u64 *words)
{
	for (u64 slot = piece->start; slot < piece->end; slot += sizeof(u64), words++)
		pin(worker, kgc_untag(&worker->gc->root_tags, *words), slot, *words);
}

static void pin_bundle(struct kgc_worker *worker, const struct kgc_bundle *bundle)
{
	for (u32 i = 0; i < bundle->nr_slots && kgc_worker_spend(worker, 1); i++) {
		const struct kgc_bundle_slot *slot =
			&worker->gc->bundles->slots.items[bundle->first_slot + i];

		if (slot->address)
			pin(worker, slot->word, bundle->read_only ? 0 : slot->address,
			    slot->tagged);
	}
}

static void pin_edge(struct kgc_worker *worker, const struct kgc_obj *holder,
		     const struct kgc_edge *edge)
{
	if (edge->type == KGC_EDGE_AMBIGUOUS)
		pin(worker, edge->address, 0, 0);
}

static void pin_card(struct kgc_worker *worker, u32 page)
{
	struct kgc_span span;

	if (kgc_span_at(&worker->gc->space, kgc_page_offset(page), &span) && span.kind->ambiguous &&
	    kgc_kind_is_described(span.kind))
		kgc_page_edges(worker, page, kgc_states_reached(worker), pin_edge);
}

static void pin_cards(struct kgc_worker *worker)
{
	kgc_cards_work(worker, KGC_SET_TO_FORWARD, pin_card);
}

/* The answers are gone by the time that the pause knows whether it copies anything. */
void kgc_pin_answers(struct kgc_gc *gc)
{
	u32 phase;

	if (!(gc->space.flags & KGC_HEAP_MOVING) || gc->plan.kind == KGC_PAUSE_REMARK ||
	    kgc_job_stopped(gc))
		return;
	phase = kgc_worker_enter(gc->workers[0], KGC_PHASE_PIN);
	kgc_roots_read_queue(gc, &gc->roots->answers, pin_piece);
	kgc_worker_enter(gc->workers[0], phase);
}

void kgc_pin_all(struct kgc_gc *gc)
{
	struct kgc_bundle *bundle;

	kgc_roots_read(gc, 0, pin_piece);
	kgc_roots_read(gc, KGC_RANGE_PRECISE, pin_if_read_only);
	kgc_vec_for_each(bundle, &gc->bundles->all)
		if (!bundle->dead)
			pin_bundle(gc->workers[0], bundle);
	if (gc->progress.late_error) {
		kgc_cards_clear(gc, KGC_SET_TO_COPY);
		gc->progress.bytes_to_copy = 0;
		return;
	}
	kgc_forward_list_pages(gc);
	kgc_job_run(gc, pin_cards);
}
