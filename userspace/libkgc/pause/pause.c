// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A pause, from the decision to make one to the hooks that follow it. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <errno.h>

#define BUDGET_PER_THREAD (8ULL << 10)

struct pause {
	struct lk_safepoint safepoint;
	enum kgc_pause_kind kind;
	unsigned int flags;
	/* Once it has succeeded: */
	bool unloaded;
	bool found_dead;
	kgc_pause_fn *hook;
	void *hook_data;
	struct kgc_report report;
};

bool lk_may_pause(const struct kgc_heap *heap)
{
	return !heap->disabled && (!heap->embedding.may_pause || heap->embedding.may_pause());
}

static int begin(struct lk_safepoint *safepoint)
{
	struct pause *pause = (struct pause *)safepoint;
	struct kgc_heap *heap = safepoint->heap;
	const struct kgc_hooks *hooks = &heap->hooks;

	if (pause->kind != KGC_PAUSE_VERIFY && !(pause->flags & KGC_COLLECT_ANYWAY) &&
	    !lk_may_pause(heap))
		return lk_fail(-EAGAIN, "collection is disabled");
	if (pause->kind == KGC_PAUSE_AUTO && heap->scarcity.pressing) {
		pause->kind = KGC_PAUSE_FULL;
		pause->flags |= KGC_PAUSE_SCARCE;
	}
	if (hooks->before_stop)
		pause->flags |= hooks->before_stop(hooks->data);
	if (hooks->judged || heap->finalizes_kinds)
		pause->flags |= KGC_PAUSE_SHOW_DEAD;
	pause->flags &= ~(KGC_COLLECT_ANYWAY | KGC_PAUSE_KEEP_DEAD);
	lk_start_donors(heap);
	return 0;
}

static int explain(const struct kgc_heap *heap, int error)
{
	const struct kgc_failure *failure = &heap->report.failure;

	switch (error) {
	case -EUCLEAN:
		return lk_explain_verdict(heap);
	case -EFAULT:
		return lk_fail(error, "cannot collect: the root at %#llx is not accessible",
			       failure->slot);
	case -ESRCH:
		return lk_fail(error, "cannot remark: no concurrent cycle is under way");
	default:
		return lk_fail_to(error, "collect");
	}
}

/* They are stopped again because the rest of a pause counts on no store coming in between. */
void lk_let_world_run(struct kgc_heap *heap, void (*fn)(void))
{
	int error;

	lk_restart_threads(heap);
	fn();
	error = lk_stop_other_threads(heap);
	heap->answers.error = heap->answers.error ?: error;
}

static int take_verdict(struct kgc_heap *heap, struct kgc_ioc_pause *arg)
{
	int error = lk_find_dead(heap);

	if (!error && heap->hooks.judged)
		heap->hooks.judged(heap->hooks.data);
	if (heap->dead.used) {
		arg->flags |= KGC_PAUSE_KEEP_DEAD;
		heap->trim_owed |= !!(arg->flags & KGC_PAUSE_RELEASE);
	}
	arg->at = (struct kgc_safepoint){};
	return error;
}

static int answer(struct kgc_heap *heap, struct kgc_ioc_pause *arg)
{
	const struct kgc_hooks *hooks = &heap->hooks;

	if (heap->embedding.goes_on && !heap->embedding.goes_on(arg->out_stage))
		return lk_fail(-EAGAIN, "the collection was given up");
	heap->marked_states = KGC_STATE_MARK | (arg->out_traces_old ? 0 : KGC_STATE_OLD);
	if (arg->out_stage == KGC_STAGE_JUDGED)
		return take_verdict(heap, arg);
	if (arg->out_stage != KGC_STAGE_MARKED)
		return lk_answer_batch(heap, arg);

	lk_visitor_reset(&heap->answers);
	if (hooks->marked)
		hooks->marked(&heap->answers, heap->marked_states, hooks->data);
	arg->at = (struct kgc_safepoint){};
	return lk_visitor_seal(&heap->answers, &arg->at);
}

