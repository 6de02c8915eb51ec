/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a pause and the marker call, and these files call in one another. */
#ifndef KGC_GC_MARK_PHASES_H
#define KGC_GC_MARK_PHASES_H

#include "gc/work/collector.h"

/* trace.c */
void kgc_trace_make_room(struct kgc_worker *worker);
void kgc_trace_grey_cards(struct kgc_worker *worker, enum kgc_set set);
void kgc_trace_work(struct kgc_worker *worker);
void kgc_trace(struct kgc_gc *gc, kgc_work_fn *seed);
void kgc_trace_slice(struct kgc_gc *gc);

/* seeds.c */
void kgc_seeds_trace_roots(struct kgc_gc *gc);
void kgc_seeds_keep_young(struct kgc_gc *gc);
void kgc_seeds_take_back_marks(struct kgc_gc *gc);
void kgc_seeds_trace_answers(struct kgc_gc *gc);

/* refine.c */
void kgc_refine(struct kgc_worker *worker);

/* survey.c */
/* Both are for the marker's leader. They go on from where they were last stopped. */
void kgc_survey_roots(struct kgc_worker *worker);
void kgc_survey_entries(struct kgc_worker *worker);

/* callbacks.c */
/* For one that has just been marked, or whose children have to be. */
void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_obj *object);
void kgc_callbacks_mark_traced(struct kgc_worker *worker, const u64 *addresses, size_t count);
void kgc_callbacks_defer(struct kgc_gc *gc, u32 page, bool has_cards);
void kgc_callbacks_list_marked(struct kgc_gc *gc);
void kgc_callbacks_list_old(struct kgc_gc *gc);
bool kgc_callbacks_point_at_young(const struct kgc_gc *gc, const u64 *words, size_t count);

/* ephemerons.c */
void kgc_ephemerons_wake(struct kgc_worker *worker, u64 key);
bool kgc_ephemerons_settle(struct kgc_gc *gc);
void kgc_ephemerons_forget(struct kgc_gc *gc);

/* enqueue.c */
void kgc_refs_enqueue(struct kgc_gc *gc);
void kgc_refs_enqueue_freed(struct kgc_worker *worker, const struct kgc_obj *reference);
void kgc_refs_join_pending(struct kgc_gc *gc);

/* finalizers.c */
#define KGC_LAST_ORDERS (BIT(KGC_FINALIZE_LAST) | BIT(KGC_FINALIZE_LAST_HOLDING))

void kgc_finalizer_mark_data(struct kgc_worker *worker, const struct kgc_entry_ref *at);
void kgc_finalizers_scan_data(struct kgc_worker *worker);
void kgc_finalizers_find(struct kgc_gc *gc);
void kgc_finalizers_trace_ordered(struct kgc_gc *gc);
void kgc_finalizers_trace_unordered(struct kgc_gc *gc);
void kgc_finalizers_keep(struct kgc_gc *gc);
void kgc_finalizers_keep_last(struct kgc_gc *gc);
void kgc_finalizers_report(struct kgc_gc *gc);

/* links.c */
void kgc_links_judge_short(struct kgc_gc *gc);
void kgc_links_judge_long(struct kgc_gc *gc);
/* For a pause that is given up. */
void kgc_links_restore(struct kgc_gc *gc);
void kgc_links_clear(struct kgc_gc *gc);

/* clean.c */
void kgc_weak_clean(struct kgc_gc *gc);

#endif
