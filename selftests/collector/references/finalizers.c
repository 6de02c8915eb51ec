// SPDX-License-Identifier: GPL-2.0 OR MIT
/* When finalizers are due, and what is cleared before and after them. */
#include "collector/lib/rig_test.h"

/* A bit for the value of each cell that was finalized. */
static uint64_t finalized;

static void note(void *object, void *data)
{
	finalized |= 1ULL << ((struct cell *)object)->value;
}

static struct cell *mortal(struct rig *rig, unsigned int value, enum kgc_finalizer_order order)
{
	struct kgc_finalizer finalizer = { .fn = note, .order = order };
	struct cell *cell = rig_cell(rig, value);

	CHECK(!kgc_set_finalizer(rig->heap, cell, &finalizer, NULL));
	return cell;
}

static uint64_t finalized_by(struct rig *rig, enum kgc_pause_kind kind)
{
	finalized = 0;
	rig_pause(rig, kind, 0);
	kgc_run_finalizers(rig->thread, SIZE_MAX);
	return finalized;
}

TEST_RIG(unordered_finalizers_are_due_together_even_in_a_cycle)
{
	struct cell *first = mortal(rig, 0, KGC_FINALIZE_UNORDERED);

	first->next = mortal(rig, 1, KGC_FINALIZE_UNORDERED);
	first->next->next = first;
	first->other = rig_cell(rig, 9);
	EXPECT_EQ(0x3, finalized_by(rig, KGC_PAUSE_YOUNG));
	EXPECT_EQ(2, rig->report.finalizers_ready);
	EXPECT_TRUE(rig_holds(rig, first->other, 9));
	EXPECT_EQ(0, finalized_by(rig, KGC_PAUSE_YOUNG));
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_RIG(last_finalizers_wait_for_all_others_and_then_come_together)
{
	struct cell *first = mortal(rig, 0, KGC_FINALIZE_UNORDERED);
	void *const *handle;

	first->next = mortal(rig, 1, KGC_FINALIZE_LAST);
	first->next->next = mortal(rig, 2, KGC_FINALIZE_LAST);
	first->next->other = rig_cell(rig, 9);
	handle = kgc_weak_handle_new(rig->heap, first->next->other, KGC_LINK_LONG);
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_YOUNG));
	EXPECT_NE(NULL, *handle);
	EXPECT_EQ(0x6, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_EQ(NULL, *handle);
}