static int run_callbacks(struct kgc_heap *heap, struct kgc_ioc_pause *arg)
{
	struct kgc_ioc_plain abort = { .size = sizeof(abort) };
	int error;

	while (arg->out_stage != KGC_STAGE_OVER) {
		error = answer(heap, arg);
		if (error) {
			lk_call(heap, KGC_IOC_ABORT, &abort);
			return error;
		}
		error = lk_call(heap, KGC_IOC_RESUME, arg);
		if (error)
			return explain(heap, error);
	}
	return 0;
}

static void renew_budgets(struct kgc_heap *heap, bool whole)
{
	lk_store(&heap->charged, 0);
	lk_store(&heap->new_finalizers, 0);
	lk_store(&heap->collected_ns, lk_now_ns());
	lk_store(&heap->limits.starved, lk_load(&heap->status->starved));
	heap->pressed = false;
	if (whole)
		lk_descriptors_settle(heap);
}

static int collect(struct lk_safepoint *safepoint, struct kgc_safepoint *at)
{
	struct pause *pause = (struct pause *)safepoint;
	struct kgc_heap *heap = safepoint->heap;
	uint64_t collections = lk_load(&heap->status->collections);
	struct kgc_ioc_pause arg = {
		.size = sizeof(arg),
		.flags = pause->flags,
		.kind = pause->kind,
		.max_batch = LK_BATCH,
		.at = *at,
		.batch = (uintptr_t)heap->batch,
		.pending = (uintptr_t)heap->pending,
		.report = (uintptr_t)&heap->report,
		.report_size = sizeof(heap->report),
	};
	size_t were_dead = heap->dead.used;
	int error = lk_call(heap, KGC_IOC_PAUSE, &arg);

	if (!lk_journal_settle(heap, &arg.at, error))
		error = error ? explain(heap, error) : run_callbacks(heap, &arg);

	/* Even a pause that fails may have applied the log, or have collected first. */
	if (error || arg.out_nr_events) {
		int lost = lk_take_events(heap);

		if (lost && !error)
			error = lk_fail_to(lost, "learn what the pause cleared");
	}
	if (lk_load(&heap->status->collections) != collections) {
		heap->pending = (void *)(uintptr_t)arg.out_pending;
		lk_hashes_settle(heap);
		lk_store(&heap->taken_before, heap->taken);
		lk_store(&heap->unused, 0);
		renew_budgets(heap, heap->report.kind == KGC_PAUSE_FULL);
	} else {
		heap->dead.used = were_dead;
		/* Or every block would bring another attempt. */
		if (error == -EAGAIN)
			renew_budgets(heap, true);
	}
	if (pause->flags & KGC_PAUSE_NO_MEMORY)
		lk_pools_cool(&heap->pools);
	if (heap->hooks.before_restart)
		heap->hooks.before_restart(error ? NULL : &heap->report, heap->hooks.data);
	return error;
}

static void done(struct lk_safepoint *safepoint)
{
	struct pause *pause = (struct pause *)safepoint;
	struct kgc_heap *heap = safepoint->heap;

	if (safepoint->error == -EUCLEAN)
		lk_print_error();
	if (!safepoint->error) {
		lk_log_pause(heap, safepoint->stopped_ns);
		pause->hook = heap->pause_fn;
		pause->hook_data = heap->pause_data;
		if (pause->hook)
			pause->report = heap->report;
	}
	pause->unloaded = heap->unloaded.used;
	pause->found_dead = heap->dead.used;
	lk_notify(heap);
	if (heap->backend->ops->paused)
		heap->backend->ops->paused(heap->backend, heap->may_spawn);
	if (heap->hooks.after_restart)
		heap->hooks.after_restart(safepoint->error, heap->hooks.data);
}

static int pause_if(struct kgc_heap *heap, bool (*needed)(const struct kgc_heap *heap),
		    enum kgc_pause_kind kind, unsigned int flags)
{
	/* Being cleared here, the report's copy leaves no stale words for the stack scan to find. */
	struct pause pause = {
		.safepoint = { heap, needed, begin, collect, done, KGC_STOP_PAUSE },
		.kind = kind,
		.flags = flags,
	};
	int saved = errno, error = lk_at_safepoint(&pause.safepoint);

