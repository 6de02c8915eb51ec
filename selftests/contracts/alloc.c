// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Allocation, explicit release and questions about objects. */
#include "lib/contract.h"

#include <gc/gc_inline.h>

static void *volatile kept[MANY];

TEST(first_allocation_initializes)
{
	EXPECT_FALSE(GC_is_init_called());
	kept[0] = blob();
	EXPECT_TRUE(GC_is_init_called());
	EXPECT_EQ(1, survivors());
}

TEST(reused_memory_is_cleared_aligned_and_large_enough)
{
	churn(2);
	for (size_t size = 0; size < 3 * MIB; size += 1 + size / 16) {
		char *object = GC_malloc(size);

		ASSERT_TRUE(is_filled(object, size, 0));
		ASSERT_EQ(0, (uintptr_t)object & 15);
		ASSERT_GT(GC_size(object), size);
		ASSERT_EQ(object, GC_base(object + size));
		if (size <= 2048)
			ASSERT_EQ(GC_size(object), GC_get_size_map_at(size));
		memset(object, 0xff, size);
	}
}

TEST(pointer_past_the_end_keeps_its_object)
{
	for (int i = 0; i < MANY; i++)
		kept[i] = (char *)watch(GC_malloc(i * 256)) + i * 256;
	EXPECT_EQ(MANY, survivors());
}

TEST(foreign_addresses_have_no_base)
{
	int local;

	GC_INIT();
	EXPECT_EQ(NULL, GC_base(NULL));
	EXPECT_EQ(NULL, GC_base(&local));
	EXPECT_FALSE(GC_is_heap_ptr(&local));
	EXPECT_TRUE(GC_is_heap_ptr(GC_malloc(1)));
}

TEST(atomic_objects_keep_nothing)
{
	void **holder = GC_malloc_atomic(MANY * sizeof(void *));
	void **pinned = GC_malloc_atomic_uncollectable(MANY * sizeof(void *));

	kept[0] = holder;
	for (int i = 0; i < MANY; i++)
		holder[i] = pinned[i] = blob();
	EXPECT_LE(survivors(), FEW);
}

TEST(uncollectable_objects_are_roots_until_freed)
{
	void ***holders = calloc(MANY, sizeof(*holders));

	for (int i = 0; i < MANY; i++)
		holders[i] = GC_malloc_uncollectable(8 + i * 200);
	/* Boehm's collector misses large objects, and those that start a block. */
	if (running_on_kgc())
		EXPECT_GE(GC_get_non_gc_bytes(), MANY * MANY * 99);
	churn(3);
	for (int i = 0; i < MANY; i++)
		holders[i][i * 25] = blob();
	EXPECT_EQ(MANY, survivors());
	for (int i = 0; i < MANY; i++)
		GC_free(holders[i]);
	if (running_on_kgc())
		EXPECT_EQ(0, GC_get_non_gc_bytes());
	EXPECT_LE(survivors(), FEW);
}

TEST(generic_allocators_give_the_kind_that_is_asked_for)
{
	void *(*const allocators[])(size_t, int) = {
		GC_generic_malloc,
		GC_generic_malloc_ignore_off_page,
		GC_generic_or_special_malloc,
		GC_malloc_kind,
		GC_malloc_kind_global,
	};
	int uncollectable = GC_get_kind_and_size(GC_malloc_uncollectable(8), NULL);
	size_t size;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(allocators); i++) {
		EXPECT_EQ(i % 2, GC_get_kind_and_size(allocators[i / 2](100 << i, i % 2), &size));
		EXPECT_GT(size, 100 << i);
	}
	for (int i = 0; i < MANY; i++) {
		watch(GC_generic_malloc_uncollectable(32, uncollectable));
		watch(GC_generic_or_special_malloc(32, uncollectable));
		watch(GC_generic_malloc_uncollectable(32, GC_I_NORMAL));
	}
	EXPECT_GE(survivors(), 2 * MANY);
	EXPECT_LE(alive(), 2 * MANY + FEW);
}

TEST(object_that_ignores_far_pointers_is_kept_by_near_ones)
{
	for (int i = 0; i < FEW; i++) {
		kept[i] = (char *)watch(GC_malloc_ignore_off_page(100 * KIB)) + 255;
		kept[FEW + i] = (char *)watch(GC_malloc_atomic_ignore_off_page(100 * KIB)) + 255;
	}
	EXPECT_EQ(2 * FEW, survivors());
}

TEST(realloc_keeps_contents_and_kind_and_clears_the_rest)
{
	char *object = GC_realloc(NULL, 1), *atomic = GC_malloc_atomic(1);
	size_t old = 0;

	for (size_t size = 1; size < MIB; old = size, size += 1 + size / 3) {
		object = GC_realloc(object, size);
		atomic = GC_realloc(atomic, size);
		ASSERT_TRUE(is_filled(object, old, 7));
		ASSERT_TRUE(is_filled(object + old, size - old, 0));
		ASSERT_EQ(GC_I_NORMAL, GC_get_kind_and_size(object, NULL));
		ASSERT_EQ(GC_I_PTRFREE, GC_get_kind_and_size(atomic, NULL));
		memset(object, 7, size);
	}
	object = GC_realloc(GC_realloc(object, old - 100), old);
	EXPECT_TRUE(is_filled(object, old - 100, 7));
	EXPECT_TRUE(is_filled(object + old - 100, 100, 0));
	EXPECT_EQ(NULL, GC_realloc(object, 0));
}

