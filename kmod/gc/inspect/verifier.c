// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the checks share: failing the pause, and the objects on a page. */
#include "gc/inspect/verifier.h"

void kgc_verify_fail(struct kgc_gc *gc, enum kgc_check check, u64 object, u64 slot, u64 value)
{
	if (atomic_inc_return(&gc->verifier->failed) != 1)
		return;
	gc->report.failure = (struct kgc_failure){
		.check = check,
		.point = gc->verifier->point,
		.object = object,
		.slot = slot,
		.value = value,
		.card = kgc_in_heap(&gc->space, slot) ? kgc_page_of(slot - gc->space.base) : 0,
	};
	if (!gc->verifier->deferring)
		kgc_job_fail(gc, -EUCLEAN);
}

void kgc_verify_fail_edge(struct kgc_gc *gc, enum kgc_check check, const struct kgc_obj *holder,
			  const struct kgc_edge *edge)
{
	kgc_verify_fail(gc, check, gc->space.base + holder->offset, gc->space.base + edge->slot,
			edge->word);
}

void kgc_verify_walked(struct kgc_gc *gc, int err)
{
	if (err == -EFAULT)
		gc->report.failure.slot = gc->verifier->roots.fault;
	if (err)
		kgc_job_fail(gc, err);
}

bool kgc_verify_page_at(const struct kgc_gc *gc, u32 page, struct kgc_verify_page *at)
{
	/* The accounts are checked first, and vouch for both page sets. */
	if (!kgc_page_in(&gc->space, KGC_SET_USED, page) ||
	    !kgc_span_at(&gc->space, kgc_page_offset(page), &at->span) ||
	    !kgc_span_has_cards(&at->span))
		return false;
	at->old = kgc_span_living(&gc->space, &at->span, KGC_STATE_OLD);
	at->young = kgc_page_in(&gc->space, KGC_SET_YOUNG, kgc_page_of(at->span.offset));
	at->page = page;
	at->first = kgc_span_index(&at->span, kgc_page_offset(page));
	at->end = kgc_span_page_end(&at->span, page);
	return true;
}

bool kgc_verify_awaits_sweep(const struct kgc_gc *gc, const struct kgc_obj *object)
{
	struct kgc_span span;

	return kgc_cycle_state(gc->status) == KGC_CYCLE_SWEEPING &&
	       !(*object->state & KGC_STATE_MARK) &&
	       kgc_span_at(&gc->space, object->offset, &span) &&
	       kgc_span_is_unswept(&gc->space, &span);
}

bool kgc_verify_target(const struct kgc_gc *gc, const struct kgc_edge *edge, struct kgc_obj *target)
{
	return kgc_edge_target(&gc->space, edge, target) && !kgc_verify_awaits_sweep(gc, target);
}
