// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs only with KGC_HUGE=1, in a guest of 6 GiB, which fails on a soft lockup or an RCU stall. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define HEAP_BYTES (4 * GIB)

FIXTURE(huge)
{
	struct heap heap;
};
NO_TEARDOWN(huge);

FIXTURE_SETUP(huge)
{
	if (!env_or("KGC_HUGE", 0))
		SKIP(return, "KGC_HUGE is not set");
	ASSERT_EQ(0, heap_create(&self->heap, 64 * GIB, 0));
}

TEST_F_TIMEOUT(huge, heap_of_4_gib_is_collected_and_released, 3600)
{
	struct heap *heap = &self->heap;
	struct kgc_range roots = heap_roots(heap);
	void **array = heap_alloc(heap, KGC_KIND_CONSERVATIVE, HEAP_BYTES);
	void **last = &array[HEAP_BYTES / sizeof(*array) - 1];

	ASSERT_NE(NULL, array);
	heap->roots.objects[0] = array;
	ASSERT_EQ(0, heap_grow_lists(heap, 16 * MIB, 2));
	ASSERT_EQ(0, heap_settle(heap));

	*last = heap_alloc(heap, KGC_KIND_POINTER_FREE, 16);
	ASSERT_EQ(0, heap_pause(heap, KGC_PAUSE_YOUNG));
	ASSERT_EQ(0, heap_cycle(heap));
	ASSERT_EQ(0, heap_pause(heap, KGC_PAUSE_FULL));
	EXPECT_TRUE(heap_holds(heap, *last));

	heap->roots.objects[0] = NULL;
	ASSERT_EQ(0, heap_pause_with(heap, KGC_PAUSE_FULL, KGC_PAUSE_RELEASE, &roots, 1));
	EXPECT_GT(32 * MIB, STATUS(heap, committed_bytes));
	EXPECT_TRUE(heap_lists_intact(heap));
}

TEST_HARNESS_MAIN
