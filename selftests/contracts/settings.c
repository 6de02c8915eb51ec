// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Settings that are made once the heap is in use. */
#include "lib/contract.h"

#define OWN_PAGES (40 * KIB)

static char **volatile holder, **volatile keeper;
static struct tree *volatile ballast;
static char *volatile kept[MANY];
static void (*set)(void);

/* Quicker than churn() at filling a large nursery. */
static void pause_times(unsigned int pauses)
{
	GC_word goal = GC_get_gc_no() + pauses;

	scrub();
	while (GC_get_gc_no() < goal)
		kept[0] = GC_malloc_atomic(30 * KIB);
}

/* The holder is old and clean. Its words do not count yet, and are scanned before the keeper's. */
static NOINLINE void point_into_blobs(int pauses)
{
	/* In a smaller one these would be enough to make kgc tenure early. */
	setenv("KGC_NURSERY", "16M", 1);
	GC_set_all_interior_pointers(0);
	holder = GC_malloc(OWN_PAGES);
	keeper = GC_malloc(OWN_PAGES);
	if (keeper < holder)
		keeper = __atomic_exchange_n(&holder, keeper, __ATOMIC_RELAXED);
	pause_times(3);
	for (int i = 0; i < MANY; i++) {
		keeper[i] = blob();
		holder[i] = keeper[i] + 24;
	}
	pause_times(pauses);
}

static void turn_on_interior_pointers(void)
{
	GC_set_all_interior_pointers(1);
}

static void register_displacement(void)
{
	GC_register_displacement(24);
}

/* clang-format off */
VARYING(late, set);
FIXTURE_VARIANT_ADD(late, interior_pointers) { turn_on_interior_pointers };
FIXTURE_VARIANT_ADD(late, displacement) { register_displacement };
/* clang-format on */

TEST_F(late, setting_covers_words_that_were_scanned_before)
{
	point_into_blobs(1);
	set();
	memset(keeper, 0, OWN_PAGES);
	pause_times(2);
	EXPECT_EQ(MANY, alive());
}

TEST_F(late, setting_covers_what_a_cycle_has_scanned)
{
	if (!running_on_kgc())
		SKIP(return, "Boehm's incremental mode does not promise that");
	/* So that marking takes many pauses, the first few of which get past the holder. */
	setenv("KGC_PAUSE_GOAL", "100us", 1);
	point_into_blobs(3);
	ballast = tree(17);
	pause_times(2);
	collect();
	GC_enable_incremental();
	/* The blobs are old, so no pause frees them before the remark. */
	memset(keeper, 0, OWN_PAGES);
	scrub();
	GC_start_incremental_collection();
	for (int slices = 0; slices < 3; slices++)
		GC_collect_a_little();
	if (alive() < MANY)
		SKIP(return, "the cycle has ended already");
	set();
	finish_cycle();
	EXPECT_EQ(MANY, alive());
}

TEST(late_interior_pointers_reach_past_the_end_of_new_objects)
{
	GC_set_all_interior_pointers(0);
	GC_INIT();
	GC_set_all_interior_pointers(1);
	EXPECT_EQ(1, GC_get_all_interior_pointers());
	for (int i = 0; i < MANY; i++)
		kept[i] = (char *)watch(GC_malloc(4096)) + 4096;
	EXPECT_EQ(MANY, survivors());
	if (running_on_kgc())
		EXPECT_GT(GC_size(GC_malloc(32)), 32);
}

TEST(interior_pointers_can_be_turned_off)
{
	holder = GC_malloc(2 * MANY * sizeof(*holder));
	GC_set_all_interior_pointers(0);
	GC_register_displacement(0);
	for (int i = 0; i < MANY; i++) {
		holder[i] = blob();
		holder[MANY + i] = (char *)blob() + 24;
	}
	EXPECT_LE(survivors(), MANY + FEW);
	for (int i = 0; i < MANY; i++)
		ASSERT_TRUE(blob_intact(holder[i]));
}

TEST(any_alignment_can_be_had_without_interior_pointers)
{
	GC_set_all_interior_pointers(0);
	for (int i = 0; i < MANY; i++) {
		size_t align = 24 + 8 * i;

		kept[i] = watch(GC_memalign(align, 100));
		ASSERT_EQ(0, (uintptr_t)kept[i] % align);
	}
	EXPECT_EQ(MANY, survivors());
}

TEST_HARNESS_MAIN
