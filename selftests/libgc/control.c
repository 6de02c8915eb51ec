// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Starting and stopping collection, its callbacks and figures, and the variables. */
#include "lib/client.h"

#include <gc/gc_inline.h>
#include <kselftest_harness.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void *volatile kept[MANY];
static char text[4096];
static int calls;

static bool allocating_collects(void)
{
	GC_word before;

	GC_INIT();
	before = GC_get_gc_no();
	for (int i = 0; i < 48 * KIB && GC_get_gc_no() == before; i++)
		kept[0] = GC_malloc_atomic(KIB - 1);
	return GC_get_gc_no() != before;
}

TEST(disabling_nests_and_stops_explicit_collections_too)
{
	GC_word before;

	GC_INIT();
	before = GC_gc_no;
	GC_disable();
	GC_disable();
	GC_enable();
	EXPECT_TRUE(GC_is_disabled());
	EXPECT_FALSE(allocating_collects());
	GC_gcollect();
	EXPECT_EQ(0, GC_collect_a_little());
	EXPECT_EQ(before, GC_gc_no);
	GC_enable();
	EXPECT_TRUE(allocating_collects());
	EXPECT_EQ(GC_gc_no, GC_get_gc_no());
}

TEST(assigning_the_variable_disables)
{
	GC_INIT();
	GC_dont_gc = 1;
	EXPECT_FALSE(allocating_collects());
	GC_dont_gc = 0;
	EXPECT_TRUE(allocating_collects());
}

TEST(environment_disables)
{
	setenv("GC_DONT_GC", "1", 1);
	EXPECT_FALSE(allocating_collects());
}

TEST(automatic_collection_alone_can_be_disabled)
{
	GC_set_disable_automatic_collection(1);
	EXPECT_FALSE(allocating_collects());
	for (int i = 0; i < MANY; i++)
		blob();
	collect();
	EXPECT_LE(alive(), FEW);
}

TEST(initial_heap_size_puts_off_collection)
{
	setenv("GC_INITIAL_HEAP_SIZE", "256m", 1);
	unsetenv("KGC_NURSERY");
	EXPECT_FALSE(allocating_collects());
}

TEST(collect_a_little_does_nothing_until_a_collection_is_due)
{
	GC_word before;

	collect();
	before = GC_get_gc_no();
	for (int i = 0; i < 1000; i++)
		ASSERT_EQ(0, GC_collect_a_little());
	EXPECT_EQ(before, GC_get_gc_no());
}

static int give_up(void)
{
	return 1;
}

static int go_on(void)
{
	return 0;
}

TEST(stop_function_can_abandon_a_collection)
{
	for (int i = 0; i < MANY; i++)
		blob();
	scrub();
	EXPECT_EQ(0, GC_try_to_collect(give_up));
	GC_set_stop_func(give_up);
	GC_gcollect();
	EXPECT_EQ(MANY, alive());
	EXPECT_EQ(1, GC_try_to_collect(go_on));
	EXPECT_LE(alive(), FEW);
}

static GC_word count_at_restart;

static void note_start(void)
{
	text[calls++] = 's';
}

static void note_event(GC_EventType event)
{
	text[calls++] = '0' + event;
	if (event == GC_EVENT_PRE_START_WORLD)
		count_at_restart = GC_get_gc_no();
}

TEST(events_come_in_order)
{
	GC_INIT();
	GC_set_start_callback(note_start);
	GC_set_on_collection_event(note_event);
	GC_gcollect();
	EXPECT_STREQ("0s671289345", text);
	EXPECT_EQ(GC_get_gc_no(), count_at_restart);
}

static void note_size(GC_word size)
{
	calls = size / MIB;
}

TEST(growth_is_announced)
{
	GC_set_on_heap_resize(note_size);
	kept[0] = GC_malloc_atomic(20 * MIB);
	EXPECT_GE(calls, 20);
}

TEST(figures_follow_allocation)
{
	struct GC_prof_stats_s stats[2];
	GC_word size, unused, since, total;

	collect();
	EXPECT_EQ(0, GC_get_bytes_since_gc());
	GC_disable();
	for (int i = 0; i < MANY; i++)
		kept[i] = GC_malloc(40 * KIB - 1);
	GC_get_heap_usage_safe(&size, &unused, NULL, &since, &total);
	EXPECT_GE(size - unused, MANY * 40 * KIB);
	EXPECT_EQ(MANY * 40 * KIB, since);
	EXPECT_GE(total, since);
	EXPECT_GE(GC_get_memory_use(), since);
	GC_free(kept[0]);
	EXPECT_EQ(40 * KIB, GC_get_expl_freed_bytes_since_gc());
	GC_enable();
	collect();
	EXPECT_GE(GC_get_total_bytes(), total);
	EXPECT_EQ(sizeof(stats[0]), GC_get_prof_stats(stats, sizeof(stats)));
	EXPECT_EQ(GC_get_gc_no(), stats[0].gc_no);
	EXPECT_EQ(GC_get_heap_size() + GC_get_unmapped_bytes(), stats[0].heapsize_full);
	EXPECT_EQ((GC_word)-1, stats[1].gc_no);
}

static void count_blob(void *object, size_t size, void *data)
{
	calls += size >= BLOB_SIZE && blob_intact(object) && GC_is_marked(object);
}

TEST(reachable_objects_can_be_listed)
{
	for (int i = 0; i < 2 * MANY; i++)
		kept[i % MANY] = blob();
	collect();
	GC_alloc_lock();
	GC_enumerate_reachable_objects_inner(count_blob, NULL);
	GC_alloc_unlock();
	EXPECT_GE(calls, MANY);
	EXPECT_LE(calls, MANY + FEW);
}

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
	while (GC_collect_a_little())
		;
	memset((void *)kept, 0, sizeof(kept));
	scrub();
	GC_start_incremental_collection();
	while (GC_collect_a_little())
		;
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
