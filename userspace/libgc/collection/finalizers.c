// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Registering finalizers, and running them on the program's own threads. */
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/threads/threads.h"

#include <gc/javaxfc.h>

/*
 * A finalizer that allocates must not start the next one. But it may also leave by longjmp, with
 * nothing to tell us, so the ban lapses after this many collections.
 */
#define NESTING_BAN 8

int GC_finalize_on_demand;
GC_finalizer_notifier_proc GC_finalizer_notifier;
bool lgc_finalizers_due;

static GC_await_finalize_proc await_proc;

static void set_finalizer(void *base, GC_finalization_proc fn, void *data,
			  GC_finalization_proc *old_fn, void **old_data,
			  enum kgc_finalizer_order order)
{
	struct kgc_finalizer new = { fn, data, order }, old = {};
	struct kgc_object object;

	lgc_need_heap();
	if (GC_find_leak)
		return;

	lgc_guard();
	if (kgc_lookup_slot(lgc_heap, base, &object)) {
		if (object.base != base) {
			lgc_warn(
				"GC Warning: No finalizer for %#lx, which is not an object's start\n",
				(GC_word)base);
		} else if (kgc_set_finalizer(lgc_heap, base, fn ? &new : NULL, &old)) {
			lgc_warn("GC Warning: Out of memory for the finalizer of %#lx\n",
				 (GC_word)base);
			return;
		} else if (!fn && lgc_needs_disclaimer(lgc_owners[object.kind])) {
			lgc_arm_disclaimer(base, lgc_owners[object.kind]);
		}
	}
	if (old.fn == lgc_disclaim)
		old = (struct kgc_finalizer){};
	if (old_fn)
		*old_fn = old.fn;
	if (old_data)
		*old_data = old.data;
}

#define REGISTRAR(name, order)                                            \
	void GC_##name(void *object, GC_finalization_proc fn, void *data, \
		       GC_finalization_proc *old_fn, void **old_data)     \
	{                                                                 \
		set_finalizer(object, fn, data, old_fn, old_data, order); \
	}

/* clang-format off */
REGISTRAR(register_finalizer, KGC_FINALIZE_ORDERED)
REGISTRAR(register_finalizer_ignore_self, KGC_FINALIZE_IGNORE_SELF)
REGISTRAR(register_finalizer_no_order, KGC_FINALIZE_UNORDERED)
REGISTRAR(register_finalizer_unreachable, KGC_FINALIZE_UNREACHABLE)
/* clang-format on */

/* An object has one finalizer, so a disclaimer gives way to the program's and comes back here. */
static bool takes_finalizer(void *base, kgc_finalize_fn *fn, void *data)
{
	struct kgc_object object;

	if (fn == lgc_disclaim) {
		lgc_disclaim(base, data);
		return true;
	}
	if (kgc_lookup_slot(lgc_heap, base, &object) &&
	    lgc_needs_disclaimer(lgc_owners[object.kind]))
		lgc_arm_disclaimer(base, lgc_owners[object.kind]);
	if (await_proc)
		await_proc(base);
	return false;
}

void lgc_sort_ready_finalizers(size_t sorted)
{
	lk_sift_finalizers(lgc_heap, sorted, takes_finalizer);
	if (kgc_ready_finalizers(lgc_heap))
		__atomic_store_n(&lgc_finalizers_due, true, __ATOMIC_RELAXED);
}

int GC_should_invoke_finalizers(void)
{
	return lgc_heap && kgc_ready_finalizers(lgc_heap);
}

static void *run_all(void *unused)
{
	GC_word outer = lgc_self->finalizing_until;
	size_t count = 0;

	do
		lgc_self->finalizing_until = GC_gc_no + NESTING_BAN;
	while (kgc_run_finalizers(lgc_self->kgc, 1) && ++count);
	lgc_self->finalizing_until = outer;
	return (void *)count;
}

int GC_invoke_finalizers(void)
{
	if (!GC_should_invoke_finalizers())
		return 0;
	lgc_need_thread();
	return (int)(size_t)GC_call_with_gc_active(run_all, NULL);
}

bool lgc_serve_finalizers(void)
{
	GC_finalizer_notifier_proc notifier = GC_finalizer_notifier;

	if (!__atomic_exchange_n(&lgc_finalizers_due, false, __ATOMIC_RELAXED))
		return false;
	if (!GC_finalize_on_demand)
		return GC_gc_no >= lgc_self->finalizing_until && GC_invoke_finalizers();
	if (notifier)
		notifier();
	return false;
}

/* The objects are alive, so their disclaimers go back to waiting. */
static bool puts_back_disclaimer(void *base, kgc_finalize_fn *fn, void *data)
{
	if (fn != lgc_disclaim)
		return takes_finalizer(base, fn, data);
	lgc_arm_disclaimer(base, (int)((struct lgc_kind *)data - lgc_kinds));
	return true;
}

static size_t ready_all(void)
{
	size_t sorted;

	lgc_guard();
	sorted = kgc_ready_finalizers(lgc_heap);
	lk_ready_all_finalizers(lgc_heap);
	lk_sift_finalizers(lgc_heap, sorted, puts_back_disclaimer);
	return kgc_ready_finalizers(lgc_heap);
}

void GC_finalize_all(void)
{
	while (lgc_heap && ready_all())
		GC_invoke_finalizers();
}

/* clang-format off */
LGC_ACCESSORS(int, finalize_on_demand, GC_finalize_on_demand)
LGC_CALLBACK_ACCESSORS(GC_finalizer_notifier_proc, finalizer_notifier, GC_finalizer_notifier)
LGC_CALLBACK_ACCESSORS(GC_await_finalize_proc, await_finalize_proc, await_proc)
/* clang-format on */
