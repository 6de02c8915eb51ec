// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Stop functions: a collection is given up if and when one says so. */
#include "lib/contract.h"

#define DEPTH 18

static struct tree *volatile live;
static void *volatile sink;
static int asked, patience;
static char events[32];

static int lose_patience(void)
{
	return ++asked > patience;
}

static bool is_allocated(void *node)
{
	void **children = node;

	return !node || (GC_base(node) && is_allocated(children[0]) && is_allocated(children[1]));
}

static NOINLINE void make_heap(void)
{
	live = tree(DEPTH);
	collect();
	GC_disable();
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(blob(), count_finalized, NULL, NULL, NULL);
	GC_enable();
}

/* clang-format off */
STATELESS_FIXTURE(heap);
FIXTURE_VARIANT(heap) { bool helped; };
FIXTURE_VARIANT_ADD(heap, marked_alone) { false };
FIXTURE_VARIANT_ADD(heap, marked_with_helpers) { true };
/* clang-format on */

FIXTURE_SETUP(heap)
{
	setenv("KGC_WORKERS", variant->helped ? "3" : "1", 1);
	make_heap();
}

TEST_F(heap, is_unchanged_wherever_marking_stops)
{
	GC_word before = GC_get_gc_no();

	scrub();
	for (patience = 0; asked = 0, !GC_try_to_collect(lose_patience); patience += 1 + patience) {
		ASSERT_EQ(before, GC_get_gc_no());
		ASSERT_EQ(MANY, alive());
		ASSERT_EQ(0, nr_finalized);
	}
	/* Before the stop, after the roots, at the end, and so at least once in between. */
	EXPECT_GT(asked, 3);
	EXPECT_EQ(before + 1, GC_get_gc_no());
	EXPECT_LE(alive(), FEW);
	churn(1);
	EXPECT_EQ(TREE_NODES(DEPTH), tree_count(live));
}

TEST_F(heap, loses_nothing_to_being_asked)
{
	patience = INT32_MAX;
	for (int round = 0; round < 6; round++)
		ASSERT_EQ(1, GC_try_to_collect(lose_patience));
	EXPECT_TRUE(is_allocated(live));
}

TEST(function_is_asked_again_however_small_the_heap)
{
	GC_INIT();
	patience = 1;
	EXPECT_EQ(0, GC_try_to_collect(lose_patience));
}

static void note_event(GC_EventType event)
{
	events[strlen(events)] = '0' + event;
	if (event == GC_EVENT_MARK_START)
		patience = 0;
}

TEST(world_restarts_and_nothing_is_reclaimed)
{
	GC_INIT();
	GC_set_on_collection_event(note_event);
	patience = INT32_MAX;
	EXPECT_EQ(0, GC_try_to_collect(lose_patience));
	EXPECT_STREQ("067189", events);
}

static void stop_when_marking(GC_EventType event)
{
	if (event == GC_EVENT_MARK_START) {
		patience = 0;
		nr_finalized++;
	} else if (event == GC_EVENT_POST_START_WORLD) {
		patience = INT32_MAX;
	}
}

TEST(default_function_stops_implicit_collections_until_memory_runs_out)
{
	GC_word before;

	GC_INIT();
	GC_set_max_heap_size(64 * MIB);
	GC_set_on_collection_event(stop_when_marking);
	patience = INT32_MAX;
	GC_set_stop_func(lose_patience);
	EXPECT_EQ(&lose_patience, GC_get_stop_func());
	before = GC_get_gc_no();
	GC_gcollect();
	for (size_t done = 0; done < 32 * MIB; done += KIB)
		sink = GC_malloc_atomic(KIB - 1);
	EXPECT_EQ(before, GC_get_gc_no());
	/* Those attempts came no more often than collections would have. */
	EXPECT_LE(nr_finalized, 200);
	for (size_t done = 0; done < 64 * MIB; done += KIB)
		ASSERT_NE(NULL, GC_malloc_atomic(KIB - 1));
	before = GC_get_gc_no();
	GC_gcollect_and_unmap();
	EXPECT_EQ(before + 1, GC_get_gc_no());
}

TEST_HARNESS_MAIN
