/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the entry points of gc.h share. */
#ifndef KGC_GC_INTERNAL_H
#define KGC_GC_INTERNAL_H

#include "gc/work/collector.h"

/* cycle.c */
struct kgc_cycle {
	struct kgc_bag found[KGC_NR_REF_TYPES]; /* the marker's references, held during pauses */
	bool running;
	atomic_t led;
	u32 passes;
	u64 last_cards;
	u64 refined_at; /* the count of collections when the refiner was last started */
};

void kgc_cycle_assist(struct kgc_gc *gc);
void kgc_cycle_unpark(struct kgc_gc *gc);
void kgc_cycle_offer_refinement(struct kgc_gc *gc);
/* Not with the space lock held. Parking returns whether the marker had been let run. */
bool kgc_cycle_park(struct kgc_gc *gc);
void kgc_cycle_start(struct kgc_gc *gc);
void kgc_cycle_take_over(struct kgc_gc *gc);
void kgc_cycle_forget(struct kgc_gc *gc);
void kgc_cycle_abandon(struct kgc_gc *gc);

/* journal.c */
int kgc_journal_apply(struct kgc_gc *gc, struct kgc_safepoint *at);

/* safepoint.c */
int kgc_check_idle(const struct kgc_gc *gc);
int kgc_safepoint_enter(struct kgc_gc *gc, enum kgc_activity activity, struct kgc_safepoint *at);
void kgc_safepoint_leave(struct kgc_gc *gc);
void kgc_safepoint_break(struct kgc_gc *gc);

/* report.c */
void kgc_report_begin(struct kgc_gc *gc, u64 served);
void kgc_report_work(struct kgc_gc *gc, const struct kgc_tally *tally);
void kgc_report_end(struct kgc_gc *gc, u64 pause_ns, int err);

/* steps.c */
void kgc_steps_begin(struct kgc_gc *gc);
bool kgc_steps_left(const struct kgc_gc *gc);
void kgc_steps_take(struct kgc_gc *gc);
void kgc_steps_undo(struct kgc_gc *gc);

/* trim.c */
bool kgc_trim(struct kgc_gc *gc, bool only_idle);

/* walk.c */
void kgc_walker_destroy(struct kgc_gc *gc);
/* The same, and leaves the safepoint. */
void kgc_walker_end(struct kgc_gc *gc);

#endif
