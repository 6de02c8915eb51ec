// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What GC_free() gives back is used again without a collection, and by one object at a time. */
#define GC_NO_THREAD_REDIRECTS
#include "lib/client.h"

#include <pthread.h>
#include <string.h>
#include <kselftest_harness.h>

#define WINDOW 32

static void *volatile window[WINDOW];

static const size_t sizes[] = { 24, 1000, 5000, 30000, 40000, MIB };

static bool is_filled(const char *object, size_t size, char with)
{
	return *object == with && !memcmp(object, object + 1, size - 1);
}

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

static void *free_and_allocate(void *unused)
{
	for (int round = 0; round < 100; round++) {
		void *freed = GC_malloc(24);

		GC_free(freed);
		window[0] = GC_malloc(24);
		if (window[0] == freed)
			return freed;
	}
	return NULL;
}

/* Pauses do not always wait for such a thread, and would free what it was being handed. */
TEST(unregistered_thread_reuses_nothing)
{
	pthread_t thread;
	void *reused;

	GC_INIT();
	GC_disable();
	ASSERT_EQ(0, pthread_create(&thread, NULL, free_and_allocate, NULL));
	ASSERT_EQ(0, pthread_join(thread, &reused));
	EXPECT_EQ(NULL, reused);
}

TEST_HARNESS_MAIN
