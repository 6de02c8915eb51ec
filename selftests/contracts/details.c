// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Fine points of Boehm's interface: the order of clearing, byte counts and clients' free lists. */
#include "lib/contract.h"

#include <gc/gc_inline.h>

/* Boehm's library exports these for its own test, and no public header declares them. */
void GC_incr_bytes_allocd(size_t bytes);
#pragma weak GC_incr_bytes_allocd
void GC_incr_bytes_freed(size_t bytes);
#pragma weak GC_incr_bytes_freed

static void *volatile kept[MANY];
static void *volatile last;

TEST(version_is_that_of_the_interface)
{
	if (running_on_kgc())
		EXPECT_EQ(8 << 16 | 2 << 8 | 12, GC_get_version());
	EXPECT_EQ(GC_VERSION_MAJOR << 8 | GC_VERSION_MINOR, GC_get_version() >> 8);
}

/* Each pair is a finalizable object that points at another, and a link among their words. */
static void (*link_pair)(void **first, void **second);
static void (*collect_once)(void);
static int expected_per_pair;
static bool old;

static void link_forwards(void **first, void **second)
{
	CHECK(!GC_general_register_disappearing_link(first, second));
}

static void link_backwards(void **first, void **second)
{
	*second = first;
	CHECK(!GC_general_register_disappearing_link(second, first));
}

static void link_forwards_long(void **first, void **second)
{
	CHECK(!GC_register_long_link(first, second));
}

/* The target is no object of the pair, so only the order of the steps removes the edge. */
static void link_to_a_third(void **first, void **second)
{
	CHECK(!GC_general_register_disappearing_link(first, GC_malloc_atomic(16)));
}

static NOINLINE void drop_pairs(void)
{
	GC_disable();
	for (int i = 0; i < MANY; i++) {
		void **first = GC_malloc(16), **second = GC_malloc(16);

		kept[i] = first;
		*first = second;
		link_pair(first, second);
		GC_register_finalizer(first, count_finalized, NULL, NULL, NULL);
		GC_register_finalizer(second, count_finalized, NULL, NULL, NULL);
	}
	GC_enable();
	if (old)
		ledger_churn(4);
	for (int i = 0; i < MANY; i++)
		kept[i] = NULL;
}

static void finalize_pairs(void)
{
	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	drop_pairs();
	scrub();
	collect_once();
	GC_invoke_finalizers();
	CHECK_OP(nr_finalized, >=, expected_per_pair * (MANY - FEW));
	CHECK_OP(nr_finalized, <=, expected_per_pair * MANY);
}

static void pause_once(void)
{
	ledger_churn(1);
}

static void cycle_once(void)
{
	GC_enable_incremental();
	GC_start_incremental_collection();
	finish_cycle();
}

static bool finalizes(int per_pair, void (*link)(void **first, void **second))
{
	expected_per_pair = per_pair;
	link_pair = link;
	return !scenario_run(finalize_pairs);
}

STATELESS_FIXTURE(collection);

