// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Starting pauses and holding them off, and the program's callbacks around each. */
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/objects.h"
#include "libgc/threads/joinable.h"
#include "libgc/threads/threads.h"

#include <errno.h>
#include <stdlib.h>

static int never_stop(void)
{
	return 0;
}

int GC_dont_gc;
void (*lgc_after_collection)(void);

static GC_stop_func default_stop_func = never_stop;
static GC_start_callback_proc start_callback;
static GC_on_collection_event_proc on_collection_event;
static int manual_only;
static int force_unmap;
static bool incremental;

/* Of the pause under way: */
static size_t ready_before;
static GC_stop_func stop_func_in_use;
static bool collected_all;
static bool shown; /* its events have got as far as GC_EVENT_RECLAIM_START */

static void announce(GC_EventType event)
{
	if (on_collection_event)
		on_collection_event(event);
}

static GC_stop_func own_stop_func(void)
{
	return lgc_self ? lgc_self->stop_func : NULL;
}

static bool may_pause(void)
{
	if (GC_dont_gc)
		return false;
	if (own_stop_func())
		return !own_stop_func()();
	return !manual_only && !default_stop_func();
}

/* Crystal takes a lock in the start callback and drops it in its root callback: both run always. */
static unsigned int before_stop(void *unused)
{
	__atomic_store_n(&lgc_pausing, true, __ATOMIC_RELAXED);
	ready_before = kgc_ready_finalizers(lgc_heap);
	stop_func_in_use = own_stop_func() ?: default_stop_func;
	shown = false;
	announce(GC_EVENT_START);
	if (start_callback)
		start_callback();
	lgc_marks_restart(0);
	lgc_ask_toggles();
	lgc_follow_divisor();
	lgc_follow_interior();
	lgc_follow_procs();
	kgc_scan_data_segments(lgc_heap, !GC_no_dls);
	announce(GC_EVENT_PRE_STOP_WORLD);
	/* However short the marking, it is asked once more before anything is freed. */
	if (stop_func_in_use != never_stop)
		return KGC_PAUSE_POLL | KGC_PAUSE_SHOW_MARKS;
	return on_collection_event ? KGC_PAUSE_SHOW_MARKS : 0;
}

static void visit_roots(struct kgc_visitor *visitor, void *unused)
{
	lgc_visitor = visitor;
	/* A heap walk gathers roots too. */
	if (lgc_pausing) {
		lgc_visit_marks(visitor, false);
		lgc_announce_stops();
		announce(GC_EVENT_POST_STOP_WORLD);
		announce(GC_EVENT_MARK_START);
	}
	lgc_visit_results(visitor);
	lgc_visit_toggles(visitor);
	lgc_visit_roots(visitor);
	lgc_visitor = NULL;
	lgc_for_each_thread(thread)
		lgc_share_bins(&thread->bins);
	lgc_end_recycling();
}

static bool goes_on(enum kgc_stage stage)
{
	lgc_stage = stage;
	if (!shown)
		lgc_marks_follow(KGC_STATE_MARK);
	return stage == KGC_STAGE_JUDGING || !stop_func_in_use();
}

static void announce_restart(void)
{
	lgc_announce_restarts();
	announce(GC_EVENT_POST_START_WORLD);
}

static void announce_reclaim(void)
{
	announce_restart();
	announce(GC_EVENT_RECLAIM_START);
}

/* Boehm's collector restarts the world as soon as it has marked, and goes by the marks only later. */
static void marked(struct kgc_visitor *visitor, unsigned int states, void *unused)
{
	if (!on_collection_event)
		return;
	shown = true;
	GC_gc_no++;
	lgc_marks_restart(states);
	announce(GC_EVENT_MARK_END);
	announce(GC_EVENT_PRE_START_WORLD);
	lk_let_world_run(lgc_heap, announce_reclaim);
	lgc_visit_marks(visitor, true);
}

/* Guile looks for cleared links when the count changes, so no thread may see one without the other. */
static void before_restart(const struct kgc_report *report, void *unused)
{
	if (report && report->kind != KGC_PAUSE_VERIFY) {
		GC_gc_no += !shown;
		collected_all = report->kind == KGC_PAUSE_FULL || report->kind == KGC_PAUSE_REMARK;
		lgc_count_collection(report);
	}
	if (!shown)
		announce(GC_EVENT_PRE_START_WORLD);
}

static void after_restart(int error, void *unused)
{
	/* Want of memory reaches the program through an allocation. Nothing else can. */
	if (error && error != -ENOMEM && error != -EDQUOT && error != -EAGAIN)
		lgc_die("a collection failed: %s", kgc_error());
	lgc_stage = KGC_STAGE_OVER;
	lgc_marks_restart(KGC_STATE_LIVE);
	__atomic_store_n(&lgc_pausing, false, __ATOMIC_RELAXED);
	if (!shown)
		announce_restart();
	lgc_sort_ready_finalizers(ready_before);
	lgc_note_size();
	if (!error && lgc_after_collection)
		lgc_after_collection();
	if (!error)
		lgc_conclude_findings(collected_all);
	if (shown)
		announce(GC_EVENT_RECLAIM_END);
	if (error != -EAGAIN)
		announce(GC_EVENT_END);
}

