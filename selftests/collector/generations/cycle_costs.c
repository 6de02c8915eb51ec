// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the pauses of a cycle leave to the marker, and that nothing is lost by that. */
#include "collector/lib/hidden_list.h"

#define COUNT 4096

static void *slots[COUNT];

static void finalize(struct rig *rig, void *object, void *data)
{
	struct kgc_finalizer finalizer = { finalize_nothing, data, KGC_FINALIZE_UNORDERED };

	CHECK(!kgc_set_finalizer(rig->heap, object, &finalizer, NULL));
}

static void link_to(struct rig *rig, void **slot, void *target)
{
	*slot = target;
	CHECK(!kgc_link(rig->heap, slot, target, 0));
}

/* Old cells with a link each, and a finalizer whose data nothing else keeps. */
static struct cell **watched_cells(struct rig *rig)
{
	struct cell **table = (struct cell **)rooted_array(rig);

	for (size_t i = 0; i < COUNT; i++) {
		table[i] = rig_cell(rig, i);
		table[i]->untraced = rig_cell(rig, i);
		link_to(rig, &slots[i], table[i]);
		finalize(rig, table[i], table[i]->untraced);
	}
	rig_tenure(rig);
	return table;
}

static void expect_only_the_last_gone(struct __test_metadata *_metadata, struct rig *rig,
				      struct cell **table)
{
	EXPECT_EQ(1, rig->report.links_cleared);
	EXPECT_EQ(1, rig->report.finalizers_ready);
	EXPECT_EQ(NULL, slots[COUNT - 1]);
	for (size_t i = 0; i < COUNT - 1; i++)
		ASSERT_TRUE(slots[i] == table[i] && rig_holds(rig, table[i]->untraced, i));
}

TEST_RIG(remark_visits_only_the_entries_that_the_marker_left_in_doubt)
{
	struct cell **table = watched_cells(rig);

	table[COUNT - 1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_young(rig);
	rig_finish_cycle(rig);
	EXPECT_LT(rig_work(rig, KGC_PHASE_LINKS), COUNT / 16);
	EXPECT_LT(rig_work(rig, KGC_PHASE_FINALIZERS), COUNT / 16);
	EXPECT_LT(rig_work(rig, KGC_PHASE_TRACE), COUNT / 16);
	expect_only_the_last_gone(_metadata, rig, table);
}

TEST_RIG(remark_that_does_not_wait_for_the_marker_visits_them_all)
{
	struct cell **table = watched_cells(rig);

	rig_cycle(rig);
	table[COUNT - 1] = NULL;
	rig_start_cycle(rig);
	rig_finish_cycle(rig);
	expect_only_the_last_gone(_metadata, rig, table);
}

TEST_RIG(link_made_after_the_marker_has_finished_is_judged)
{
	link_to(rig, &slots[0], mark_all_but_a_list(rig));
	rig_finish_cycle(rig);
	EXPECT_EQ(NULL, slots[0]);
}

TEST_RIG(finalizer_data_given_after_the_marker_has_finished_is_kept)
{
	struct cell *list;

	rig->roots[0] = rig_cell(rig, 0);
	list = mark_all_but_a_list(rig);
	finalize(rig, rig->roots[0], list);
	rig_young(rig);
	EXPECT_TRUE(survives_the_cycle(rig, list));
}

TEST_RIG(old_uncollectable_objects_are_left_to_the_marker)
{
	unsigned int kind = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_CONSERVATIVE,
								.flags = KGC_KIND_UNCOLLECTABLE });

	for (size_t i = 0; i < COUNT; i++) {
		slots[i] = rig_alloc(rig, kind, 1024);
		*(struct cell **)slots[i] = rig_cell(rig, i);
	}
	rig_tenure(rig);
	for (int waits = 0; waits < 2; waits++) {
		rig_start_cycle(rig);
		EXPECT_FALSE(rig_state(rig, slots[0]) & KGC_STATE_MARK);
		if (waits)
			rig_mark(rig);
		rig_finish_cycle(rig);
		EXPECT_EQ(waits, rig_work(rig, KGC_PHASE_TRACE) < COUNT / 16);
		for (size_t i = 0; i < COUNT; i++)
			ASSERT_TRUE(rig_holds(rig, *(struct cell **)slots[i], i));
	}
}

TEST_RIG(what_lies_behind_a_callback_object_is_left_to_the_marker)
{
	struct cell *gate = rig_alloc(rig, rig->callback, sizeof(*gate));

	rig->roots[0] = gate;
	gate->next = rig_list(rig, 8 * COUNT);
	rig_tenure(rig);
	rig_set(rig, KGC_OPT_VERIFY, 0);
	/* The marker comes to the gate only through an old cell. */
	rig->roots[0] = rig_cell(rig, 0);
	((struct cell *)rig->roots[0])->next = gate;
	rig_tenure(rig);

	rig_start_cycle(rig);
	for (int pauses = 0; pauses < 4 && rig->report.kind != KGC_PAUSE_REMARK; pauses++) {
		rig_mark(rig);
		rig_pause(rig, KGC_PAUSE_AUTO, 0);
	}
	ASSERT_EQ(KGC_PAUSE_REMARK, rig->report.kind);
	EXPECT_LT(rig_work(rig, KGC_PHASE_TRACE), COUNT);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, false);
	rig_await_cycle(rig, KGC_CYCLE_IDLE);
	EXPECT_TRUE(rig_list_is_whole(rig, gate->next, 8 * COUNT));
}

TEST_HARNESS_MAIN
