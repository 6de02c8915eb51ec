// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the program may do behind the marker's back. Most tests hide an old object from it in a
 * local variable, let it finish, and then put that pointer where it has already been.
 */
#include "collector/lib/hidden_list.h"

TEST_RIG(marker_does_the_tracing_and_the_sweep_frees_what_it_missed)
{
	rig->roots[0] = rig_list(rig, 20000);
	mark_all_but_a_list(rig);
	rig_finish_cycle(rig);
	EXPECT_LT(rig_work(rig, KGC_PHASE_TRACE), 1000);
	EXPECT_EQ(20000, rig_count_objects(rig));
	EXPECT_EQ(20000 * sizeof(struct cell), rig_status(rig, old_bytes));
}

TEST_RIG(remark_finishes_for_a_marker_that_never_ran)
{
	rig->roots[0] = rig_list(rig, LENGTH);
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_young(rig);
	EXPECT_EQ(KGC_CYCLE_MARKING, rig_status(rig, cycle));
	EXPECT_TRUE(survives_the_cycle(rig, rig->roots[0]));
}

TEST_RIG(remark_rescans_the_roots)
{
	rig->roots[0] = mark_all_but_a_list(rig);
	EXPECT_TRUE(survives_the_cycle(rig, rig->roots[0]));
}

TEST_RIG(remark_rescans_written_cards)
{
	void **array = rooted_array(rig);

	array[PAGE_WORDS] = mark_all_but_a_list(rig);
	EXPECT_TRUE(survives_the_cycle(rig, array[PAGE_WORDS]));
}

TEST_RIG(write_that_a_young_pause_harvested_still_reaches_the_marker)
{
	void **array = rooted_array(rig);

	array[PAGE_WORDS] = mark_all_but_a_list(rig);
	rig_tenure(rig);
	EXPECT_TRUE(survives_the_cycle(rig, array[PAGE_WORDS]));
}

TEST_RIG(write_that_the_marker_harvested_still_reaches_the_young_pause)
{
	void **array = rooted_array(rig);

	rig_tenure(rig);
	rig_start_cycle(rig);
	array[PAGE_WORDS] = rig_list(rig, LENGTH);
	rig_mark(rig);
	rig_young(rig);
	EXPECT_TRUE(survives_the_cycle(rig, array[PAGE_WORDS]));
}

TEST_RIG(remark_leaves_old_to_young_pointers_carded)
{
	void **array = rooted_array(rig);

	mark_all_but_a_list(rig);
	array[PAGE_WORDS] = rig_list(rig, LENGTH);
	rig_finish_cycle(rig);
	rig_tenure(rig);
	EXPECT_TRUE(rig_list_is_whole(rig, array[PAGE_WORDS], LENGTH));
}

TEST_RIG(remark_rescans_hot_pages)
{
	void **array = rooted_array(rig);

	for (unsigned int heat = 1; heat <= 10; heat++) {
		struct cell *list = mark_all_but_a_list(rig);
		void **page = &array[heat * PAGE_WORDS];

		for (unsigned int i = 0; i < heat; i++) {
			page[1] = array;
			rig_young(rig);
			rig_mark(rig);
		}
		page[0] = list;
		ASSERT_TRUE(survives_the_cycle(rig, list));
	}
}

TEST_RIG(remark_rescans_blocks_that_were_handed_out)
{
	struct cell *holder = rig_alloc(rig, rig->cell, 64), *list, *neighbour;

	rig->roots[0] = holder;
	list = mark_all_but_a_list(rig);
	neighbour = rig_alloc(rig, rig->cell, 64);
	ASSERT_EQ((uintptr_t)holder / KGC_PAGE_SIZE, (uintptr_t)neighbour / KGC_PAGE_SIZE);
	holder->next = list;
	EXPECT_TRUE(survives_the_cycle(rig, list));
}

TEST_RIG(remark_traces_through_young_objects)
{
	void **array = rooted_array(rig);
	struct cell *list = mark_all_but_a_list(rig), *young = rig_list(rig, 2);

	array[0] = young;
	rig_young(rig);
	young->next->other = list;
	EXPECT_TRUE(survives_the_cycle(rig, list));
}

TEST_RIG(young_object_behind_an_unmarked_old_one_survives_remark)
{
	struct cell *list = mark_all_but_a_list(rig);

	list->next->other = rig_cell(rig, 7);
	rig_young(rig);
	rig->roots[0] = list;
	EXPECT_TRUE(survives_the_cycle(rig, list));
	EXPECT_TRUE(rig_holds(rig, list->next->other, 7));
}

/* The marker uses up the cards of both writes while the holder is still young. */
TEST_RIG(object_tenured_in_mid_cycle_is_marked_and_scanned)
{
	struct cell *list = rig_list(rig, LENGTH), *holder;
	void **array = rooted_array(rig);

	rig->roots[1] = rig_alloc(rig, rig->cell, 64);
	rig->roots[2] = list;
	rig_tenure(rig);
	rig->roots[2] = NULL;
	rig_start_cycle(rig);
	holder = rig_alloc(rig, rig->cell, 64);
	ASSERT_EQ((uintptr_t)holder / KGC_PAGE_SIZE, (uintptr_t)rig->roots[1] / KGC_PAGE_SIZE);
	holder->value = 3;
	holder->next = list;
	array[0] = holder;
	rig_young(rig);
	rig_mark(rig);
	rig_tenure(rig);
	EXPECT_TRUE(rig_is_old(rig, holder));
	EXPECT_TRUE(survives_the_cycle(rig, list));
	EXPECT_TRUE(rig_holds(rig, holder, 3));
}

TEST_RIG(object_tenured_by_the_concurrent_start_is_scanned)
{
	struct cell *list = rig_list(rig, LENGTH), *holder;

	rig->roots[0] = list;
	rig_tenure(rig);
	holder = rig_alloc(rig, rig->cell, 64);
	holder->next = list;
	rig->roots[0] = holder;
	rig_young(rig);
	rig_start_cycle(rig);
	rig_mark(rig);
	EXPECT_TRUE(survives_the_cycle(rig, list));
}

TEST_RIG(remark_calls_back_for_marked_objects_again)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder));

	rig->roots[0] = holder;
	holder->next = mark_all_but_a_list(rig);
	EXPECT_TRUE(survives_the_cycle(rig, holder->next));
}

static void report_root(struct kgc_visitor *visitor, void *root)
{
	kgc_visit(visitor, root);
}

/* Remark calls back before it reads the roots, so the answers must not take their place. */
TEST_RIG(remark_that_calls_back_keeps_the_roots_that_were_reported)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder)), *list;

	rig->roots[0] = holder;
	holder->next = holder;
	list = mark_all_but_a_list(rig);
	kgc_on_roots(rig->heap, report_root, list);
	EXPECT_TRUE(survives_the_cycle(rig, list));
}

TEST_RIG(marker_gets_what_callbacks_find_at_the_concurrent_start)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder));

	rig->roots[0] = holder;
	holder->next = rig_list(rig, 2);
	mark_all_but_a_list(rig);
	EXPECT_TRUE(rig_state(rig, holder->next->next) & KGC_STATE_MARK);
}

TEST_HARNESS_MAIN
