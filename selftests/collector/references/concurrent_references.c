// SPDX-License-Identifier: GPL-2.0 OR MIT
/* References that the marker has discovered, while young pauses and the program go on. */
#include "collector/lib/rig_test.h"

/* An old reference on the marker's list, whose referent is old and unmarked. */
static struct ref *discovered(struct rig *rig, enum kgc_ref_type type)
{
	struct cell *value = type == KGC_REF_EPHEMERON ? rig_cell(rig, 2) : NULL;
	struct ref *ref = rig_ref(rig, type, rig_cell(rig, 1), value);

	rig->roots[0] = ref;
	rig->roots[1] = ref->referent;
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	return ref;
}

TEST_RIG(remark_clears_every_kind_of_weak_pointer_each_in_its_phase)
{
	struct kgc_finalizer finalizer = { .fn = finalize_nothing };
	void **strong = rig_alloc(rig, rig->array, 64), **table = rig_alloc(rig, rig->table, 16);
	void *link;

	rig->roots[KGC_NR_REF_TYPES] = strong;
	rig->roots[KGC_NR_REF_TYPES + 1] = table;
	for (int i = 0; i < 8; i++)
		strong[i] = rig_cell(rig, i);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		rig->roots[type] = rig_ref(rig, type, strong[type], NULL);
	table[0] = strong[5];
	link = strong[6];
	ASSERT_EQ(0, kgc_link(rig->heap, &link, link, 0));
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, strong[7], &finalizer, NULL));
	rig_tenure(rig);
	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 0);
	usleep(5000);
	rig_young(rig);
	rig->roots[KGC_NR_REF_TYPES] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	EXPECT_EQ(0, rig_drain(rig));

	rig_finish_cycle(rig);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++) {
		EXPECT_EQ(1, rig->report.cleared[type]);
		EXPECT_GT(rig_work(rig, KGC_PHASE_SOFT + type), 0);
	}
	EXPECT_GT(rig_work(rig, KGC_PHASE_WEAK_TABLES), 0);
	EXPECT_EQ(KGC_NR_REF_TYPES, rig_drain(rig));
	EXPECT_EQ(RIG_TOMBSTONE, table[0]);
	EXPECT_EQ(NULL, link);
	EXPECT_EQ(1, kgc_ready_finalizers(rig->heap));
}

TEST_RIG(referent_that_the_program_took_in_mid_cycle_is_not_cleared)
{
	struct ref *weak = discovered(rig, KGC_REF_WEAK);

	weak->field = kgc_ref_get(rig->heap, weak);
	rig_young(rig);
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, weak->referent, 1));
	EXPECT_EQ(0, rig_drain(rig));
}

TEST_RIG(ephemeron_whose_key_is_found_in_remark_keeps_its_value)
{
	struct ref *ephemeron = discovered(rig, KGC_REF_EPHEMERON);

	rig_young(rig);
	rig->roots[1] = ephemeron->referent;
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, ephemeron->extra, 2));
}

TEST_RIG(young_pause_preserves_the_young_referent_of_a_reference_that_the_marker_has)
{
	struct ref *weak = discovered(rig, KGC_REF_WEAK);
	struct cell *young = rig_list(rig, 3);

	weak->referent = young;
	rig->roots[2] = rig_ref(rig, KGC_REF_WEAK, young->next, NULL);
	rig_young(rig);
	EXPECT_EQ(1, rig_work(rig, KGC_PHASE_PRESERVE));
	EXPECT_TRUE(rig_list_is_whole(rig, weak->referent, 3));
	/* That came before the pause judged its own references. */
	EXPECT_EQ(0, rig_drain(rig));

	rig_finish_cycle(rig);
	EXPECT_EQ(NULL, weak->referent);
	EXPECT_EQ(2, rig_drain(rig));
}

TEST_RIG(preserved_referent_lives_through_several_young_pauses)
{
	struct ref *ephemeron = discovered(rig, KGC_REF_EPHEMERON);

	ephemeron->referent = rig_cell(rig, 3);
	ephemeron->extra = rig_cell(rig, 4);
	rig_tenure(rig);
	EXPECT_TRUE(rig_holds(rig, ephemeron->referent, 3));
	EXPECT_TRUE(rig_holds(rig, ephemeron->extra, 4));
	rig_finish_cycle(rig);
	rig_full(rig);
	EXPECT_EQ(1, rig_drain(rig));
}

TEST_RIG(young_pause_in_mid_cycle_clears_its_own_references_only)
{
	struct ref *old = discovered(rig, KGC_REF_WEAK);

	rig->roots[2] = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL);
	rig_young(rig);
	EXPECT_EQ(rig->roots[2], kgc_ref_take(rig->heap));
	EXPECT_EQ(0, rig_drain(rig));
	rig_finish_cycle(rig);
	EXPECT_EQ(old, kgc_ref_take(rig->heap));
}

TEST_RIG(full_pause_in_mid_cycle_discovers_the_references_afresh)
{
	struct ref *weak = discovered(rig, KGC_REF_WEAK);

	rig_full(rig);
	EXPECT_EQ(NULL, weak->referent);
	EXPECT_EQ(1, rig_drain(rig));
}

TEST_RIG(remark_with_references_off_keeps_what_the_marker_discovered)
{
	struct ref *weak = discovered(rig, KGC_REF_WEAK);

	rig_pause(rig, KGC_PAUSE_REMARK, KGC_PAUSE_NO_REFERENCES);
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, weak->referent, 1));
	EXPECT_EQ(0, rig_drain(rig));
}

/* Only the collector's store into the marked reference leads to the unmarked one. */
TEST_RIG(pending_list_that_a_young_pause_linked_survives_remark)
{
	struct ref *first, *second;

	rig->roots[0] = rig_cell(rig, 0);
	first = rig_ref(rig, KGC_REF_WEAK, rig->roots[0], NULL);
	rig->roots[1] = first;
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	first->referent = rig_cell(rig, 0);
	rig_young(rig);
	second = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL);
	rig->roots[1] = second;
	rig_tenure(rig);
	rig_mark(rig);
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_is_live(rig, first));
	EXPECT_EQ(2, rig_drain(rig));
}

TEST_HARNESS_MAIN
