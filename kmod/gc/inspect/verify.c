// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The verifier's steps in a pause. */
#include "gc/base/status.h"
#include "gc/inspect/verifier.h"
#include "gc/inspect/verify.h"
#include "gc/reclaim/reclaim.h"

/* Runs @checks until one fails. Their time is the verifier's, whichever phase the pause was in. */
static void run(struct kgc_gc *gc, enum kgc_verify_point point, kgc_step_fn *const *checks)
{
	u32 phase = gc->workers[0]->phase;

	gc->verifier->point = point;
	gc->job.phase = KGC_PHASE_VERIFY;
	for (; *checks && !kgc_job_stopped(gc); checks++) {
		kgc_worker_enter(gc->workers[0], KGC_PHASE_VERIFY);
		(*checks)(gc);
	}
	kgc_worker_enter(gc->workers[0], phase);
}

static void begin_pause(struct kgc_gc *gc)
{
	struct kgc_verifier *verifier = gc->verifier;

	verifier->roots.gc = gc;
	atomic_set(&verifier->failed, 0);
	verifier->strict = kgc_option(gc->status, KGC_OPT_VERIFY) == KGC_VERIFY_STRICT;
	verifier->incremental = kgc_cycle_has_marks(gc->status);
	if (!verifier->current_shadows)
		kgc_verify_drop_shadows(verifier);
	verifier->current_shadows = true;
	verifier->recheck = verifier->frees != gc->space.frees;
	verifier->frees = gc->space.frees;
}

void kgc_verify_before(struct kgc_gc *gc)
{
	static kgc_step_fn *const checks[] = {
		begin_pause,	       kgc_verify_accounts,
		kgc_verify_cards,      kgc_verify_pointers,
		kgc_verify_note_roots, kgc_verify_quarantine,
		kgc_verify_strays,     NULL,
	};

	/* A pause that is not watched cleans cards behind the shadows' back. */
	if (!gc->plan.verify) {
		kgc_verify_destroy(gc);
		return;
	}
	if (!gc->verifier)
		gc->verifier = kgc_os_alloc(gc->os, sizeof(*gc->verifier));
	if (gc->verifier)
		run(gc, KGC_VERIFY_BEFORE, checks);
	else
		kgc_job_fail(gc, -ENOMEM);
}

void kgc_verify_answers(struct kgc_gc *gc)
{
	static kgc_step_fn *const checks[] = { kgc_verify_note_answers, NULL };

	if (gc->plan.verify)
		run(gc, KGC_VERIFY_MARKED, checks);
}

void kgc_verify_marked(struct kgc_gc *gc)
{
	static kgc_step_fn *const checks[] = { kgc_verify_marks, NULL };

	if (!gc->plan.verify)
		return;
	run(gc, KGC_VERIFY_MARKED, checks);
	gc->verifier->current_shadows = kgc_job_stopped(gc);
}

void kgc_verify_freed(struct kgc_gc *gc)
{
	static kgc_step_fn *const checks[] = { kgc_verify_strays, kgc_verify_poison, NULL };

	if (!gc->plan.verify || !gc->verifier->strict || gc->keeps_dead)
		return;
	gc->verifier->deferring = true;
	run(gc, KGC_VERIFY_AFTER, checks);
	gc->verifier->deferring = false;
}

static void fail_if_deferred(struct kgc_gc *gc)
{
	if (atomic_read(&gc->verifier->failed))
		kgc_job_fail(gc, -EUCLEAN);
}

/* It is the sweep that puts a poisoned block in quarantine. */
static void sweep_if_strict(struct kgc_gc *gc)
{
	if (gc->verifier->strict)
		kgc_sweep_finish(gc);
}

void kgc_verify_after(struct kgc_gc *gc)
{
	static kgc_step_fn *const checks[] = {
		sweep_if_strict,  fail_if_deferred,    kgc_verify_accounts,
		kgc_verify_cards, kgc_verify_pointers, NULL,
	};

	/* Roots that could not be updated dangle, and EFAULT is the better word for that. */
	if (!gc->plan.verify || gc->progress.late_error)
		return;
	gc->verifier->recheck = gc->plan.major;
	run(gc, KGC_VERIFY_AFTER, checks);
	gc->verifier->current_shadows = !kgc_job_stopped(gc);
}

void kgc_verify_destroy(struct kgc_gc *gc)
{
	struct kgc_verifier *verifier = gc->verifier;

	if (!verifier)
		return;
	kgc_verify_drop_shadows(verifier);
	kgc_vec_free(&verifier->shadows);
	kgc_vec_free(&verifier->running);
	kgc_vec_free(&verifier->promises);
	kgc_os_free(verifier);
	gc->verifier = NULL;
}