void lgc_collect_init(void)
{
	static const struct lk_embedding embedding = {
		.reports_failures = true,
		.may_pause = may_pause,
		.segment = lgc_visit_segment,
		.goes_on = goes_on,
		.buried = lgc_forget_thread,
		.forked = lgc_markers_forked,
		.name_size = lgc_guile_name_size,
		.signalled = lgc_obey_suspension,
	};
	static const struct kgc_hooks hooks = {
		.before_stop = before_stop,
		.marked = marked,
		.before_restart = before_restart,
		.after_restart = after_restart,
		.stack = lgc_correct_sp,
	};

	lk_embed(lgc_heap, &embedding);
	kgc_set_hooks(lgc_heap, &hooks, sizeof(hooks));
	kgc_on_roots(lgc_heap, visit_roots, NULL);
	/* For a walk that comes before the first pause. */
	kgc_scan_data_segments(lgc_heap, !GC_no_dls);
}

struct order {
	enum kgc_pause_kind kind;
	unsigned int flags;
	GC_stop_func stop_func;
	bool if_due;
};

static void *carry_out(void *data)
{
	const struct order *order = data;
	int saved = errno, error;

	lgc_self->stop_func = order->stop_func;
	if (order->if_due)
		error = kgc_collect_if_due(lgc_self->kgc);
	else
		error = kgc_collect(lgc_self->kgc, order->kind, order->flags);
	lgc_self->stop_func = NULL;
	if (__atomic_load_n(&lgc_finalizers_due, __ATOMIC_RELAXED))
		lgc_serve_finalizers();
	errno = saved;
	return error < 0 ? NULL : data;
}

static bool place(struct order order)
{
	lgc_need_thread();
	lgc_follow_find_leak();
	return GC_call_with_gc_active(carry_out, &order);
}

static bool collect(enum kgc_pause_kind kind, unsigned int flags, GC_stop_func stop_func)
{
	return place((struct order){ kind, flags, stop_func, false });
}

/* With no thread of ours, this may be the last chance to give memory back. */
int GC_try_to_collect(GC_stop_func stop_func)
{
	lgc_need_heap();
	return collect(KGC_PAUSE_FULL, force_unmap || lgc_alone ? KGC_PAUSE_RELEASE : 0, stop_func);
}

void GC_gcollect(void)
{
	GC_try_to_collect(default_stop_func);
}

void GC_gcollect_and_unmap(void)
{
	collect(KGC_PAUSE_FULL, KGC_PAUSE_RELEASE, never_stop);
}

bool lgc_collections_held_back(void)
{
	return manual_only || default_stop_func != never_stop;
}

bool lgc_collects_by_itself(void)
{
	return !GC_dont_gc && !lgc_collections_held_back();
}

void lgc_collect_for_memory(void)
{
	collect(KGC_PAUSE_FULL, KGC_PAUSE_NO_MEMORY, never_stop);
}

int GC_collect_a_little(void)
{
	const struct kgc_status *status = kgc_heap_status(lgc_need_heap());
	bool slice = incremental && lgc_alone && status->cycle == KGC_CYCLE_MARKING;

	place((struct order){ .kind = KGC_PAUSE_AUTO, .if_due = !slice });
	return incremental && lgc_collects_by_itself() &&
	       (status->cycle == KGC_CYCLE_MARKING || status->cycle == KGC_CYCLE_MARKED);
}

void GC_enable_incremental(void)
{
	lgc_need_heap();
	if (!GC_dont_gc && !GC_find_leak && !secure_getenv("GC_DISABLE_INCREMENTAL"))
		incremental = true;
}

int GC_is_incremental_mode(void)
{
	return incremental;
}

void GC_start_incremental_collection(void)
{
	if (incremental)
		collect(KGC_PAUSE_CONCURRENT_START, 0, never_stop);
}

void GC_disable(void)
{
	lgc_guard();
	GC_dont_gc++;
}

void GC_enable(void)
{
	lgc_guard();
	if (GC_dont_gc)
		GC_dont_gc--;
	else
		lgc_warn("GC Warning: %s without a GC_disable before it\n", (GC_word) __func__);
}

int GC_is_disabled(void)
{
	return !!GC_dont_gc;
}

GC_word GC_get_gc_no(void)
{
	return GC_gc_no;
}

/* clang-format off */
LGC_ACCESSORS(int, force_unmap_on_gcollect, force_unmap)
LGC_CALLBACK_ACCESSORS(int, disable_automatic_collection, manual_only)
LGC_CALLBACK_ACCESSORS(GC_stop_func, stop_func, default_stop_func)
LGC_CALLBACK_ACCESSORS(GC_start_callback_proc, start_callback, start_callback)
LGC_CALLBACK_ACCESSORS(GC_on_collection_event_proc, on_collection_event, on_collection_event)
/* clang-format on */
