// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reference objects and ephemerons: who is cleared, and in which order. */
#include "collector/lib/rig_test.h"

static struct ref *rooted(struct rig *rig, enum kgc_ref_type type, void *referent, void *value)
{
	rig->roots[1 + type] = rig_ref(rig, type, referent, value);
	return rig->roots[1 + type];
}

static void *pop(struct rig *rig)
{
	return kgc_ref_take(rig->heap);
}

TEST_RIG(references_give_way_in_order_of_strength)
{
	struct cell *cell = rig_cell(rig, 1);
	struct ref *soft = rooted(rig, KGC_REF_SOFT, cell, NULL);
	struct ref *weak = rooted(rig, KGC_REF_WEAK, cell, NULL);
	struct ref *final = rooted(rig, KGC_REF_FINAL, cell, NULL);
	struct ref *phantom = rooted(rig, KGC_REF_PHANTOM, cell, NULL);

	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 1000000);
	rig->roots[0] = cell;
	rig_pause(rig, KGC_PAUSE_FULL, KGC_PAUSE_CLEAR_SOFT);
	EXPECT_EQ(0, rig_drain(rig));
	rig->roots[0] = NULL;
	rig_full(rig);
	EXPECT_EQ(0, rig_drain(rig));
	EXPECT_EQ(cell, weak->referent);

	rig_pause(rig, KGC_PAUSE_FULL, KGC_PAUSE_CLEAR_SOFT);
	EXPECT_EQ(NULL, soft->referent);
	EXPECT_EQ(NULL, weak->referent);
	EXPECT_TRUE(rig_holds(rig, final->referent, 1));
	EXPECT_EQ(cell, phantom->referent);
	EXPECT_EQ(3, rig_drain(rig));
	for (int type = KGC_REF_SOFT; type <= KGC_REF_PHANTOM; type++) {
		EXPECT_EQ(1, rig->report.discovered[type]);
		EXPECT_EQ(type != KGC_REF_PHANTOM, rig->report.cleared[type]);
	}

	/* Once enqueued, a final reference is an ordinary object. */
	rig_full(rig);
	EXPECT_EQ(0, rig_drain(rig));
	final->referent = NULL;
	rig_full(rig);
	EXPECT_EQ(phantom, pop(rig));
	EXPECT_EQ(NULL, phantom->referent);
	EXPECT_FALSE(rig_is_live(rig, cell));
}

TEST_RIG(unreachable_reference_is_not_enqueued)
{
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		rig_ref(rig, type, rig_cell(rig, 0), NULL);
	rig_young(rig);
	EXPECT_EQ(0, rig_drain(rig));
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_RIG(pending_list_keeps_its_references_until_they_are_taken)
{
	for (int round = 0; round < 3; round++) {
		rooted(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL)->field = rig_cell(rig, round);
		rig_young(rig);
	}
	memset(rig->roots, 0, sizeof(rig->roots));
	rig_tenure(rig);
	rig_full(rig);
	for (int round = 3; round--;) {
		struct ref *ref = pop(rig);

		ASSERT_NE(NULL, ref);
		EXPECT_TRUE(rig_holds(rig, ref->field, round));
	}
	rig_full(rig);
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_RIG(pending_list_is_pollable)
{
	struct pollfd event = { .fd = kgc_heap_eventfd(rig->heap), .events = POLLIN };
	uint64_t count;

	rig->roots[0] = rig_cell(rig, 0);
	rooted(rig, KGC_REF_WEAK, rig->roots[0], NULL);
	rig_young(rig);
	EXPECT_EQ(0, poll(&event, 1, 0));
	rig->roots[0] = NULL;
	rig_young(rig);
	ASSERT_EQ(1, poll(&event, 1, 0));
	ASSERT_EQ(sizeof(count), read(event.fd, &count, sizeof(count)));
	EXPECT_EQ(1, rig_drain(rig));
	rig_young(rig);
	EXPECT_EQ(0, poll(&event, 1, 0));
}

/* The collector's store sets no dirty bit, and nothing else keeps the young references. */
TEST_RIG(pending_list_from_old_references_to_young_ones_survives_a_young_pause)
{
	rig->roots[0] = rig_cell(rig, 0);
	rig->roots[1] = rig_ref(rig, KGC_REF_WEAK, rig->roots[0], NULL);
	rig_tenure(rig);
	rig->roots[2] = rig_ref(rig, KGC_REF_PHANTOM, rig_cell(rig, 0), NULL);
	rig_full(rig);
	rig->roots[0] = NULL;
	rig->roots[2] = NULL;
	rig_full(rig);
	rig_tenure(rig);
	EXPECT_EQ(rig->roots[1], pop(rig));
	EXPECT_TRUE(rig_is_live(rig, pop(rig)));
}

TEST_RIG(young_pause_leaves_references_to_old_garbage)
{
	struct ref *weak;

	rig->roots[0] = rig_cell(rig, 1);
	rig_tenure(rig);
	weak = rooted(rig, KGC_REF_WEAK, rig->roots[0], NULL);
	rig->roots[0] = NULL;
	rig_tenure(rig);
	EXPECT_TRUE(rig_holds(rig, weak->referent, 1));
	rig_full(rig);
	EXPECT_EQ(weak, pop(rig));
}

TEST_RIG(old_reference_keeps_its_card_while_its_referent_is_young)
{
	struct ref *weak;

	rig->roots[0] = rig_cell(rig, 0);
	weak = rooted(rig, KGC_REF_WEAK, rig->roots[0], NULL);
	rig_tenure(rig);
	weak->referent = rig_cell(rig, 1);
	rig->roots[0] = weak->referent;
	rig_young(rig);
	rig->roots[0] = NULL;
	rig_young(rig);
	EXPECT_EQ(NULL, weak->referent);
}

TEST_RIG(soft_reference_that_was_used_outlives_one_that_was_not)
{
	struct ref *used = rooted(rig, KGC_REF_SOFT, rig_cell(rig, 1), NULL);
	struct ref *idle = rig_ref(rig, KGC_REF_SOFT, rig_cell(rig, 2), NULL);

	rig->roots[0] = idle;
	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 1000000);
	usleep(5000);
	rig_full(rig);
	kgc_ref_get(rig->heap, used);
	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 0);
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, used->referent, 1));
	EXPECT_EQ(NULL, idle->referent);
}

