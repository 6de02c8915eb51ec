// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What GC_free() gives back is used again without a collection, and by one object at a time. */
#include "libgc/lib/client.h"

#include <kselftest_harness.h>

#define WINDOW 32

static void *volatile window[WINDOW];

static const size_t sizes[] = { 24, 1000, 5000, 30000, 40000, MIB };

TEST(steady_frees_of_any_size_need_no_collection)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i], rounds = 64 * MIB / size / (size < 100 ? 4 : 1), total;
		GC_word before;

		GC_free(GC_malloc(size));
		before = GC_get_gc_no();
		total = GC_get_total_bytes();
		for (size_t round = 0; round < rounds; round++) {
			char *object = GC_malloc(size);

			ASSERT_TRUE(is_filled(object, size, 0));
			memset(object, 1, size);
			GC_free(object);
		}
		EXPECT_LE(GC_get_gc_no(), before + 1);
		EXPECT_GE(GC_get_total_bytes() - total, rounds * size);
	}
}

/* No freed one fits the next, so their pages have to be joined. */
TEST(large_objects_that_are_freed_as_they_grow_need_few_collections)
{
	GC_word before = GC_get_gc_no();

	for (size_t size = 64 * KIB; size < 2 * MIB; size += 16 * KIB) {
		char *object = GC_malloc(size);

		ASSERT_TRUE(is_filled(object, size, 0));
		memset(object, 1, size);
		GC_free(window[0]);
		window[0] = object;
	}
	EXPECT_LE(GC_get_gc_no(), before + 3);
	EXPECT_LT(GC_get_heap_size(), 12 * MIB);
}

TEST(large_vector_mostly_grows_in_place_and_keeps_what_its_new_pages_hold)
{
	const size_t per_page = 4 * KIB / sizeof(void *), pages = MANY;
	void **vector = NULL;
	int moves = 0;

	/* The pages that it grows over have been used. */
	memset(GC_malloc_atomic(MIB), 1, MIB);
	collect();
	for (size_t page = 0; page < pages; page++) {
		void **before = vector;

		window[0] = vector = GC_realloc(vector, (page + 1) * 4 * KIB);
		moves += vector != before;
		ASSERT_TRUE(is_filled((char *)&vector[page * per_page], 4 * KIB, 0));
		vector[page * per_page + 1] = blob();
		if (page % 64 == 32)
			churn(3);
	}
	EXPECT_LT(moves, pages / 4);
	EXPECT_EQ(pages, survivors());
	for (size_t page = 0; page < pages; page++)
		ASSERT_TRUE(blob_intact(vector[page * per_page + 1]));
}

/* Slots between survivors are zeroed one by one, with stores that depend on the size. */
TEST(holes_between_survivors_are_zeroed_and_the_survivors_are_not)
{
	const size_t count = 2048;

	for (size_t size = 15; size < 96; size += 16) {
		char **kept = window[0] = GC_malloc(count * sizeof(*kept));

		for (size_t i = 0; i < 4 * count; i++)
			kept[i / 4] = memset(GC_malloc(size), 1, size);
		collect();
		for (size_t i = 0; i < 4 * count; i++)
			ASSERT_TRUE(is_filled(GC_malloc(size), size, 0));
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(is_filled(kept[i], size, 1));
	}
}

/* Whatever is waiting to be reused when a pause comes is dead, and gets other uses. */
TEST(objects_stay_distinct_across_collections)
{
	size_t held[WINDOW] = {};
	unsigned int seed = 1;

	for (int round = 0; round < 4000; round++) {
		int at = rand_r(&seed) % WINDOW;

		if (window[at]) {
			ASSERT_TRUE(is_filled(window[at], held[at], at + 1));
			GC_free(window[at]);
			window[at] = NULL;
		} else {
			held[at] = sizes[rand_r(&seed) % (ARRAY_SIZE(sizes) - 1)];
			window[at] = at % 2 ? GC_malloc(held[at]) : GC_malloc_atomic(held[at]);
			memset(window[at], at + 1, held[at]);
		}
		if (round % 100 == 0)
			collect();
	}
}

TEST(pointer_free_object_is_not_reused_for_pointers)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (int round = 0; round < 1000; round++) {
			void *object;

			GC_free(GC_malloc_atomic(sizes[i]));
			object = GC_malloc(sizes[i]);
			ASSERT_EQ(1, GC_get_kind_and_size(object, NULL));
			GC_free(object);
		}
	}
}

TEST(stale_pointer_does_not_keep_a_large_freed_object)
{
	window[0] = GC_malloc_atomic(32 * MIB);
	GC_free(window[0]);
	collect();
	EXPECT_LT(GC_get_memory_use(), 8 * MIB);
}

static void *old_object(size_t size)
{
	window[0] = GC_malloc_atomic(size);
	churn(3);
	return window[0];
}

TEST(old_object_is_reused_at_once)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		GC_free(old_object(sizes[i]));
		EXPECT_EQ(window[0], GC_malloc_atomic(sizes[i]));
	}
}

TEST(old_object_that_is_not_reused_is_freed_by_the_next_pause)
{
	/* The stale pointer would keep it otherwise. */
	GC_free(old_object(1000));
	collect();
	EXPECT_EQ(NULL, GC_base(window[0]));
}

TEST(old_object_that_is_freed_twice_does_not_stall_the_pause)
{
	window[1] = old_object(1000);
	GC_free(old_object(1000));
	GC_free(window[1]);
	GC_free(window[0]);
	collect();
	EXPECT_EQ(NULL, GC_base(window[0]));
	EXPECT_EQ(NULL, GC_base(window[1]));
}

TEST(object_that_is_freed_twice_running_is_handed_out_once)
{
	GC_disable();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (int kind = 0; kind < 2; kind++) {
			void *(*allocate)(size_t) = kind ? GC_malloc_uncollectable : GC_malloc;
			int times = 0;

			window[0] = allocate(sizes[i]);
			GC_free(window[0]);
			GC_free(window[0]);
			/* The rest of the current block may come first. */
			for (size_t n = 0; n < 64 * 1024 / sizes[i] + 3; n++)
				times += allocate(sizes[i]) == window[0];
			EXPECT_EQ(1, times);
		}
	}
}

static GC_hidden_pointer doomed;

static struct GC_ms_entry *free_doomed(GC_word *object, struct GC_ms_entry *top,
				       struct GC_ms_entry *limit, GC_word env)
{
	if (doomed)
		GC_free(GC_REVEAL_POINTER(doomed));
	doomed = 0;
	return top;
}

static NOINLINE void doom(void)
{
	doomed = GC_HIDE_POINTER(GC_malloc_atomic(3000));
}

TEST(object_that_is_freed_in_the_pause_that_it_dies_in_is_handed_out_once)
{
	GC_INIT();
	window[0] = GC_generic_malloc(16,
				      GC_new_kind(GC_new_free_list(),
						  GC_MAKE_PROC(GC_new_proc(free_doomed), 0), 0, 1));
	doom();
	collect();
	ASSERT_EQ(0, doomed);
	for (int at = 1; at < WINDOW; at++) {
		window[at] = GC_malloc_atomic(3000);
		ASSERT_EQ(window[at], GC_base(window[at]));
		memset(window[at], at, 3000);
	}
	for (int at = 1; at < WINDOW; at++)
		EXPECT_TRUE(is_filled(window[at], 3000, at));
}

TEST_HARNESS_MAIN
