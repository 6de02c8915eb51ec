// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finalizers in each order, disclaim procedures and toggle references. */
#include "lib/contract.h"

#include <gc/gc_disclaim.h>
#include <gc/javaxfc.h>
#include <setjmp.h>

typedef void (*registrar)(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);

static void *volatile kept[MANY];
static int runs[2], damaged, notified;

static void count(void *object, void *which)
{
	runs[(long)which]++;
}

static void **finalizable(registrar add, long which)
{
	void **object = GC_malloc(32);

	add(object, count, (void *)which, NULL, NULL);
	return object;
}

/* Makes MANY dead pairs, in which the first points at the second. */
static NOINLINE void pairs(registrar first, registrar second, bool cycle)
{
	GC_disable();
	for (int i = 0; i < MANY; i++) {
		void **a = finalizable(first, 0), **b = finalizable(second, 1);

		a[0] = b;
		b[0] = cycle ? a : NULL;
	}
	GC_enable();
}

TEST(ordered_finalizers_take_a_collection_each)
{
	pairs(GC_register_finalizer, GC_register_finalizer, false);
	collect();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_EQ(0, runs[1]);
	collect();
	EXPECT_GE(runs[1], MANY - FEW);
}

TEST(ordered_cycle_is_never_finalized)
{
	GC_set_warn_proc(GC_ignore_warn_proc);
	pairs(GC_register_finalizer, GC_register_finalizer, true);
	survivors();
	EXPECT_EQ(0, runs[0] + runs[1]);
}

TEST(unordered_cycle_is_finalized_at_once)
{
	pairs(GC_register_finalizer_no_order, GC_register_finalizer_no_order, true);
	collect();
	EXPECT_GE(runs[0] + runs[1], 2 * (MANY - FEW));
}

TEST(unreachable_finalizer_waits_for_unordered_ones)
{
	GC_set_java_finalization(1);
	pairs(GC_register_finalizer_no_order, GC_register_finalizer_unreachable, false);
	collect();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_EQ(0, runs[1]);
	collect();
	EXPECT_GE(runs[1], MANY - FEW);
}

TEST(only_ignore_self_forgives_a_pointer_to_itself)
{
	GC_set_warn_proc(GC_ignore_warn_proc);
	for (int i = 0; i < MANY; i++) {
		void **a = finalizable(GC_register_finalizer_ignore_self, 0);
		void **b = finalizable(GC_register_finalizer, 1);

		a[1] = a;
		b[1] = b;
	}
	survivors();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_EQ(0, runs[1]);
}

TEST(registering_again_replaces_or_removes)
{
	GC_finalization_proc old_fn;
	void *old_data;

	for (int i = 0; i < 2 * MANY; i++) {
		void *object = finalizable(GC_register_finalizer, 1);

		GC_register_finalizer(object, i & 1 ? count : NULL, NULL, &old_fn, &old_data);
		ASSERT_EQ(&count, old_fn);
		ASSERT_EQ((void *)1, old_data);
	}
	GC_register_finalizer(&old_data, count, NULL, &old_fn, &old_data);
	EXPECT_EQ(NULL, old_fn);
	survivors();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_LE(runs[0], MANY);
	EXPECT_EQ(0, runs[1]);
}

static void inspect(void *object, void *data)
{
	if (runs[0]++ % 50 == 0)
		churn(1);
	damaged += !blob_intact(*(void **)object) + !blob_intact(data);
}

static void notify(void)
{
	notified++;
}

static void await(void *object)
{
	runs[1]++;
}

TEST(queued_finalizers_keep_their_objects_and_data)
{
	GC_set_finalize_on_demand(1);
	GC_set_finalizer_notifier(notify);
	GC_set_await_finalize_proc(await);
	for (int i = 0; i < MANY; i++) {
		void **object = GC_malloc(8);

		*object = blob();
		GC_register_finalizer_no_order(object, inspect, blob(), NULL, NULL);
	}
	survivors();
	EXPECT_EQ(0, runs[0]);
	EXPECT_GE(runs[1], MANY - FEW);
	EXPECT_GT(notified, 0);
	EXPECT_TRUE(GC_should_invoke_finalizers());
	EXPECT_GE(GC_invoke_finalizers(), MANY - FEW);
	EXPECT_FALSE(GC_should_invoke_finalizers());
	EXPECT_EQ(0, damaged);
}

TEST(allocation_runs_finalizers)
{
	pairs(GC_register_finalizer_no_order, GC_register_finalizer_no_order, false);
	churn(3);
	EXPECT_GE(runs[0], MANY - FEW);
}

static void resurrect(void *object, void *data)
{
	kept[runs[0]++] = object;
}

TEST(resurrected_object_is_finalized_once)
{
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(blob(), resurrect, NULL, NULL, NULL);
	survivors();
	ASSERT_GE(runs[0], MANY - FEW);
	for (int i = 0; i < runs[0]; i++) {
		EXPECT_TRUE(blob_intact(kept[i]));
		kept[i] = NULL;
	}
	survivors();
	EXPECT_LE(runs[0], MANY);
}

TEST(finalize_all_includes_live_objects)
{
	for (int i = 0; i < MANY; i++)
		kept[i] = finalizable(GC_register_finalizer, 0);
	GC_finalize_all();
	EXPECT_EQ(MANY, runs[0]);
	memset((void *)kept, 0, sizeof(kept));
	survivors();
	EXPECT_EQ(MANY, runs[0]);
}

