// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Static data, registered ranges, root callbacks and libraries loaded at run time. */
#include "lib/contract.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Any library will do that exports a pointer variable and can be unloaded. */
#define LIBRARY "libtinfo.so.6"
#define VARIABLE "BC"

static void *volatile kept[MANY];
static void **outside;

static void fill(void *volatile *slots)
{
	for (int i = 0; i < MANY; i++)
		slots[i] = blob();
}

static void map_outside(void)
{
	outside = anonymous(4096);
}

TEST(static_data_is_a_root)
{
	fill(kept);
	EXPECT_EQ(MANY, survivors());
}

TEST(range_is_a_root_until_removed)
{
	map_outside();
	GC_add_roots(outside, outside + 1);
	GC_add_roots(outside, outside + MANY);
	fill(outside);
	GC_remove_roots(outside + 1, outside + MANY);
	EXPECT_EQ(MANY, survivors());
	GC_remove_roots(outside, outside + MANY + 1);
	munmap(outside, 4096);
	EXPECT_LE(survivors(), FEW);
}

TEST(clear_roots_drops_ranges)
{
	map_outside();
	GC_add_roots(outside, outside + MANY);
	fill(outside);
	GC_clear_roots();
	EXPECT_LE(survivors(), FEW);
}

TEST(excluded_data_is_no_root)
{
	GC_INIT();
	GC_exclude_static_roots((void *)(kept + 50), (void *)(kept + 100));
	GC_exclude_static_roots((void *)(kept + 150), (void *)(kept + MANY));
	fill(kept);
	EXPECT_LE(survivors(), MANY / 2 + FEW);
	for (int i = 0; i < 50; i++)
		ASSERT_TRUE(blob_intact(kept[i]) && blob_intact(kept[100 + i]));
}

TEST(exclusion_applies_to_registered_ranges)
{
	map_outside();
	GC_add_roots(outside, outside + MANY);
	GC_exclude_static_roots(outside + 1, outside + MANY);
	fill(outside);
	EXPECT_LE(survivors(), FEW);
	EXPECT_TRUE(blob_intact(outside[0]));
}

TEST(no_dls_leaves_static_data_out)
{
	GC_no_dls = 1;
	GC_INIT();
	fill(kept);
	EXPECT_LE(survivors(), FEW);
}

static GC_push_other_roots_proc previous;

static void push_outside(void)
{
	void *copies[50];

	memcpy(copies, outside + 100, sizeof(copies));
	GC_push_all(outside, outside + 50);
	GC_push_conditional(outside + 50, outside + 100, 0);
	GC_push_all_eager(copies, copies + 50);
	explicit_bzero(copies, sizeof(copies));
	for (int i = 150; i < MANY; i++)
		if (outside[i])
			GC_set_mark_bit(outside[i]);
	previous();
}

TEST(root_callback_keeps_what_it_pushes)
{
	map_outside();
	GC_INIT();
	previous = GC_get_push_other_roots();
	GC_set_push_other_roots(push_outside);
	fill(outside);
	EXPECT_EQ(MANY, survivors());
	GC_set_push_other_roots(previous);
	EXPECT_LE(survivors(), FEW);
}

static NOINLINE void *load_and_fill(void *library)
{
	void **variable = dlsym(library, VARIABLE);

	*variable = GC_malloc(sizeof(kept));
	fill(*variable);
	return library;
}

/* Programs and their plug-ins often load libraries behind the collector's back. */
#undef dlopen

TEST(library_data_is_a_root_while_loaded)
{
	void *library;

	churn(1);
	library = dlopen(LIBRARY, RTLD_NOW);
	ASSERT_NE(NULL, library);
	load_and_fill(library);
	EXPECT_EQ(MANY, survivors());
	EXPECT_TRUE(GC_is_tmp_root(dlsym(library, VARIABLE)));
	dlclose(library);
	ASSERT_EQ(NULL, dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
	EXPECT_LE(survivors(), FEW);
}

static int all_but_the_library(const char *name, void *start, size_t size)
{
	return !strstr(name, LIBRARY);
}

TEST(filter_can_refuse_a_library)
{
	GC_register_has_static_roots_callback(all_but_the_library);
	kept[0] = blob();
	load_and_fill(GC_dlopen(LIBRARY, RTLD_NOW));
	EXPECT_LE(survivors(), FEW);
	EXPECT_TRUE(blob_intact(kept[0]));
}

static long loads;

static void *load_and_unload(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
		dlclose(dlopen(LIBRARY, RTLD_NOW));
		__atomic_add_fetch(&loads, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

TEST(collections_race_with_loading_and_unloading)
{
	const int collections = on_module() ? 100 : 1000;
	pthread_t thread;
	bool stop = false;

	if (!running_on_kgc())
		SKIP(return, "Boehm's collector promises this only for GC_dlopen(), and can crash");
	fill(kept);
	ASSERT_EQ(0, pthread_create(&thread, NULL, load_and_unload, &stop));
	for (int i = 0; i < collections || __atomic_load_n(&loads, __ATOMIC_RELAXED) < 10; i++)
		GC_gcollect();
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	EXPECT_EQ(MANY, alive());
}

TEST_HARNESS_MAIN
