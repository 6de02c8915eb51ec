// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Allocating while the sweep that follows a remark is under way. */
#include "collector/lib/rig_test.h"

#define LONG_SWEEP_BYTES (128 << 20)

/* Only the last chunks to be swept have room. */
static void await_long_sweep(struct rig *rig)
{
	rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, LONG_SWEEP_BYTES);
	rig->roots[1] = rig_alloc(rig, KGC_KIND_POINTER_FREE, 4 * KGC_CHUNK_SIZE);
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_switch(rig, KGC_TEST_HOLD_SWEEP, true);
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);
}

TEST_RIG(refill_grows_the_heap_rather_than_sweep_all_of_it)
{
	uint64_t committed;

	await_long_sweep(rig);
	committed = rig_status(rig, committed_bytes);
	rig_alloc(rig, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE);
	EXPECT_EQ(KGC_CYCLE_SWEEPING, rig_status(rig, cycle));
	EXPECT_EQ(committed + KGC_CHUNK_SIZE, rig_status(rig, committed_bytes));
}

TEST_RIG(refill_sweeps_on_if_the_heap_may_not_grow)
{
	uint64_t committed, collections;

	await_long_sweep(rig);
	committed = rig_status(rig, committed_bytes);
	collections = rig_status(rig, collections);
	rig_set(rig, KGC_OPT_MAX_HEAP, committed);
	rig_alloc(rig, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE);
	EXPECT_EQ(committed, rig_status(rig, committed_bytes));
	EXPECT_EQ(collections, rig_status(rig, collections));
}

/* The sweep has thousands of blocks to go when the refill parks it. */
TEST(sweep_goes_on_after_a_refill)
{
	const size_t length = rig_scaled(2 << 20, 1 << 18);
	struct rig storage, *rig = &storage;

	/* A trim would finish it too. */
	setenv("KGC_TRIM", "0", 1);
	rig_open(rig, 0);
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE);
	rig->roots[1] = rig_list(rig, length);
	rig->roots[0] = NULL;
	rig_tenure(rig);
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);
	rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, KGC_MAX_SMALL + 1);
	rig_await_cycle(rig, KGC_CYCLE_IDLE);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[1], length));
	rig_close(rig);
}

TEST_HARNESS_MAIN
