/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Marking, and the steps of a pause that decide what is alive.
 *
 * There is one mark bit. On a young object it belongs to the pause under way. On an old one it
 * belongs to the concurrent cycle or the full pause, and a young pause neither needs nor clears it.
 */
#ifndef KGC_GC_MARK_H
#define KGC_GC_MARK_H

#include "gc/heap/object.h"

/* For bytes @from to @to of the object at @offset. */
static inline struct kgc_task kgc_task(u64 offset, u64 kind, u64 from, u64 to)
{
	return (struct kgc_task){
		.object = offset | kind << KGC_TASK_KIND_SHIFT,
		.from = from / sizeof(u64),
		.to = to / sizeof(u64),
	};
}

static inline struct kgc_task kgc_task_for(const struct kgc_object *object)
{
	return kgc_task(object->offset, object->kind->id, 0, object->size);
}

/* The state bits that show an object to be alive, as things stand. */
static inline u8 kgc_states_reached(const struct kgc_worker *worker)
{
	return kgc_worker_marks_young(worker) ? KGC_STATE_MARK | KGC_STATE_OLD : KGC_STATE_MARK;
}

static inline bool kgc_state_reached(const struct kgc_worker *worker, u8 state)
{
	return state & kgc_states_reached(worker);
}

/* Whether it is still young after a young pause, so that a card that points at it stays dirty. */
static inline bool kgc_state_stays_young(u8 state)
{
	return !(state & (KGC_STATE_OLD | KGC_STATE_AGED));
}

/* mark.c. Those that return bool say whether something that they met stays young. */
bool kgc_mark_object(struct kgc_worker *worker, const struct kgc_object *object);
bool kgc_mark_address(struct kgc_worker *worker, u64 address, bool interior);
void kgc_mark_words(struct kgc_worker *worker, const u64 *words, size_t count, bool interior);
bool kgc_mark_card(struct kgc_worker *worker, u32 page, u8 states);
void kgc_mark_drain(struct kgc_worker *worker);
/* An address outside the heap is never dead; one of a freed object is. */
bool kgc_address_is_dead(const struct kgc_worker *worker, u64 address);

/* trace.c */
void kgc_trace(struct kgc_gc *gc, enum kgc_phase phase, kgc_work_fn *seed);
void kgc_trace_work(struct kgc_worker *worker);
void kgc_trace_make_room(struct kgc_worker *worker);
void kgc_trace_roots(struct kgc_gc *gc);
void kgc_trace_answers(struct kgc_gc *gc);

/* callbacks.c */
void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_object *object);
void kgc_callbacks_rescan(struct kgc_gc *gc);

/* refs.c. A word of a discovered list is the reference's offset, with these. */
#define KGC_FOUND_CLEAR 0x1 /* to be enqueued */
#define KGC_FOUND_WAITING 0x2 /* an ephemeron with a waiter */
#define KGC_FOUND_OFFSET(word) ((word) & ~(u64)(KGC_GRANULE - 1))

struct kgc_reference {
	struct kgc_object object;
	u64 referent;
	u64 next;
	u64 extra;
};

bool kgc_refs_read(const struct kgc_gc *gc, u64 word, struct kgc_reference *ref);
bool kgc_refs_scan(struct kgc_worker *worker, u64 offset);
bool kgc_refs_keep(struct kgc_worker *worker, const struct kgc_reference *ref);
void kgc_refs_collect(struct kgc_gc *gc, enum kgc_ref_type type, struct kgc_bag *bag);
void kgc_refs_preserve(struct kgc_gc *gc);
void kgc_refs_judge_weak(struct kgc_gc *gc);
void kgc_refs_judge_final(struct kgc_gc *gc);
void kgc_refs_keep_final(struct kgc_gc *gc);
void kgc_refs_keep_late_final(struct kgc_gc *gc);
void kgc_refs_judge_rest(struct kgc_gc *gc);
void kgc_refs_forget(struct kgc_gc *gc);

/* enqueue.c */
void kgc_refs_enqueue(struct kgc_gc *gc);

/* ephemerons.c */
void kgc_ephemerons_wake(struct kgc_worker *worker, u64 key);
bool kgc_ephemerons_settle(struct kgc_gc *gc);
void kgc_ephemerons_forget(struct kgc_gc *gc);

/* finalizers.c */
void kgc_finalizers_scan_data(struct kgc_worker *worker);
void kgc_finalizers_find(struct kgc_gc *gc);
void kgc_finalizers_trace_ordered(struct kgc_gc *gc);
void kgc_finalizers_trace_unordered(struct kgc_gc *gc);
void kgc_finalizers_keep(struct kgc_gc *gc);
void kgc_finalizers_report(struct kgc_gc *gc);

/* weak.c */
void kgc_links_judge_short(struct kgc_gc *gc);
/* For a pause that is given up. */
void kgc_links_restore(struct kgc_gc *gc);
void kgc_links_clear(struct kgc_gc *gc);
void kgc_weak_tables_clean(struct kgc_gc *gc);

#endif
