// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The short cuts that marking takes with conservative objects. */
#include "collector/lib/rig_test.h"

#define STRETCHES 40

/*
 * In the first root: a full tree, whose nodes lie at random, so that none is marked as another's neighbour.
 * Its @edges may be more than a tree has, and then the leaves lead back into it. Returns its bytes.
 */
static size_t scattered_tree(struct rig *rig, size_t count, size_t fan_out, size_t edges)
{
	void ***nodes = calloc(count, sizeof(*nodes));
	uint64_t random = 1;

	CHECK(nodes);
	for (size_t i = 0; i < count; i++) {
		size_t other = next_random(&random) % (i + 1);

		nodes[i] = nodes[other];
		nodes[other] = rig_alloc(rig, KGC_KIND_CONSERVATIVE, fan_out * sizeof(void *));
	}
	for (size_t i = 0; i < edges; i++)
		nodes[i / fan_out][i % fan_out] = nodes[(i + 1) % count];
	rig->roots[0] = nodes[0];
	free(nodes);
	return count * fan_out * sizeof(void *);
}

TEST_RIG(deep_and_wide_graph_of_short_objects_is_marked_whole)
{
	size_t bytes = scattered_tree(rig, 1 << 17, 16, 16 << 17);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, 1);
	rig_full(rig);
	EXPECT_EQ(bytes, rig->report.used_after);
}

/* Such a tree never needs the deque, which is all that others can steal from. */
TEST_RIG(narrow_tree_of_short_objects_is_shared_among_workers)
{
	const struct kgc_phase_report *trace = &rig->report.phases[KGC_PHASE_TRACE];
	size_t bytes = scattered_tree(rig, 1 << 18, 2, (1 << 18) - 1);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (int tries = 0; tries < 200 && trace->max_work == trace->work; tries++) {
		rig_full(rig);
		ASSERT_EQ(bytes, rig->report.used_after);
	}
	EXPECT_LT(trace->max_work, trace->work);
}

/* Each round's young objects lie further up, as the heap grows through several sizes of zone. */
TEST_RIG(old_table_keeps_young_objects_anywhere_in_the_heap)
{
	void **table = rig_alloc(rig, KGC_KIND_CONSERVATIVE, KGC_PAGE_SIZE);

	rig->roots[0] = table;
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_tenure(rig);
	for (size_t i = 0; i < STRETCHES; i++) {
		char *stretch = rig_alloc(rig, KGC_KIND_POINTER_FREE, 7 * MIB);

		table[2 * i] = stretch + (i % 2 ? 7 * MIB - 1 : 0);
		table[2 * i + 1] = rig_cell(rig, i);
		rig_young(rig);
		ASSERT_TRUE(rig_is_live(rig, stretch));
		ASSERT_TRUE(rig_holds(rig, table[2 * i + 1], i));
		rig_tenure(rig);
	}
}

TEST_HARNESS_MAIN