TEST(failed_realloc_leaves_the_object)
{
	volatile size_t huge = SIZE_MAX;

	GC_set_warn_proc(GC_ignore_warn_proc);
	kept[0] = blob();
	EXPECT_EQ(NULL, GC_realloc(kept[0], huge));
	EXPECT_EQ(NULL, GC_malloc(huge));
	EXPECT_EQ(NULL, GC_malloc_atomic(huge - 15));
	EXPECT_EQ(NULL, GC_memalign(4096, huge - 100));
	EXPECT_EQ(1, survivors());
	EXPECT_TRUE(blob_intact(kept[0]));
}

TEST(freed_slots_are_handed_out_once)
{
	size_t sizes[MANY] = {};
	unsigned int seed = 1;

	GC_free(NULL);
	for (int round = 0; round < 100000; round++) {
		int i = rand_r(&seed) % MANY;

		ASSERT_TRUE(is_filled(kept[i], sizes[i], i));
		GC_free(kept[i]);
		sizes[i] = 1 + rand_r(&seed) % (round % 200 ? 300 : 100000);
		kept[i] = round & 1 ? GC_malloc(sizes[i]) : GC_malloc_uncollectable(sizes[i]);
		ASSERT_TRUE(is_filled(kept[i], sizes[i], 0));
		memset(kept[i], i, sizes[i]);
		if (round % 20000 == 0)
			churn(2);
	}
}

TEST(memalign_aligns_and_survives_without_interior_pointers)
{
	void *object;
	int count = 0;

	GC_set_all_interior_pointers(0);
	for (size_t align = 8; align <= 4096; align *= 2) {
		for (size_t size = 1; size < 100000; size *= 3) {
			kept[count] = watch(GC_memalign(align, size));
			ASSERT_EQ(0, (uintptr_t)kept[count++] & (align - 1));
		}
	}
	EXPECT_EQ(count, survivors());
	EXPECT_EQ(EINVAL, GC_posix_memalign(&object, 24, 8));
	EXPECT_EQ(EINVAL, GC_posix_memalign(&object, 4, 8));
	ASSERT_EQ(0, GC_posix_memalign(&object, 64, 8));
	EXPECT_EQ(0, (uintptr_t)object & 63);
}

TEST(strings_are_copied)
{
	EXPECT_STREQ("abc", GC_strdup("abc"));
	EXPECT_STREQ("ab", GC_strndup("abc", 2));
	EXPECT_STREQ("abc", GC_debug_strndup("abc", 9, GC_EXTRAS));
	EXPECT_EQ(NULL, GC_strdup(NULL));
}

TEST(malloc_many_cells_are_cleared_objects)
{
	int count = 0;

	churn(2);
	kept[0] = GC_malloc_many(24);
	for (char *cell = kept[0]; cell; cell = GC_NEXT(cell), count++)
		watch(cell);
	ASSERT_GT(count, 1);
	EXPECT_EQ(count, survivors());
	for (char *cell = kept[0]; cell; cell = GC_NEXT(cell))
		ASSERT_TRUE(is_filled(cell + 8, 16, 0));
}

TEST(inline_free_lists_build_a_list)
{
	static void *lists[GC_TINY_FREELISTS];
	void **head = NULL, **cell;
	long length = 300000;

	GC_set_all_interior_pointers(0);
	GC_INIT();
	for (long i = 0; i < length; i++) {
		GC_CONS(cell, (void *)i, head, lists);
		head = cell;
	}
	churn(2);
	for (; head; head = head[1])
		ASSERT_EQ((void *)--length, head[0]);
	EXPECT_EQ(0, length);
}

/* The collector does not follow such a list, so its owner marks every cell. */
static void **atomic_list;

static void mark_atomic_list(void)
{
	for (void *cell = *atomic_list; cell; cell = GC_NEXT(cell))
		GC_set_mark_bit(cell);
}

TEST(pointer_free_list_lives_by_its_mark_bits)
{
	GC_push_other_roots_proc previous;
	int count = 0;

	GC_INIT();
	atomic_list = calloc(1, sizeof(*atomic_list));
	GC_generic_malloc_many(32, GC_I_PTRFREE, atomic_list);
	for (void *cell = *atomic_list; cell; cell = GC_NEXT(cell), count++)
		ASSERT_EQ(32, GC_size(watch(cell)));
	previous = GC_get_push_other_roots();
	GC_set_push_other_roots(mark_atomic_list);
	EXPECT_EQ(count, survivors());
	GC_set_push_other_roots(previous);
	EXPECT_LE(survivors(), FEW);
}

TEST(freed_uncollectable_objects_are_reused_with_no_collection)
{
	GC_disable();
	for (int i = 0; i < 200000; i++)
		GC_free(GC_malloc_uncollectable(200));
	EXPECT_LT(GC_get_heap_size(), 4 * MIB);
}

TEST(stale_pointers_do_not_keep_an_old_object_that_was_freed)
{
	size_t before;

	for (int i = 0; i < MANY; i++)
		kept[i] = GC_malloc_atomic(30 * KIB);
	churn(3);
	before = GC_get_memory_use();
	for (int i = 0; i < MANY; i++)
		GC_free(kept[i]);
	collect();
	EXPECT_LT(GC_get_memory_use(), before - MANY * 20 * KIB);
}

TEST_HARNESS_MAIN
