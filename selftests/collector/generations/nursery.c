// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How the pause goal sizes the nursery. */
#include "collector/lib/rig_test.h"

/* More than it takes to get from the first nursery to the smallest. */
#define SETTLING_PAUSES 24

static uint64_t settled_nursery(struct rig *rig, uint64_t goal_us)
{
	rig_set(rig, KGC_OPT_MIN_HEAP, 0);
	rig_set(rig, KGC_OPT_PAUSE_GOAL_US, goal_us);
	for (int i = 0; i < SETTLING_PAUSES; i++)
		rig_fill_nursery(rig);
	return rig_status(rig, budget);
}

TEST_RIG(goal_that_no_pause_meets_shrinks_it_to_its_floor)
{
	/* Otherwise the clock decides whether it does without cycles, and without this rule. */
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_ALWAYS);
	EXPECT_EQ(256 * KIB, settled_nursery(rig, 1));
}

TEST_RIG(goal_that_every_pause_meets_leaves_it_the_whole_room)
{
	uint64_t nursery = settled_nursery(rig, 10 * 1000 * 1000);

	EXPECT_EQ(rig_status(rig, goal_bytes), nursery);
}

TEST_HARNESS_MAIN
