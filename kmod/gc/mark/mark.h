/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Marking.
 *
 * There is one mark bit. On a young object it belongs to the pause under way. On an old one it
 * belongs to the concurrent cycle or the full pause, and a young pause neither needs nor clears it.
 */
#ifndef KGC_GC_MARK_H
#define KGC_GC_MARK_H

#include "gc/work/collector.h"

/* The state bits that show an object to be alive, as things stand. */
static inline u8 kgc_states_reached(const struct kgc_worker *worker)
{
	return kgc_worker_marks_young(worker) ? KGC_STATE_MARK | KGC_STATE_OLD : KGC_STATE_MARK;
}

static inline bool kgc_state_reached(const struct kgc_worker *worker, u8 state)
{
	return state & kgc_states_reached(worker);
}

/* @state is kgc_state_at() of @address. Nothing outside the heap dies. */
static inline bool kgc_is_dead(const struct kgc_worker *worker, u64 address, u8 state)
{
	return !kgc_state_reached(worker, state) && kgc_in_heap(&worker->gc->space, address);
}

/* Whether it is still young after a young pause, so that a card that points at it stays dirty. */
static inline bool kgc_state_stays_young(u8 state)
{
	return !(state & (KGC_STATE_OLD | KGC_STATE_AGED));
}

/* Those that return bool say whether something that they met stays young. */
bool kgc_mark_object(struct kgc_worker *worker, const struct kgc_obj *object);
bool kgc_mark_address(struct kgc_worker *worker, u64 address, bool interior);
void kgc_mark_words(struct kgc_worker *worker, const u64 *words, size_t count, bool interior);
bool kgc_mark_card(struct kgc_worker *worker, u32 page, u8 states);
void kgc_mark_drain(struct kgc_worker *worker);
/* An address outside the heap is never dead; one of a freed object is. */
bool kgc_address_is_dead(const struct kgc_worker *worker, u64 address);

#endif
