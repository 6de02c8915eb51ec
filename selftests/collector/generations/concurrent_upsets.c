// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What can befall a cycle: overflow, pauses, a fork, and explicit frees. */
#include "collector/lib/hidden_list.h"

static void overflow(struct __test_metadata *_metadata, struct rig *rig, bool in_remark)
{
	const size_t count = 5000;
	void **array = rooted_array(rig);

	for (size_t i = 0; i < count; i++)
		array[i * 13] = rig_list(rig, 3);
	rig_tenure(rig);
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	if (in_remark)
		rig->roots[0] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	rig->roots[0] = array;
	EXPECT_EQ(!in_remark,
		  !!(rig_state(rig, ((struct cell *)array[130])->next) & KGC_STATE_MARK));
	rig_finish_cycle(rig);
	if (in_remark)
		EXPECT_GT(rig->report.overflows, 0);
	for (size_t i = 0; i < count; i++)
		ASSERT_TRUE(rig_list_is_whole(rig, array[i * 13], 3));
}

TEST_RIG(overflow_in_the_marker_loses_nothing)
{
	overflow(_metadata, rig, false);
}

TEST_RIG(overflow_in_remark_loses_nothing)
{
	overflow(_metadata, rig, true);
}

TEST_RIG(full_pause_in_mid_cycle_ends_it_and_frees_what_the_marker_had_marked)
{
	void **array = rooted_array(rig);

	rig->roots[1] = rig_list(rig, LENGTH);
	array[0] = mark_all_but_a_list(rig);
	rig->roots[1] = NULL;
	rig_full(rig);
	EXPECT_EQ(KGC_CYCLE_IDLE, rig_status(rig, cycle));
	EXPECT_TRUE(rig_list_is_whole(rig, array[0], LENGTH));
	EXPECT_EQ(LENGTH + 1, rig_count_objects(rig));
	EXPECT_EQ(-ESRCH, rig_try_pause(rig, KGC_PAUSE_REMARK, 0));
}

TEST_RIG(both_sides_of_a_fork_in_mid_cycle_keep_their_objects)
{
	void **array = rooted_array(rig);

	array[0] = mark_all_but_a_list(rig);
	array[PAGE_WORDS] = rig_cell(rig, 7);
	rig_release_marker(rig);
	EXPECT_CHILD(fork()) {
		rig_pause(rig, KGC_PAUSE_AUTO, 0);
		rig_tenure(rig);
		rig_start_cycle(rig);
		rig_mark(rig);
		_exit(!survives_the_cycle(rig, array[0]) || !rig_holds(rig, array[PAGE_WORDS], 7));
	}
	rig_young(rig);
	EXPECT_TRUE(survives_the_cycle(rig, array[0]));
	EXPECT_TRUE(rig_holds(rig, array[PAGE_WORDS], 7));
}

/* The marker has work queued in the freed objects, whose pages then take another size class. */
TEST_RIG(memory_freed_in_mid_cycle_can_be_used_for_anything)
{
	void **array = rooted_array(rig);

	rig->roots[1] = rig_alloc(rig, rig->cell, 2000);
	rig->roots[2] = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL);
	rig->roots[3] = ((struct ref *)rig->roots[2])->referent;
	rig_tenure(rig);
	rig->roots[3] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	array[0] = array;
	rig_young(rig);
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, kgc_free(rig->heap, rig->roots[i]));
		rig->roots[i] = NULL;
	}
	rig_young(rig);
	rig->roots[0] = rig_list(rig, 40000);
	rig_tenure(rig);
	rig_mark(rig);
	rig_finish_cycle(rig);
	EXPECT_EQ(0, rig_drain(rig));
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], 40000));
	EXPECT_EQ(40000, rig_count_objects(rig));
}

/* Each pause comes as soon as the marker is seen to have got further, so it has work in hand. */
TEST_RIG(marker_that_pauses_keep_interrupting_loses_nothing)
{
	const size_t lists = MIB / sizeof(void *), length = rig_scaled(6, 2);
	void **array = rooted_array(rig);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (size_t i = 0; i < lists; i++)
		array[i] = rig_list(rig, length);
	rig_tenure(rig);
	for (int cycle = 0; cycle < 3; cycle++) {
		rig_start_cycle(rig);
		rig_release_marker(rig);
		for (size_t i = 0; i < lists; i += lists / 16) {
			while (!(rig_state(rig, array[i]) & KGC_STATE_MARK) &&
			       rig_status(rig, cycle) == KGC_CYCLE_MARKING)
				sched_yield();
			rig_young(rig);
		}
		rig_finish_cycle(rig);
		ASSERT_EQ(MIB + lists * length * sizeof(struct cell), rig_status(rig, old_bytes));
	}
}

TEST_RIG(young_pause_that_overflows_leaves_the_markers_work_alone)
{
	void **array = rooted_array(rig);

	array[0] = rig_list(rig, LENGTH);
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	rig->roots[1] = rig_alloc(rig, rig->array, KGC_PAGE_SIZE);
	for (size_t i = 0; i < PAGE_WORDS; i++)
		((void **)rig->roots[1])[i] = rig_list(rig, 2);
	rig_young(rig);
	EXPECT_GT(rig->report.overflows, 0);
	EXPECT_TRUE(survives_the_cycle(rig, array[0]));
}

/* With no thread to sweep in the background, allocation is sure to meet unswept blocks. */
TEST_ON_HEAP(objects_allocated_during_the_sweep_survive_it, KGC_HEAP_DONATED)
{
	const size_t count = 100000;
	void **array = rooted_array(rig);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (size_t i = 0; i < count; i++) {
		array[i] = rig_cell(rig, 0);
		rig_cell(rig, 0);
	}
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);
	rig->roots[1] = rig_list(rig, count);
	rig_young(rig);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[1], count));
	EXPECT_EQ(0, kgc_heap_verify(rig->thread));
}

TEST_HARNESS_MAIN
