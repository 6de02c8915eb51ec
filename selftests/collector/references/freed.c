// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The pause that makes a freed object's memory reusable leaves no weak pointer to it. */
#include "collector/lib/rig_test.h"

/* The roots, after a reference of each type. */
enum {
	TABLE = KGC_NR_REF_TYPES,
	TARGET,
	OTHER
};

/* In another chunk than the table's start. */
#define SLOT (3 * MIB / sizeof(void *))

FIXTURE(freed)
{
	struct rig rig;
};

FIXTURE_VARIANT(freed)
{
	bool old_holders;
	bool old_target;
};

FIXTURE_VARIANT_ADD(freed, young){ false, false };
FIXTURE_VARIANT_ADD(freed, young_in_old){ true, false };
FIXTURE_VARIANT_ADD(freed, old){ true, true };

static void make_holders(struct rig *rig)
{
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		rig->roots[type] = rig_ref(rig, type, rig->roots[TARGET], NULL);
	((void **)rig->roots[TABLE])[SLOT] = rig->roots[TARGET];
}

static void name_new_target(struct rig *rig)
{
	rig->roots[TARGET] = rig_cell(rig, 1);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		((struct ref *)rig->roots[type])->referent = rig->roots[TARGET];
	((void **)rig->roots[TABLE])[SLOT] = rig->roots[TARGET];
}

FIXTURE_SETUP(freed)
{
	struct rig *rig = &self->rig;

	rig_open(rig, 0);
	rig_switch(rig, KGC_TEST_COOL_EAGERLY, true);
	rig->roots[TABLE] = rig_alloc(rig, rig->table, 4 * MIB);
	rig->roots[TARGET] = rig_cell(rig, 0);
	make_holders(rig);
	if (variant->old_holders)
		rig_tenure(rig);
	if (!variant->old_target)
		name_new_target(rig);
}

RIG_TEARDOWN(freed);

static void free_root(struct rig *rig, int root)
{
	CHECK(!kgc_free(rig->heap, rig->roots[root]));
	rig->roots[root] = NULL;
}

static bool all_are_cleared(struct rig *rig)
{
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		if (((struct ref *)rig->roots[type])->referent)
			return false;
	return ((void **)rig->roots[TABLE])[SLOT] == RIG_TOMBSTONE &&
	       rig_drain(rig) == KGC_NR_REF_TYPES;
}

TEST_RIG_F(freed, young_pause_clears)
{
	free_root(rig, TARGET);
	rig_young(rig);
	EXPECT_TRUE(all_are_cleared(rig));
}

TEST_RIG_F(freed, full_pause_clears)
{
	free_root(rig, TARGET);
	rig_full(rig);
	EXPECT_TRUE(all_are_cleared(rig));
}

TEST_RIG_F(freed, young_pause_clears_what_the_marker_has_reached_and_remark_leaves_it)
{
	rig_start_cycle(rig);
	rig_mark(rig);
	free_root(rig, TARGET);
	rig_young(rig);
	EXPECT_TRUE(all_are_cleared(rig));
	rig_finish_cycle(rig);
	EXPECT_EQ(0, rig_drain(rig));
}

TEST_RIG_F(freed, remark_clears)
{
	rig_start_cycle(rig);
	rig_mark(rig);
	free_root(rig, TARGET);
	rig_finish_cycle(rig);
	EXPECT_TRUE(all_are_cleared(rig));
}

TEST_RIG_F(freed, child_clears_after_a_walk_in_its_parent_took_the_free_in)
{
	pid_t child;

	free_root(rig, TARGET);
	rig_count_objects(rig);
	child = spawn();
	if (!child) {
		rig_young(rig);
		_exit(!all_are_cleared(rig));
	}
	EXPECT_EQ(0, reap(child));
}

TEST_RIG_F(freed, dead_reference_is_not_brought_back)
{
	rig_ref(rig, KGC_REF_WEAK, rig->roots[TARGET], NULL);
	free_root(rig, TARGET);
	rig_young(rig);
	EXPECT_TRUE(all_are_cleared(rig));
}

TEST_RIG_F(freed, other_objects_clear_nothing_and_only_old_ones_cost_a_search)
{
	rig->roots[OTHER] = rig_cell(rig, 2);
	rig_tenure(rig);
	free_root(rig, OTHER);
	rig_young(rig);
	EXPECT_EQ(rig->roots[TARGET], ((void **)rig->roots[TABLE])[SLOT]);
	EXPECT_EQ(0, rig_drain(rig));

	rig->roots[OTHER] = rig_cell(rig, 3);
	rig_young(rig);
	free_root(rig, OTHER);
	rig_young(rig);
	EXPECT_EQ(0, rig_work(rig, KGC_PHASE_WEAK_TABLES));
}

TEST_RIG(reference_whose_other_word_names_a_freed_object_stands)
{
	struct ref *ref = rig_ref(rig, KGC_REF_WEAK, rig_cell(rig, 0), NULL);

	/* It would report that word. */
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig->roots[0] = ref;
	rig->roots[TARGET] = ref->referent;
	rig->roots[OTHER] = ref->field = rig_cell(rig, 1);
	free_root(rig, OTHER);
	rig_young(rig);
	EXPECT_EQ(rig->roots[TARGET], ref->referent);
}

/* A list that only grows makes most pauses keep every young object without tracing. */
TEST_RIG(blind_pause_clears)
{
	unsigned int blind = 0;

	rig->roots[TABLE] = rig_alloc(rig, rig->table, 4 * MIB);
	rig_tenure(rig);
	rig_set(rig, KGC_OPT_NURSERY, 256 * KIB);
	rig_set(rig, KGC_OPT_MAX_HEAP, 64 * MIB);
	kgc_enable(rig->heap);
	for (int pause = 0; pause < 20; pause++) {
		uint64_t before;

		rig->roots[TARGET] = rig_cell(rig, 0);
		make_holders(rig);
		free_root(rig, TARGET);
		before = rig_status(rig, collections);
		while (rig_status(rig, collections) == before) {
			struct cell *cell = rig_cell(rig, 0);

			cell->next = rig->roots[OTHER];
			rig->roots[OTHER] = cell;
		}
		blind += rig_report(rig)->tenured_bytes && !rig_work(rig, KGC_PHASE_TRACE);
		ASSERT_TRUE(all_are_cleared(rig));
	}
	EXPECT_GT(blind, 0);
}

TEST_HARNESS_MAIN
