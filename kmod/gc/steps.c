// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The steps of every kind of pause, in order. Up to commit() a pause can be given up, and leaves
 * nothing changed that the owner sees.
 */
#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/inspect/verify.h"
#include "gc/internal.h"
#include "gc/mark/bundles.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/reclaim/reclaim.h"

enum pauses {
	YOUNG = BIT(KGC_PAUSE_YOUNG),
	START = BIT(KGC_PAUSE_CONCURRENT_START),
	REMARK = BIT(KGC_PAUSE_REMARK),
	FULL = BIT(KGC_PAUSE_FULL),
	VERIFY = BIT(KGC_PAUSE_VERIFY),
	ANY = YOUNG | START | REMARK | FULL, /* that collects */
};

enum mode {
	/*
	 * In a pause that shades, the old objects that it leads to are handed to the marker. No other
	 * step may do so, as those start from objects that may be dead.
	 */
	SHADES = BIT(0),
	ALONE = BIT(1), /* the calling thread has work outside a job, and is timed from the start */
	IF_FINALIZING = BIT(2),
	IF_COPYING = BIT(3),
	IF_BLIND = BIT(4),
	UNLESS_BLIND = BIT(5),
	IF_LAST = BIT(6), /* an object with a finalizer of the last orders is unreachable */
	AFTERWORD = BIT(7), /* the collection is complete even if this fails */
};

/**
 * struct step - a row of the table
 * @name: the phase that the log shows its jobs under. Tracing adds phases of its own.
 * @run: does it
 * @pauses: the kinds of pause that have it
 * @mode: how it runs
 */
struct step {
	u32 name;
	kgc_step_fn *run;
	enum pauses pauses;
	enum mode mode;
};

static void read_bundles(struct kgc_gc *gc)
{
	int err = kgc_bundles_gather(gc, gc->plan.unloading);

	if (err)
		kgc_job_fail(gc, err);
}

static void start_afresh(struct kgc_gc *gc)
{
	kgc_cycle_abandon(gc);
	kgc_runs_clear_black(&gc->space);
}

static void end_tracing(struct kgc_gc *gc)
{
	gc->progress.stage = gc->plan.flags & KGC_PAUSE_SHOW_MARKS ? KGC_STAGE_MARKED :
								     KGC_STAGE_JUDGING;
}

static void end_judging(struct kgc_gc *gc)
{
	if (gc->plan.flags & KGC_PAUSE_SHOW_DEAD)
		gc->progress.stage = KGC_STAGE_JUDGED;
}

static void commit(struct kgc_gc *gc)
{
	gc->progress.committed = true;
	gc->keeps_dead |= !!(gc->plan.flags & KGC_PAUSE_KEEP_DEAD);
}

