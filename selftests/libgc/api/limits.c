// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heap limits, and hooks for running out of memory. */
#include "libgc/lib/client.h"

#include <gc/gc_inline.h>
#include <setjmp.h>
#include <kselftest_harness.h>

#define LIMIT (8 * MIB)
#define CELL 1000

static void **volatile chain;
static int calls, warnings;

/* Allocates live cells until there is no more room or they add up to @most bytes. */
static size_t fill(size_t most)
{
	size_t total;

	for (total = 0; total < most; total += CELL) {
		void **cell = GC_malloc(CELL);

		if (!cell)
			break;
		*cell = chain;
		chain = cell;
	}
	return total;
}

/* Cuts every link, so that a stale word keeps one cell and not the rest. */
static size_t unchain(void)
{
	size_t total;

	for (total = 0; chain; total += CELL) {
		void **cell = chain;

		chain = *cell;
		*cell = NULL;
	}
	return total;
}

static void warn(char *format, GC_word arg)
{
	warnings++;
}

static void limit(GC_oom_func hook)
{
	GC_INIT();
	GC_set_max_heap_size(LIMIT);
	GC_set_warn_proc(warn);
	if (hook)
		GC_set_oom_fn(hook);
}

TEST(full_heap_returns_null_and_recovers)
{
	size_t total;
	void *list = &list;

	limit(NULL);
	total = fill(4 * LIMIT);
	EXPECT_GT(total, LIMIT * 3 / 4);
	EXPECT_LE(GC_get_heap_size(), LIMIT);
	EXPECT_GT(warnings, 0);
	GC_generic_malloc_many(1008, GC_I_NORMAL, &list);
	EXPECT_EQ(NULL, list);
	EXPECT_EQ(total, unchain());
	EXPECT_GT(fill(4 * LIMIT), LIMIT * 3 / 4);
}

TEST(limit_can_come_from_the_environment)
{
	setenv("GC_MAXIMUM_HEAP_SIZE", "8M", 1);
	GC_set_warn_proc(warn);
	EXPECT_LE(fill(4 * LIMIT), LIMIT);
	EXPECT_GT(unchain(), LIMIT * 3 / 4);
}

TEST(limit_forces_a_collection_that_the_program_had_put_off)
{
	limit(NULL);
	GC_set_disable_automatic_collection(1);
	GC_expand_hp(LIMIT / 2);
	for (int i = 0; i < 400; i++)
		ASSERT_NE(NULL, GC_malloc_atomic(i * KIB));
}

static void *free_and_retry(size_t size)
{
	calls += size == CELL;
	unchain();
	GC_gcollect();
	return GC_malloc(size);
}

TEST(hook_may_collect_and_allocate)
{
	limit(free_and_retry);
	EXPECT_GE(fill(3 * LIMIT), 3 * LIMIT);
	EXPECT_GE(calls, 2);
}

static jmp_buf escape;

static void *raise_limit_and_leave(size_t size)
{
	GC_gcollect();
	GC_set_max_heap_size(++calls * LIMIT + LIMIT);
	longjmp(escape, 1);
}

static void *collect_elsewhere(void *unused)
{
	collect();
	return NULL;
}

TEST(hook_need_not_return)
{
	limit(raise_limit_and_leave);
	setjmp(escape);
	if (calls < 2)
		fill(8 * LIMIT);
	run_thread(collect_elsewhere, NULL);
	EXPECT_GT(unchain(), LIMIT * 3 / 2);
}

static void release(void *object, void *data)
{
	calls++;
}

static NOINLINE void drop_finalizable(size_t size)
{
	GC_register_finalizer(GC_malloc_atomic(size), release, NULL, NULL, NULL);
}

TEST(full_heap_runs_finalizers_and_tries_again)
{
	limit(NULL);
	drop_finalizable(LIMIT * 5 / 8);
	scrub();
	EXPECT_NE(NULL, GC_malloc_atomic(LIMIT * 5 / 8));
	EXPECT_EQ(1, calls);
}

TEST_HARNESS_MAIN