TEST_RIG(holding_finalizer_keeps_its_children_through_a_cycle)
{
	struct cell *holder = mortal(rig, 0, KGC_FINALIZE_LAST_HOLDING);

	rig->roots[0] = holder;
	holder->next = mortal(rig, 1, KGC_FINALIZE_UNORDERED);
	rig_tenure(rig);
	rig->roots[0] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_REMARK));
	EXPECT_EQ(0x2, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_RIG(ordered_finalizers_are_due_one_after_the_other)
{
	struct cell *last = mortal(rig, 2, KGC_FINALIZE_UNORDERED);
	struct cell *first = mortal(rig, 0, KGC_FINALIZE_ORDERED);

	first->next = mortal(rig, 1, KGC_FINALIZE_ORDERED);
	first->next->next = rig_cell(rig, 9);
	first->next->next->next = last;
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(1 << i, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_RIG(pointer_to_itself_holds_up_an_ordered_finalizer_unless_ignored)
{
	struct cell *ordered = mortal(rig, 0, KGC_FINALIZE_ORDERED);
	struct cell *ignoring = mortal(rig, 1, KGC_FINALIZE_IGNORE_SELF);

	ordered->next = ordered;
	ignoring->other = &ignoring->value;
	ignoring->next = mortal(rig, 2, KGC_FINALIZE_UNORDERED);
	EXPECT_EQ(0x2, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_EQ(0x4, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_EQ(0, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_TRUE(rig_is_live(rig, ordered));
}

TEST_RIG(having_been_pending_does_not_hold_up_an_ordered_finalizer)
{
	struct kgc_finalizer finalizer = { .fn = note, .order = KGC_FINALIZE_ORDERED };

	rig->roots[0] = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL);
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, rig->roots[0], &finalizer, NULL));
	rig_young(rig);
	ASSERT_EQ(1, rig_drain(rig));
	rig->roots[0] = NULL;
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_RIG(unreachable_finalizer_waits_for_unordered_ones_too)
{
	struct cell *first = mortal(rig, 0, KGC_FINALIZE_UNORDERED);

	first->next = mortal(rig, 1, KGC_FINALIZE_UNREACHABLE);
	first->other = mortal(rig, 2, KGC_FINALIZE_ORDERED);
	EXPECT_EQ(0x5, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_EQ(0x2, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_RIG(ordering_goes_through_callback_objects)
{
	struct kgc_finalizer finalizer = { .fn = note, .order = KGC_FINALIZE_ORDERED };
	struct cell *first = rig_alloc(rig, rig->callback, sizeof(*first));

	first->next = rig_alloc(rig, rig->callback, sizeof(*first));
	first->next->next = mortal(rig, 1, KGC_FINALIZE_UNORDERED);
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, first, &finalizer, NULL));
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_FULL));
	EXPECT_EQ(0x2, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_RIG(finalizer_data_is_a_root_until_the_finalizer_has_run)
{
	struct kgc_finalizer finalizer = { .fn = note };

	rig->roots[0] = rig_cell(rig, 0);
	rig_tenure(rig);
	finalizer.data = rig_cell(rig, 7);
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, rig->roots[0], &finalizer, NULL));
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_finish_cycle(rig);
	rig->roots[0] = NULL;
	rig_full(rig);
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, finalizer.data, 7));
	EXPECT_EQ(1, kgc_run_finalizers(rig->thread, SIZE_MAX));
	rig_full(rig);
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_RIG(weak_and_short_go_before_finalization_and_the_rest_after)
{
	struct cell *cell = mortal(rig, 0, KGC_FINALIZE_UNORDERED), *value = rig_cell(rig, 9);
	struct ref *weak = rig_ref(rig, KGC_REF_WEAK, cell, NULL);
	struct ref *phantom = rig_ref(rig, KGC_REF_PHANTOM, cell, NULL);
	struct ref *ephemeron = rig_ref(rig, KGC_REF_EPHEMERON, cell, value);
	void **table = rig_alloc(rig, rig->table, 16);
	void *short_link = cell, *long_link = cell;
	void *roots[] = { weak, phantom, ephemeron, table };

	memcpy(rig->roots, roots, sizeof(roots));
	table[0] = cell;
	ASSERT_EQ(0, kgc_link(rig->heap, &short_link, cell, 0));
	ASSERT_EQ(0, kgc_link(rig->heap, &long_link, cell, KGC_LINK_LONG));
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_YOUNG));
	EXPECT_EQ(NULL, weak->referent);
	EXPECT_EQ(NULL, short_link);
	EXPECT_EQ(cell, long_link);
	EXPECT_EQ(cell, phantom->referent);
	EXPECT_EQ(cell, table[0]);
	EXPECT_TRUE(rig_holds(rig, ephemeron->extra, 9));

	rig_young(rig);
	EXPECT_EQ(NULL, long_link);
	EXPECT_EQ(NULL, phantom->referent);
	EXPECT_EQ(RIG_TOMBSTONE, table[0]);
	EXPECT_EQ(NULL, ephemeron->extra);
}

TEST_RIG(reference_found_only_from_a_finalizable_object_is_judged_at_the_end)
{
	struct cell *cell = mortal(rig, 0, KGC_FINALIZE_UNORDERED);
	struct ref *to_kept = rig_ref(rig, KGC_REF_WEAK, cell, NULL);
	struct ref *to_dead = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 1), NULL);

	cell->other = to_kept;
	to_kept->field = to_dead;
	EXPECT_EQ(0x1, finalized_by(rig, KGC_PAUSE_YOUNG));
	EXPECT_EQ(cell, to_kept->referent);
	EXPECT_EQ(NULL, to_dead->referent);
	EXPECT_EQ(1, rig_drain(rig));
}

TEST_RIG(keeping_a_referent_survives_overflow)
{
	const size_t count = 5000;
	void **array = rig_alloc(rig, rig->array, count * sizeof(*array));

	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	rig_switch(rig, KGC_TEST_WAKE_ALWAYS, true);
	for (size_t i = 0; i < count; i++)
		array[i] = rig_list(rig, 2);
	rig->roots[0] = rig_ref(rig, KGC_REF_FINAL, array, NULL);
	rig_young(rig);
	EXPECT_GT(rig->report.overflows, 0);
	EXPECT_EQ(1, rig_drain(rig));
	for (size_t i = 0; i < count; i++)
		ASSERT_TRUE(rig_list_is_whole(rig, array[i], 2));
}

TEST_RIG(freed_object_is_not_finalized_and_nor_is_its_successor)
{
	struct cell *cell = mortal(rig, 0, KGC_FINALIZE_UNORDERED);

	rig->roots[0] = cell;
	rig_tenure(rig);
	rig->roots[0] = NULL;
	ASSERT_EQ(0, kgc_free(rig->heap, cell));
	EXPECT_EQ(0, finalized_by(rig, KGC_PAUSE_YOUNG));
	ASSERT_EQ(cell, rig_cell(rig, 1));
	EXPECT_EQ(0, finalized_by(rig, KGC_PAUSE_FULL));
}

TEST_HARNESS_MAIN