static void check_blob(void *object, void *data)
{
	runs[0]++;
	damaged += !blob_intact(*(void **)object) + (data != &damaged);
}

TEST(finalized_malloc_runs_its_closure)
{
	static const struct GC_finalizer_closure closure = { check_blob, &damaged };

	GC_set_all_interior_pointers(0);
	GC_init_finalized_malloc();
	for (int i = 0; i < MANY; i++) {
		kept[i] = GC_finalized_malloc(24, &closure);
		*(void **)kept[i] = blob();
	}
	EXPECT_EQ((void **)kept[0] - 1, GC_base(kept[0]));
	survivors();
	EXPECT_EQ(0, runs[0]);
	memset((void *)kept, 0, sizeof(kept));
	survivors();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_EQ(0, damaged);
}

static int refuse_once(void *object)
{
	long *state = (long *)object + 1;

	if (!*state)
		return 0;
	runs[--*state]++;
	return *state;
}

TEST(objects_just_die_once_leaks_are_no_longer_looked_for)
{
	GC_set_find_leak(1);
	GC_INIT();
	GC_disable();
	for (int i = 0; i < MANY; i++)
		GC_malloc_atomic(64 * KIB);
	GC_set_find_leak(0);
	GC_enable();
	collect();
	collect();
	EXPECT_LE(GC_get_memory_use(), FEW * 64 * KIB);
}

TEST(disclaim_procedure_can_put_off_reclaiming)
{
	int kind;

	GC_INIT();
	kind = GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
	GC_register_disclaim_proc(kind, refuse_once, 1);
	for (int i = 0; i < MANY; i++) {
		long *freed = GC_generic_malloc(32, kind);

		freed[1] = 2;
		GC_free(freed);
		((long *)GC_generic_malloc(32, kind))[1] = 2;
	}
	survivors();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_LE(runs[1], MANY);
}

static GC_ToggleRefStatus toggle_status = GC_TOGGLE_REF_STRONG;

static GC_ToggleRefStatus toggle(void *object)
{
	damaged += !blob_intact(object);
	return toggle_status;
}

TEST(toggle_reference_follows_its_callback)
{
	GC_set_toggleref_func(toggle);
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(GC_SUCCESS, GC_toggleref_add(blob(), 1));
	EXPECT_EQ(MANY, survivors());
	toggle_status = GC_TOGGLE_REF_WEAK;
	EXPECT_LE(survivors(), FEW);
	churn(2);
	EXPECT_EQ(0, damaged);
}

static GC_ToggleRefStatus drop(void *object)
{
	runs[0]++;
	return GC_TOGGLE_REF_DROP;
}

TEST(toggle_reference_ends_when_dropped_and_needs_a_callback_to_begin)
{
	GC_INIT();
	ASSERT_EQ(GC_SUCCESS, GC_toggleref_add(blob(), 1));
	GC_set_toggleref_func(drop);
	EXPECT_EQ(&drop, GC_get_toggleref_func());
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(GC_SUCCESS, GC_toggleref_add(blob(), 1));
	EXPECT_LE(survivors(), FEW);
	EXPECT_EQ(MANY, runs[0]);
}

TEST(finalizer_data_keeps_even_its_own_object)
{
	for (int i = 0; i < MANY; i++) {
		void *object = blob();

		GC_register_finalizer_no_order(object, resurrect, object, NULL, NULL);
	}
	EXPECT_EQ(MANY, survivors());
	EXPECT_EQ(0, runs[0]);
}

static int depth;

static void allocate_in_finalizer(void *object, void *data)
{
	damaged += depth++;
	if (runs[0]++ < 20)
		churn(1);
	depth--;
}

TEST(finalizer_that_allocates_does_not_start_the_next)
{
	if (!running_on_kgc())
		SKIP(return, "Boehm's collector only limits the nesting");
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(blob(), allocate_in_finalizer, NULL, NULL, NULL);
	collect();
	EXPECT_GE(runs[0], MANY - FEW);
	EXPECT_EQ(0, damaged);
}

static jmp_buf escape;

static void leave_once(void *object, void *data)
{
	if (!runs[0]++)
		longjmp(escape, 1);
}

TEST(finalizers_go_on_after_one_has_not_returned)
{
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(blob(), leave_once, NULL, NULL, NULL);
	setjmp(escape);
	churn(12);
	collect();
	EXPECT_GE(runs[0], MANY - FEW);
}

static int note_disclaimed(void *object)
{
	runs[1]++;
	damaged += !*(long *)object || GC_is_marked(object);
	return 0;
}

static void note_finalized(void *object, void *data)
{
	runs[0]++;
	*(long *)object = 1;
}

TEST(disclaim_procedure_follows_the_finalizer_and_needs_no_demand)
{
	GC_finalization_proc old_fn;
	int kind;

	if (!running_on_kgc())
		SKIP(return, "Boehm's collector shows free cells to the procedure too");
	GC_set_finalize_on_demand(1);
	kind = GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
	GC_register_disclaim_proc(kind, note_disclaimed, 1);
	for (int i = 0; i < MANY; i++) {
		GC_register_finalizer(GC_generic_malloc(16, kind), note_finalized, NULL, &old_fn,
				      NULL);
		ASSERT_EQ(NULL, old_fn);
	}
	survivors();
	EXPECT_EQ(0, runs[1]);
	EXPECT_GE(GC_invoke_finalizers(), MANY - FEW);
	survivors();
	EXPECT_GE(runs[1], MANY - 2 * FEW);
	EXPECT_EQ(0, damaged);
}

TEST_HARNESS_MAIN
