// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each limit refuses with its own error, harms nothing, and makes room again. */
#include <kselftest_harness.h>

#include "lib/client.h"

FIXTURE(limits)
{
	struct heap heaps[4];
};

FIXTURE_SETUP(limits)
{
	ASSERT_LE(0, device());
}

FIXTURE_TEARDOWN(limits)
{
	ASSERT_EQ(0, seteuid(0));
	restore_parameters();
}

/* Fills the heap with live objects of 1 MiB, and returns the error that ended it. */
static int fill(struct heap *heap)
{
	void **object;

	while ((object = heap_alloc(heap, KGC_KIND_CONSERVATIVE, MIB))) {
		*object = heap->roots.objects[0];
		heap->roots.objects[0] = object;
	}
	return -errno;
}

static void expect_exhaustion(struct __test_metadata *_metadata, struct heap *heap, int error,
			      __u64 limit)
{
	ASSERT_EQ(0, heap_grow_lists(heap, 128 * KIB, 2));
	EXPECT_EQ(error, fill(heap));
	EXPECT_EQ(0, heap_pause(heap, KGC_PAUSE_FULL));
	EXPECT_EQ(error, fill(heap));
	EXPECT_GE(limit, STATUS(heap, committed_bytes));
	EXPECT_LE(limit / 2, STATUS(heap, committed_bytes));
	EXPECT_TRUE(heap_lists_intact(heap));

	heap->roots.objects[0] = NULL;
	EXPECT_EQ(0, heap_pause(heap, KGC_PAUSE_FULL));
	EXPECT_NE(NULL, heap_alloc(heap, KGC_KIND_POINTER_FREE, MIB));
}

TEST_F(limits, heap_ends_with_its_reservation)
{
	ASSERT_EQ(0, heap_create(self->heaps, 6 * MIB, 0));
	expect_exhaustion(_metadata, self->heaps, -ENOMEM, 6 * MIB);
}

TEST_F(limits, heap_ends_at_its_own_limit)
{
	ASSERT_EQ(0, heap_create(self->heaps, GIB, 0));
	ASSERT_EQ(0, heap_set(self->heaps, KGC_OPT_MAX_HEAP, 8 * MIB));
	expect_exhaustion(_metadata, self->heaps, -ENOMEM, 8 * MIB);
}

TEST_F(limits, pinned_bytes_are_counted_over_all_of_a_users_heaps)
{
	ASSERT_TRUE(set_parameter("user_bytes", "16777216"));
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, heap_create(&self->heaps[0], GIB, 0));
	ASSERT_EQ(0, heap_create(&self->heaps[1], GIB, 0));
	expect_exhaustion(_metadata, &self->heaps[0], -EDQUOT, 16 * MIB);
	EXPECT_EQ(-EDQUOT, fill(&self->heaps[0]));
	EXPECT_EQ(-EDQUOT, fill(&self->heaps[1]));
	EXPECT_EQ(0, STATUS(&self->heaps[1], committed_bytes));

	heap_destroy(&self->heaps[0]);
	EXPECT_NE(NULL, heap_alloc(&self->heaps[1], KGC_KIND_POINTER_FREE, 4 * MIB));
}

TEST_F(limits, metadata_counts_as_pinned_bytes)
{
	ASSERT_TRUE(set_parameter("user_bytes", "4194304"));
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, heap_create(self->heaps, GIB, 0));
	ASSERT_EQ(0, heap_grow_lists(self->heaps, 16 * KIB, 1));
	EXPECT_EQ(-ENOMEM, heap_add_links(self->heaps, 3 * MIB / LINK_BYTES));
	EXPECT_TRUE(heap_lists_intact(self->heaps));
}

TEST_F(limits, heaps_are_counted_for_each_user)
{
	ASSERT_TRUE(set_parameter("user_heaps", "2"));
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, heap_create(&self->heaps[0], GIB, 0));
	ASSERT_EQ(0, heap_create(&self->heaps[1], GIB, 0));
	EXPECT_EQ(-EMFILE, heap_create(&self->heaps[2], GIB, 0));
	heap_destroy(&self->heaps[0]);
	EXPECT_EQ(0, heap_create(&self->heaps[2], GIB, 0));

	ASSERT_EQ(0, seteuid(0));
	ASSERT_EQ(0, seteuid(NOBODY - 1));
	EXPECT_EQ(0, heap_create(&self->heaps[3], GIB, 0));
}

TEST_F(limits, pause_makes_do_with_the_kthreads_that_it_may_have)
{
	ASSERT_TRUE(set_parameter("user_kthreads", "3"));
	ASSERT_EQ(0, seteuid(NOBODY));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, heap_create(&self->heaps[i], GIB, 0));
		ASSERT_EQ(0, heap_use_gang(&self->heaps[i], 3));
		ASSERT_EQ(0, heap_grow_lists(&self->heaps[i], 64 * KIB, 2));
		EXPECT_EQ(0, heap_pause(&self->heaps[i], KGC_PAUSE_FULL));
		EXPECT_TRUE(heap_lists_intact(&self->heaps[i]));
	}
	EXPECT_EQ(3, find_kthreads(getpid(), NULL, 0));
}

TEST_F(limits, root_can_have_a_thousand_heaps_whatever_the_limit)
{
	ASSERT_TRUE(set_parameter("user_heaps", "2"));
	for (int i = 0; i < 1000; i++) {
		ASSERT_EQ(0, heap_create(self->heaps, KGC_CHUNK_SIZE, 0));
		close(self->heaps->fd);
	}
}

TEST_HARNESS_MAIN
