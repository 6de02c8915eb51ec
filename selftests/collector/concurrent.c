// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the program may do behind the marker's back. Most tests hide an old object from it in a
 * local variable, let it finish, and then put that pointer where it has already been.
 */
#include <sys/wait.h>

#include "lib/rig_test.h"

#define LENGTH 50
#define PAGE_WORDS (KGC_PAGE_SIZE / sizeof(void *))

/* Leaves the marker done with all that the roots reach, and returns an old list that it missed. */
static struct cell *mark_all_but_a_list(struct rig *rig)
{
	struct cell *list = rig_list(rig, LENGTH);

	rig->roots[RIG_ROOTS - 1] = list;
	rig_tenure(rig);
	rig->roots[RIG_ROOTS - 1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	REQUIRE(!(rig_state(rig, list) & KGC_STATE_MARK), "the marker found the list");
	return list;
}

static bool survives_the_cycle(struct rig *rig, const struct cell *list)
{
	rig_finish_cycle(rig);
	return rig_list_is_whole(rig, list, LENGTH);
}

static void **rooted_array(struct rig *rig)
{
	rig->roots[0] = rig_alloc(rig, rig->array, MIB);
	return rig->roots[0];
}

TEST_RIG(marker_does_the_tracing_and_the_sweep_frees_what_it_missed)
{
	rig->roots[0] = rig_list(rig, 20000);
	mark_all_but_a_list(rig);
	rig_finish_cycle(rig);
	EXPECT_LT(rig_work(rig, KGC_PHASE_TRACE), 1000);
	EXPECT_EQ(20000, rig_count_objects(rig));
	EXPECT_EQ(20000 * sizeof(struct cell), rig_status(rig)->old_bytes);
}

TEST_RIG(remark_finishes_for_a_marker_that_never_ran)
{
	rig->roots[0] = rig_list(rig, LENGTH);
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_young(rig);
	EXPECT_EQ(KGC_CYCLE_MARKING, rig_status(rig)->cycle);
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

TEST_RIG(object_tenured_in_mid_cycle_is_marked_and_scanned)
{
	void **array = rooted_array(rig);
	struct cell *list = mark_all_but_a_list(rig), *holder = rig_alloc(rig, rig->cell, 64);

	array[0] = holder;
	holder->value = 3;
	holder->next = list;
	for (int i = 0; i < 4; i++) {
		rig_young(rig);
		rig_mark(rig);
	}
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

TEST_RIG(marker_gets_what_callbacks_find_at_the_concurrent_start)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder));

	rig->roots[0] = holder;
	holder->next = rig_list(rig, 2);
	mark_all_but_a_list(rig);
	EXPECT_TRUE(rig_state(rig, holder->next->next) & KGC_STATE_MARK);
}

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
	EXPECT_EQ(KGC_CYCLE_IDLE, rig_status(rig)->cycle);
	EXPECT_TRUE(rig_list_is_whole(rig, array[0], LENGTH));
	EXPECT_EQ(LENGTH + 1, rig_count_objects(rig));
	EXPECT_EQ(-ESRCH, rig_try_pause(rig, KGC_PAUSE_REMARK, 0));
}

TEST_RIG(both_sides_of_a_fork_in_mid_cycle_keep_their_objects)
{
	void **array = rooted_array(rig);
	int status;
	pid_t child;

	array[0] = mark_all_but_a_list(rig);
	array[PAGE_WORDS] = rig_cell(rig, 7);
	rig_release_marker(rig);
	child = fork();
	ASSERT_GE(child, 0);
	if (!child) {
		rig_pause(rig, KGC_PAUSE_AUTO, 0);
		rig_tenure(rig);
		rig_start_cycle(rig);
		rig_mark(rig);
		_exit(!survives_the_cycle(rig, array[0]) || !rig_holds(rig, array[PAGE_WORDS], 7));
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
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

TEST_HARNESS_MAIN
