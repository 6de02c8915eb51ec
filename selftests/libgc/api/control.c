// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What kgc reports, refuses and does in steps in ways of its own. */
#include "libgc/lib/client.h"

#include <gc/gc_inline.h>
#include <kselftest_harness.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void *volatile kept[MANY];
static char text[4096];
static int calls;

static void print_stats(void)
{
	setenv("GC_PRINT_STATS", "1", 1);
	collect();
}

static void bad_size(void)
{
	setenv("GC_MAXIMUM_HEAP_SIZE", "12Q", 1);
	GC_INIT();
}

static void bad_kind(void)
{
	kept[0] = GC_generic_malloc(8, 99);
}

static void bad_free(void)
{
	GC_INIT();
	GC_free(text);
}

static void bad_link(void)
{
	GC_general_register_disappearing_link((void **)(text + 1), blob());
}

static void bad_arithmetic(void)
{
	GC_same_obj(blob(), blob());
}

TEST(print_stats_logs_each_pause)
{
	EXPECT_EQ(0, run_captured(print_stats, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "full"));
}

TEST(bad_input_is_named)
{
	EXPECT_EQ(0, run_captured(bad_size, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "GC_MAXIMUM_HEAP_SIZE"));
	EXPECT_EQ(128 + SIGABRT, run_captured(bad_kind, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "no kind 99"));
	EXPECT_EQ(128 + SIGABRT, run_captured(bad_free, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "GC_free"));
	EXPECT_EQ(128 + SIGABRT, run_captured(bad_link, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "aligned"));
	EXPECT_EQ(128 + SIGABRT, run_captured(bad_arithmetic, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "GC_same_obj"));
}

static void complain(void *pointer)
{
	calls++;
}

TEST(pointer_checks_tell_good_from_bad)
{
	void *object;

	GC_set_all_interior_pointers(0);
	GC_is_valid_displacement_print_proc = complain;
	GC_is_visible_print_proc = complain;
	object = GC_malloc(64);
	GC_register_displacement(8);
	EXPECT_EQ(object, GC_post_incr(&object, 8));
	GC_is_valid_displacement(object);
	GC_is_visible(object);
	GC_is_visible(&calls);
	EXPECT_EQ(0, calls);
	GC_is_valid_displacement((char *)object + 8);
	GC_is_visible(GC_malloc_atomic(8));
	EXPECT_EQ(2, calls);
}

TEST(incremental_cycle_runs_to_its_end)
{
	GC_enable_incremental();
	ASSERT_TRUE(GC_is_incremental_mode());
	for (int i = 0; i < MANY; i++)
		kept[i] = blob();
	churn(3);
	finish_cycle();
	memset((void *)kept, 0, sizeof(kept));
	scrub();
	GC_start_incremental_collection();
	finish_cycle();
	EXPECT_LE(alive(), FEW);
}

static void leak(void)
{
	setenv("GC_FIND_LEAK", "1", 1);
	for (int i = 0; i < 20; i++) {
		GC_free(GC_malloc(40));
		kept[0] = GC_malloc(70);
	}
	collect();
}

TEST(leak_finding_reports_what_was_not_freed)
{
	EXPECT_EQ(0, run_captured(leak, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "leaked 80 bytes"));
	EXPECT_EQ(NULL, strstr(text, "leaked 48 bytes"));
}

static void describe(void *object, char *type)
{
	strcpy(type, "a blob");
}

static void dump(void)
{
	dup2(STDERR_FILENO, STDOUT_FILENO);
	GC_register_describe_type_fn(GC_I_PTRFREE, describe);
	kept[0] = blob();
	collect();
	GC_dump();
	GC_dump_regions();
	GC_dump_finalization();
}

TEST(dumps_describe_the_heap)
{
	EXPECT_EQ(0, run_captured(dump, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "kind 0: 1 objects, 64 bytes, such as a blob"));
	EXPECT_NE(NULL, strstr(text, "1 objects of kind 0, 64 bytes each"));
	EXPECT_NE(NULL, strstr(text, "link at"));
}

TEST_HARNESS_MAIN