/* clang-format off */
static const struct step steps[] = {
	{ KGC_PHASE_SWEEP,          start_afresh,                   FULL, ALONE },
	{ KGC_PHASE_METADATA_ROOTS, read_bundles,                   ANY | VERIFY, ALONE },
	{ KGC_PHASE_HARVEST,        kgc_cards_harvest,              ANY | VERIFY, ALONE },
	{ KGC_PHASE_VERIFY,         kgc_verify_before,              ANY | VERIFY, 0 },

	/* Find what is strongly reachable. */
	{ KGC_PHASE_TRACE,          kgc_seeds_keep_young,           YOUNG, IF_BLIND },
	{ KGC_PHASE_CARD_SCAN,      kgc_cards_take,                 YOUNG | START, ALONE },
	{ KGC_PHASE_CARD_SCAN,      kgc_cycle_take_over,            REMARK, ALONE },
	{ KGC_PHASE_CALLBACKS,      kgc_callbacks_list_marked,      YOUNG | REMARK, SHADES },
	{ KGC_PHASE_THREAD_ROOTS,   kgc_seeds_trace_roots,          ANY, UNLESS_BLIND | SHADES },
	{ KGC_PHASE_CALLBACKS,      kgc_callbacks_list_old,         YOUNG | START, UNLESS_BLIND },
	{ KGC_PHASE_PRESERVE,       kgc_refs_preserve,              YOUNG, 0 },
	{ KGC_NO_PHASE,             end_tracing,                    ANY, 0 },

	/* Judge the rest, and keep what is to be finalized. */
	{ KGC_PHASE_SOFT,           kgc_refs_judge_soft,            ANY, 0 },
	{ KGC_PHASE_WEAK,           kgc_refs_judge_weak,            ANY, 0 },
	{ KGC_PHASE_FINAL,          kgc_refs_judge_final,           ANY, 0 },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_find,            ANY, 0 },
	{ KGC_PHASE_LINKS,          kgc_links_judge_short,          ANY, IF_FINALIZING },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_trace_ordered,   ANY, 0 },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_trace_unordered, ANY, 0 },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_keep,            ANY, 0 },
	{ KGC_PHASE_FINAL,          kgc_refs_keep_final,            ANY, 0 },
	{ KGC_PHASE_LINKS,          kgc_links_judge_long,           ANY, IF_LAST },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_keep_last,       ANY, IF_LAST },
	{ KGC_PHASE_FINAL,          kgc_refs_keep_late_final,       ANY, IF_FINALIZING },
	{ KGC_PHASE_SOFT,           kgc_refs_judge_soft,            ANY, IF_FINALIZING },
	{ KGC_PHASE_WEAK,           kgc_refs_judge_weak,            ANY, IF_FINALIZING },
	{ KGC_PHASE_PHANTOM,        kgc_refs_judge_phantom,         ANY, 0 },
	{ KGC_PHASE_EPHEMERONS,     kgc_refs_judge_ephemerons,      ANY, 0 },
	{ KGC_PHASE_VERIFY,         kgc_verify_marked,              ANY, 0 },
	{ KGC_NO_PHASE,             end_judging,                    ANY, 0 },

	/* Act on the verdicts. */
	{ KGC_NO_PHASE,             commit,                         ANY, 0 },
	{ KGC_PHASE_ENQUEUE,        kgc_refs_enqueue,               ANY, 0 },
	{ KGC_PHASE_FINALIZERS,     kgc_finalizers_report,          ANY, 0 },
	{ KGC_PHASE_LINKS,          kgc_links_clear,                ANY, 0 },
	{ KGC_PHASE_WEAK_TABLES,    kgc_weak_clean,                 ANY, 0 },
	{ KGC_PHASE_ENQUEUE,        kgc_refs_join_pending,          ANY, 0 },
	{ KGC_PHASE_UNLOAD,         kgc_bundles_unload,             REMARK | FULL, 0 },

	/* Move the living, and free the dead. */
	{ KGC_PHASE_OBJECT_COPY,    kgc_evacuate_choose,            YOUNG | START | FULL, 0 },
	{ KGC_PHASE_PIN,            kgc_pin_all,                    ANY, IF_COPYING | ALONE },
	{ KGC_PHASE_OBJECT_COPY,    kgc_evacuate_copy,              ANY, IF_COPYING },
	{ KGC_PHASE_UPDATE,         kgc_forward_all,                ANY, IF_COPYING | ALONE },
	{ KGC_PHASE_WEAK_TABLES,    kgc_forward_weak_ranges,        ANY, 0 },
	{ KGC_PHASE_VERIFY,         kgc_verify_freed,               ANY, 0 },
	{ KGC_PHASE_SWEEP,          kgc_cycle_start,                YOUNG | START, ALONE },
	{ KGC_PHASE_SWEEP,          kgc_sweep_now,                  ANY, 0 },
	{ KGC_PHASE_MERGE,          kgc_sweep_merge,                ANY, ALONE },
	{ KGC_PHASE_HARVEST,        kgc_cards_start_clean,          YOUNG | START, IF_BLIND | ALONE },
	{ KGC_PHASE_COOL,           kgc_cooling_step,               YOUNG | START, ALONE },
	{ KGC_PHASE_ASSIST,         kgc_cycle_assist,               YOUNG, 0 },
	{ KGC_PHASE_VERIFY,         kgc_verify_after,               ANY, AFTERWORD },
};
/* clang-format on */