FIXTURE_VARIANT(collection)
{
	void (*collect_once)(void);
	bool old;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(collection, young) { pause_once, false };
FIXTURE_VARIANT_ADD(collection, full) { GC_gcollect, true };
FIXTURE_VARIANT_ADD(collection, concurrent) { cycle_once, true };
/* clang-format on */

FIXTURE_SETUP(collection)
{
	collect_once = variant->collect_once;
	old = variant->old;
}

TEST_F(collection, cleared_link_does_not_order_finalizers)
{
	EXPECT_TRUE(finalizes(2, link_forwards));
	if (!old)
		EXPECT_TRUE(finalizes(2, link_to_a_third));
}

TEST_F(collection, cleared_link_breaks_a_cycle_of_finalizers)
{
	EXPECT_TRUE(finalizes(1, link_backwards));
}

TEST_F(collection, long_link_still_orders_finalizers)
{
	EXPECT_TRUE(finalizes(1, link_forwards_long));
}

static size_t allocated;
static void (*workload)(void);

static void *tally(void *object)
{
	CHECK(object);
	allocated += GC_size(object);
	return object;
}

static void allocate_a_little(void)
{
	for (int i = 0; i < 400; i++)
		tally(i & 1 ? GC_malloc(i % 20 * 24) : GC_malloc_atomic(i % 20 * 24));
}

static void collect_often(void)
{
	for (int round = 0; round < 20; round++) {
		allocate_a_little();
		GC_gcollect();
	}
}

static void *allocate_and_exit(void *unused)
{
	allocate_a_little();
	return NULL;
}

static void use_brief_threads(void)
{
	for (int round = 0; round < 20; round++)
		run_thread(allocate_and_exit, NULL);
}

static void reuse_holes(void)
{
	for (int i = 0; i < 40000; i++) {
		void **cell = tally(GC_malloc(40));

		if (i % 3 == 0) {
			*cell = last;
			last = cell;
		}
		if (i % 4000 == 0)
			GC_gcollect();
	}
}

static void take_lists_and_large_objects(void)
{
	for (int round = 0; round < 100; round++) {
		for (void *cell = GC_malloc_many(round % 10 * 32 + 8); cell; cell = GC_NEXT(cell))
			tally(cell);
		tally(GC_malloc_atomic(round % 4 * 8 * KIB + 8 * KIB - 16));
		if (round % 10 == 0)
			GC_gcollect();
	}
}

static void compare_totals(void)
{
	size_t counted;

	GC_INIT();
	counted = GC_get_total_bytes();
	workload();
	counted = GC_get_total_bytes() - counted;
	CHECK_OP(counted, >=, allocated / 100 * 95);
	CHECK_OP(counted, <=, allocated / 100 * 105);
}

/* clang-format off */
VARYING(total, workload);
FIXTURE_VARIANT_ADD(total, with_frequent_collections) { collect_often };
FIXTURE_VARIANT_ADD(total, with_brief_threads) { use_brief_threads };
FIXTURE_VARIANT_ADD(total, in_reused_blocks) { reuse_holes };
FIXTURE_VARIANT_ADD(total, of_lists_and_large_objects) { take_lists_and_large_objects };
/* clang-format on */

TEST_F(total, is_right_to_within_a_few_percent)
{
	if (workload == use_brief_threads && !running_on_kgc())
		SKIP(return, "Boehm's collector counts what a thread's free lists held");
	EXPECT_EQ(0, scenario_run(compare_totals));
}

SCENARIO(program_can_add_to_the_byte_counts)
{
	size_t total, since, freed;

	CHECK(GC_incr_bytes_allocd && GC_incr_bytes_freed);
	GC_INIT();
	GC_gcollect();
	total = GC_get_total_bytes();
	since = GC_get_bytes_since_gc();
	freed = GC_get_expl_freed_bytes_since_gc();
	GC_incr_bytes_allocd(5000);
	GC_incr_bytes_freed(3000);
	CHECK_OP(GC_get_total_bytes(), ==, total + 5000);
	CHECK_OP(GC_get_bytes_since_gc(), ==, since + 5000);
	CHECK_OP(GC_get_expl_freed_bytes_since_gc(), ==, freed + 3000);
	GC_gcollect();
	CHECK_OP(GC_get_total_bytes(), ==, total + 5000);
	CHECK_OP(GC_get_bytes_since_gc(), ==, 0);
	CHECK_OP(GC_get_expl_freed_bytes_since_gc(), ==, 0);
}

static void *free_list;
static unsigned long refills;
static bool done;

/* A runtime's way to keep its free lists from being marked: it forgets them in each collection. */
static struct GC_ms_entry *forget_free_list(GC_word *object, struct GC_ms_entry *top,
					    struct GC_ms_entry *limit, GC_word env)
{
	__atomic_store_n(&free_list, NULL, __ATOMIC_RELAXED);
	return top;
}

static void *refill_until_done(void *unused)
{
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		GC_generic_malloc_many(16, GC_I_NORMAL, &free_list);
		__atomic_fetch_add(&refills, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

SCENARIO(mark_procedure_may_clear_a_list_that_was_just_filled)
{
	GC_word descriptor;
	pthread_t thread;

	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	descriptor = GC_MAKE_PROC(GC_new_proc(forget_free_list), 0);
	last = GC_generic_malloc(32, GC_new_kind(GC_new_free_list(), descriptor, 0, 1));
	CHECK(!pthread_create(&thread, NULL, refill_until_done, NULL));
	/* Each of these is likely to find the other thread in the middle of a call. */
	for (int i = 0; i < 20; i++) {
		while (!__atomic_exchange_n(&refills, 0, __ATOMIC_RELAXED))
			usleep(100);
		GC_gcollect();
	}
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	CHECK(!pthread_join(thread, NULL));
	CHECK_OP(transcript_count("Out of"), ==, 0);
}

TEST_HARNESS_MAIN