	/* A thread of the library's own runs no finalizer. */
	if (pause.found_dead && lk_own_thread(heap)) {
		lk_lock(heap);
		lk_finalize_dead(heap);
		lk_unlock(heap);
	}
	if (pause.unloaded)
		lk_run_unloads(heap);
	if (pause.hook)
		pause.hook(&pause.report, pause.hook_data);
	errno = error ? -error : saved;
	return error;
}

int lk_pause(struct kgc_heap *heap, enum kgc_pause_kind kind, unsigned int flags)
{
	return pause_if(heap, NULL, kind, flags);
}

static bool is_overdue(const struct kgc_heap *heap, uint64_t now_ns)
{
	uint64_t budget_ns = lk_load(&heap->status->budget_ns);

	return budget_ns && now_ns >= lk_load(&heap->collected_ns) + budget_ns;
}

/* The collector's policy does not see what it costs to stop the threads. */
static uint64_t budget_of(const struct kgc_heap *heap)
{
	return MAX(lk_load(&heap->status->budget),
		   lk_load(&heap->world.nr_threads) * BUDGET_PER_THREAD);
}

/* Before it goes past its limit, a heap gets a pause, whose record in the log says why. */
static bool has_just_starved(const struct kgc_heap *heap)
{
	return lk_load(&heap->status->starved) && !lk_load(&heap->limits.starved);
}

static bool is_due_at(const struct kgc_heap *heap, uint64_t now_ns)
{
	return lk_load(&heap->charged) >= budget_of(heap) ||
	       lk_load(&heap->status->wanted) & ~KGC_WANT_WALK || lk_finalizers_press(heap) ||
	       is_overdue(heap, now_ns) || has_just_starved(heap);
}

static bool is_due(const struct kgc_heap *heap)
{
	return is_due_at(heap, lk_now_ns());
}

static void take_requests(struct kgc_heap *heap)
{
	const struct lk_backend_ops *ops = heap->backend->ops;
	__u8 *requests = heap->panel->head.requests;

	for (int i = LK_REQUEST_YOUNG; i <= LK_REQUEST_VERIFY; i++) {
		if (__atomic_exchange_n(&requests[i], 0, __ATOMIC_ACQUIRE) && ops->want)
			ops->want(heap->backend, lk_request_want(i));
	}
}

int lk_pause_if_due(struct kgc_heap *heap)
{
	uint64_t now_ns;
	int error = 0;

	lk_check_process();
	if (lk_load(&heap->disabled) || lk_locks_held)
		return 0;
	if (lk_load(&heap->panel->head.any_request))
		take_requests(heap);
	lk_serve_tours(heap);
	now_ns = lk_now_ns();
	lk_limits_follow(heap, now_ns);
	if (is_due_at(heap, now_ns))
		error = pause_if(heap, is_due, KGC_PAUSE_AUTO, 0);
	return error == -EAGAIN ? 0 : error;
}

int kgc_collect(struct kgc_thread *thread, enum kgc_pause_kind kind, unsigned int flags)
{
	unsigned int unknown = flags & ~(KGC_PAUSE_FLAGS | KGC_COLLECT_ANYWAY);

	if ((unsigned int)kind >= KGC_NR_PAUSE_KINDS)
		return lk_fail(-EINVAL, "%d is not an enum kgc_pause_kind", kind);
	if (unknown)
		return lk_fail(-EINVAL, "%#x is not a KGC_PAUSE_* flag", unknown);
	return lk_pause(thread->heap, kind, flags);
}

int kgc_collect_if_due(struct kgc_thread *thread)
{
	kgc_safepoint(thread);
	return lk_pause_if_due(thread->heap);
}

int kgc_heap_verify(struct kgc_thread *thread)
{
	return lk_pause(thread->heap, KGC_PAUSE_VERIFY, 0);
}

void kgc_disable(struct kgc_heap *heap)
{
	lk_lock(heap);
	lk_store(&heap->disabled, heap->disabled + 1);
	lk_unlock(heap);
}

void kgc_enable(struct kgc_heap *heap)
{
	lk_lock(heap);
	if (heap->disabled)
		lk_store(&heap->disabled, heap->disabled - 1);
	lk_unlock(heap);
}
