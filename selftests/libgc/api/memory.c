// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How much memory a heap takes, and when it gives it back. */
#include "libgc/lib/client.h"

#include <kselftest_harness.h>

static void *volatile kept[4096];

static bool shrinks_to(size_t bytes, int seconds)
{
	for (int tenths = 0; tenths < 10 * seconds && (size_t)resident_bytes(0) > bytes; tenths++)
		usleep(100000);
	return (size_t)resident_bytes(0) <= bytes;
}

TEST(small_program_stays_small)
{
	size_t before = resident_bytes(0);

	for (int i = 0; i < 4096; i++)
		kept[i] = i & 1 ? GC_malloc(i % 300) : GC_malloc_atomic(i % 300);
	collect();
	EXPECT_LT(GC_get_heap_size(), 4 * MIB);
	EXPECT_LT((size_t)resident_bytes(0), before + 4 * MIB);
}

/* KiB of writable mappings where the kernel is free to answer one store with a huge page. */
static size_t open_to_huge_pages(void)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	size_t total = 0, kib = 0;
	bool eligible = false;
	char line[512];

	while (fgets(line, sizeof(line), smaps)) {
		if (!strncmp(line, "Size:", 5))
			kib = strtoul(line + 5, NULL, 10);
		else if (!strncmp(line, "THPeligible:", 12))
			eligible = strchr(line, '1');
		else if (!strncmp(line, "VmFlags:", 8) && eligible && strstr(line, " wr "))
			total += kib;
	}
	fclose(smaps);
	return total;
}

/* Whether a store does get one depends on the address, so the test above sees it only rarely. */
TEST(sparse_tables_get_no_huge_pages)
{
	size_t before = open_to_huge_pages();

	kept[0] = GC_malloc(16);
	EXPECT_LT(open_to_huge_pages(), before + 2 * MIB / KIB);
}

TEST(expanding_costs_nothing_and_puts_off_collection)
{
	size_t before = resident_bytes(0);
	GC_word collections;

	GC_INIT();
	collections = GC_get_gc_no();
	ASSERT_TRUE(GC_expand_hp(384 * MIB));
	EXPECT_GE(GC_get_heap_size(), 384 * MIB);
	kept[0] = GC_malloc(16);
	EXPECT_LT((size_t)resident_bytes(0), before + 4 * MIB);
	for (int i = 0; i < 64 * KIB; i++)
		kept[0] = GC_malloc_atomic(KIB);
	EXPECT_EQ(collections, GC_get_gc_no());
}

TEST(idle_program_gives_free_memory_back)
{
	size_t before = resident_bytes(0);

	for (int i = 0; i < 4096; i++)
		kept[i] = memset(GC_malloc_atomic(24 * KIB - 1), 1, 24 * KIB - 1);
	ASSERT_GT((size_t)resident_bytes(0), before + 90 * MIB);
	memset((void *)kept, 0, sizeof(kept));
	collect();
	EXPECT_TRUE(shrinks_to(before + 24 * MIB, 10));
}

TEST(collecting_with_unmap_gives_it_back_at_once)
{
	for (int i = 0; i < 64; i++)
		kept[i] = GC_malloc_atomic(MIB);
	memset((void *)kept, 0, sizeof(kept));
	scrub();
	GC_gcollect_and_unmap();
	EXPECT_LT(GC_get_heap_size(), 16 * MIB);
	EXPECT_GT(GC_get_unmapped_bytes(), 48 * MIB);
}

TEST(no_thread_starts_before_the_first_collection)
{
	kept[0] = GC_malloc(16);
	EXPECT_EQ(1, proc_status("Threads"));
}

TEST(variable_keeps_the_process_single_threaded)
{
	setenv("KGC_TRIM", "0", 1);
	setenv("KGC_WORKERS", "1", 1);
	setenv("KGC_CONCURRENT", "never", 1);
	survivors();
	EXPECT_EQ(1, proc_status("Threads"));
}

static void leave_by_pthread_exit(void)
{
	survivors();
	alarm(60);
	pthread_exit(NULL);
}

TEST(our_threads_do_not_keep_the_process_alive)
{
	char text[8];

	EXPECT_EQ(0, run_captured(leave_by_pthread_exit, text, sizeof(text)));
}

/* Returns the largest size of the heap while 16 blocks and 4,080 small objects turn over. */
static size_t turn_over(int rounds, unsigned int *seed)
{
	size_t peak = 0;

	while (rounds--) {
		size_t size = 2 * KIB << rand_r(seed) % 10;

		size += rand_r(seed) % size;
		kept[rand_r(seed) % 16] = rounds & 1 ? GC_malloc(size) : GC_malloc_atomic(size);
		for (int i = 0; i < 4; i++)
			kept[16 + rand_r(seed) % 4080] = GC_malloc(rand_r(seed) % 500);
		if (GC_get_heap_size() > peak)
			peak = GC_get_heap_size();
	}
	return peak;
}

TEST(churning_large_blocks_reaches_a_plateau)
{
	int rounds = on_module() ? 1000 : 4000;
	unsigned int seed = 1;
	size_t early = turn_over(rounds, &seed);

	EXPECT_LT(early, 96 * MIB);
	EXPECT_LT(turn_over(2 * rounds, &seed), early * 3 / 2);
}

TEST(integers_that_look_like_addresses_keep_little)
{
	static volatile uintptr_t integers[2048];
	uintptr_t base = (uintptr_t)GC_malloc(1);
	unsigned int seed = 1;
	size_t peak = 0;

	for (int i = 0; i < 2048; i++)
		integers[i] = base + rand_r(&seed) % (512 * MIB);
	GC_reachable_here(integers);
	collect();
	/* 800 MiB in all, of which one stray word in every 256 KiB could keep most. */
	for (int i = 0; i < 25600; i++) {
		kept[0] = GC_malloc_atomic(i & 1 ? 4 * KIB : 60 * KIB);
		if (GC_get_heap_size() > peak)
			peak = GC_get_heap_size();
	}
	EXPECT_LT(peak, 64 * MIB);
}

#define STALE_WORDS 256

static volatile uintptr_t stale_frame;

static NOINLINE void leave_on_the_stack(uintptr_t word)
{
	volatile uintptr_t words[STALE_WORDS];

	for (int i = 0; i < STALE_WORDS; i++)
		words[i] = word;
	/* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape) */
	stale_frame = (uintptr_t)words;
}

TEST(allocation_clears_pointers_from_dead_frames)
{
	uintptr_t object = (uintptr_t)GC_malloc(16);
	int left = 0;

	leave_on_the_stack(object);
	GC_malloc(64 * KIB);
	for (int i = 0; i < STALE_WORDS; i++)
		left += ((volatile uintptr_t *)stale_frame)[i] == object;
	EXPECT_LT(left, FEW);
}

TEST_HARNESS_MAIN