TEST_RIG(soft_references_last_longer_when_more_of_the_heap_is_free)
{
	struct ref *soft = rooted(rig, KGC_REF_SOFT, rig_cell(rig, 1), NULL);

	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 1);
	rig_set(rig, KGC_OPT_MAX_HEAP, 16384 * MIB);
	rig_set(rig, KGC_OPT_MIN_HEAP, 16384 * MIB);
	rig_full(rig);
	/* Backdated, so that the outcome does not depend on how long the test takes. */
	soft->extra = (void *)(rig_status(rig, clock_ms) - 1000);
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, soft->referent, 1));

	rig_set(rig, KGC_OPT_MIN_HEAP, 16 * MIB);
	rig_set(rig, KGC_OPT_MAX_HEAP, 16 * MIB);
	rig_full(rig);
	EXPECT_EQ(NULL, soft->referent);
}

TEST_RIG(soft_references_are_cleared_before_memory_runs_out)
{
	struct ref *soft;

	rig_set(rig, KGC_OPT_MAX_HEAP, 16 * MIB);
	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 1000000);
	soft = rooted(rig, KGC_REF_SOFT, rig_alloc(rig, KGC_KIND_POINTER_FREE, 10 * MIB), NULL);
	rig_full(rig);
	ASSERT_NE(NULL, soft->referent);
	kgc_enable(rig->heap);
	EXPECT_NE(NULL, kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, 10 * MIB));
	EXPECT_EQ(NULL, soft->referent);
}

TEST_RIG(with_references_off_only_handles_and_links_are_cleared)
{
	void *const *handle = kgc_weak_handle_new(rig->heap, rig_cell(rig, 0), 0);
	void *slot = rig_cell(rig, 0);
	struct ref *ephemeron;

	for (int type = 0; type < KGC_REF_EPHEMERON; type++)
		rooted(rig, type, rig_cell(rig, type), NULL);
	ephemeron = rooted(rig, KGC_REF_EPHEMERON, rig_cell(rig, KGC_REF_EPHEMERON),
			   rig_cell(rig, 9));
	ASSERT_EQ(0, kgc_link(rig->heap, &slot, slot, KGC_LINK_LONG));
	rig_pause(rig, KGC_PAUSE_FULL, KGC_PAUSE_NO_REFERENCES | KGC_PAUSE_CLEAR_SOFT);
	EXPECT_EQ(NULL, *handle);
	EXPECT_EQ(NULL, slot);
	EXPECT_EQ(0, rig_drain(rig));
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		EXPECT_TRUE(rig_holds(rig, ((struct ref *)rig->roots[1 + type])->referent, type));
	EXPECT_TRUE(rig_holds(rig, ephemeron->extra, 9));
}

TEST_RIG(ephemeron_value_does_not_keep_its_own_key)
{
	struct cell *key = rig_cell(rig, 1), *value = rig_cell(rig, 2);
	struct ref *ephemeron = rooted(rig, KGC_REF_EPHEMERON, key, value);

	value->next = key;
	rig->roots[0] = key;
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, kgc_ref_value(ephemeron), 2));
	rig->roots[0] = NULL;
	rig_young(rig);
	EXPECT_EQ(ephemeron, pop(rig));
	EXPECT_EQ(NULL, kgc_ref_value(ephemeron));
	EXPECT_EQ(1, rig_count_objects(rig));
}

TEST_HARNESS_MAIN