static enum kgc_marking marking_in(const struct kgc_plan *plan, enum mode mode)
{
	if (plan->major)
		return KGC_MARK_ALL;
	if (plan->shades && mode & SHADES)
		return KGC_MARK_YOUNG_SHADE;
	return KGC_MARK_YOUNG;
}

static void set_marking(struct kgc_gc *gc, enum kgc_marking marking)
{
	gc->progress.marking = marking;
	for (u32 id = 0; id < gc->nr_workers; id++)
		gc->workers[id]->tracer.marking = marking;
}

static bool is_needed(const struct kgc_gc *gc, const struct step *step)
{
	return step->pauses & BIT(gc->plan.kind) &&
	       (!(step->mode & IF_FINALIZING) || gc->progress.finalizing) &&
	       (!(step->mode & IF_LAST) || gc->progress.finalizer_orders & KGC_LAST_ORDERS) &&
	       !(step->mode & (gc->plan.blind ? UNLESS_BLIND : IF_BLIND)) &&
	       (!(step->mode & IF_COPYING) || gc->progress.bytes_to_copy);
}

static void go_to(struct kgc_gc *gc, u32 index)
{
	while (index < ARRAY_SIZE(steps) && !is_needed(gc, &steps[index]))
		index++;
	gc->progress.step = index;
}

void kgc_steps_begin(struct kgc_gc *gc)
{
	set_marking(gc, marking_in(&gc->plan, 0));
	go_to(gc, 0);
}

bool kgc_steps_left(const struct kgc_gc *gc)
{
	return gc->progress.step < ARRAY_SIZE(steps);
}

/* The step's marking mode lasts until the next, and so covers the callbacks that it leads to. */
void kgc_steps_take(struct kgc_gc *gc)
{
	struct kgc_progress *progress = &gc->progress;
	const struct step *step = &steps[progress->step];
	enum kgc_marking marking = marking_in(&gc->plan, step->mode);

	if (marking != progress->marking)
		set_marking(gc, marking);
	gc->job.phase = step->name;
	progress->again = false;
	if (step->mode & ALONE)
		kgc_worker_enter(gc->workers[0], step->name);
	step->run(gc);
	if (step->mode & ALONE)
		kgc_worker_enter(gc->workers[0], KGC_NO_PHASE);
	if (!progress->again && (!kgc_job_stopped(gc) || step->mode & AFTERWORD))
		go_to(gc, progress->step + 1);
}

/* Takes back what the steps before commit() have done. */
void kgc_steps_undo(struct kgc_gc *gc)
{
	enum kgc_pause_kind kind = gc->plan.kind;

	kgc_refs_forget(gc);
	kgc_links_restore(gc);
	if (kind == KGC_PAUSE_REMARK || (kind == KGC_PAUSE_YOUNG && gc->plan.shades))
		kgc_cycle_abandon(gc);
	else
		kgc_sweep_unmark(gc, kind == KGC_PAUSE_FULL || kind == KGC_PAUSE_CONCURRENT_START);
	if (!kgc_cycle_has_marks(gc->status)) {
		kgc_cards_clear(gc, KGC_SET_GREY);
		kgc_cards_clear(gc, KGC_SET_CALL);
	}
	kgc_cards_clear(gc, KGC_SET_YOUNG_GREY);
	kgc_cards_clear(gc, KGC_SET_TO_SCAN);
	/* Those of an earlier pause, if this one took none: too many cards do no harm. */
	if (!gc->plan.major && kind != KGC_PAUSE_VERIFY)
		kgc_cards_merge(gc, KGC_SET_DIRTY, KGC_SET_SCAN);
}
