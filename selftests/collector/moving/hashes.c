// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Identity hashes in a moving heap. */
#include "collector/lib/rig_test.h"

static uint64_t hash_of(struct rig *rig, const void *object)
{
	uint64_t hash = kgc_identity_hash(rig->heap, object);

	CHECK(hash);
	return hash;
}

TEST_MOVING(identity_hash_survives_moves_and_keeps_nothing_alive)
{
	void **array = rig_alloc(rig, rig->array, 8 * KGC_MAX_SMALL);
	uint64_t hashes[1000];

	rig->roots[0] = array;
	for (size_t i = 0; i < 1000; i++) {
		array[i] = rig_cell(rig, i);
		hashes[i] = hash_of(rig, array[i]);
		ASSERT_NE(i ? hashes[i - 1] : 0, hashes[i]);
	}
	for (int pause = 0; pause < 2; pause++) {
		rig_young(rig);
		EXPECT_EQ(1000 * sizeof(struct cell), rig->report.copied_bytes);
		for (size_t i = 0; i < 1000; i++)
			ASSERT_EQ(hashes[i], hash_of(rig, array[i]));
	}
	rig->roots[0] = NULL;
	rig_full(rig);
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_MOVING(pauses_visit_only_the_entries_that_can_change)
{
	rig->roots[0] = rig_list(rig, 100);
	for (struct cell *cell = rig->roots[0]; cell; cell = cell->next)
		hash_of(rig, cell);
	rig_tenure(rig);
	hash_of(rig, rig_cell(rig, 0));
	rig_young(rig);
	EXPECT_EQ(1, rig_work(rig, KGC_PHASE_WEAK_TABLES));
	rig->roots[0] = NULL;
	rig_start_cycle(rig);
	rig_finish_cycle(rig);
	EXPECT_EQ(100, rig_work(rig, KGC_PHASE_WEAK_TABLES));
	rig_full(rig);
	EXPECT_EQ(0, rig_work(rig, KGC_PHASE_WEAK_TABLES));
}

/* Each cell holds its own hash, once it has been asked for. */
TEST_MOVING(hashes_hold_while_objects_of_all_ages_are_hashed_freed_and_replaced)
{
	const size_t count = 2000;
	struct cell **cells = rig_alloc(rig, rig->array, 2 * KGC_MAX_SMALL);
	uint64_t random = 1;

	rig->roots[0] = cells;
	for (int round = 0; round < 40; round++) {
		for (size_t step = 0; step < count; step++) {
			struct cell **cell = &cells[next_random(&random) % count];
			unsigned int dice = next_random(&random) % 16;

			if (*cell && dice == 0)
				ASSERT_EQ(0, kgc_free(rig->heap, *cell));
			if (!*cell || dice < 2)
				*cell = rig_cell(rig, 0);
			if (!(*cell)->value && dice % 4 == 1)
				(*cell)->value = hash_of(rig, *cell);
			if ((*cell)->value)
				ASSERT_EQ((*cell)->value, hash_of(rig, *cell));
		}
		if (round % 10 == 4) {
			rig_start_cycle(rig);
			rig_finish_cycle(rig);
		} else {
			rig_pause(rig, round % 10 == 9 ? KGC_PAUSE_FULL : KGC_PAUSE_YOUNG, 0);
		}
	}
}

TEST_MOVING(object_in_the_place_of_a_freed_one_does_not_inherit_its_hash)
{
	void *first = rig_alloc(rig, KGC_KIND_POINTER_FREE, MIB);
	uint64_t hash = hash_of(rig, first);

	rig->roots[0] = first;
	rig_tenure(rig);
	rig->roots[0] = NULL;
	ASSERT_EQ(0, kgc_free(rig->heap, first));
	rig_young(rig);
	rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, MIB);
	ASSERT_EQ(first, rig->roots[0]);
	rig_tenure(rig);
	EXPECT_NE(hash, hash_of(rig, first));
}

/* ThreadSanitizer's shadow memory would be counted too. */
#ifndef __SANITIZE_THREAD__
static size_t anonymous_bytes(void)
{
	long kib = task_number(0, "smaps_rollup", "Anonymous:");

	CHECK(kib >= 0);
	return kib * KIB;
}

TEST_MOVING(hash_costs_less_than_24_bytes_and_is_given_back)
{
	const size_t count = 400000;
	void **all = rig_alloc(rig, rig->array, count * sizeof(*all));
	size_t before, cost;

	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig->roots[0] = all;
	for (size_t i = 0; i < count; i++)
		all[i] = rig_alloc(rig, KGC_KIND_POINTER_FREE, 16);
	rig_tenure(rig);
	before = anonymous_bytes();
	for (size_t i = 0; i < count; i++)
		hash_of(rig, all[i]);
	rig_young(rig);
	hash_of(rig, all[0]);
	cost = anonymous_bytes() - before;
	TH_LOG("%.1f bytes for each hash", (double)cost / count);
	EXPECT_LT(cost, 24 * count);
	EXPECT_GT(cost, 8 * count);

	rig->roots[0] = NULL;
	rig_full(rig);
	EXPECT_LT(anonymous_bytes(), before + cost / 4);
}
#endif

TEST_HARNESS_MAIN
