// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A limit, whoever set it and when, can be used nearly in full, and is named when it is hit. */
#include "libgc/lib/companion.h"

#include <malloc.h>
#include <kselftest_harness.h>

/* What an rlimit leaves above the process's size before it has a heap. */
#define ROOM (64 * MIB)
/* Four fifths of what Boehm's collector makes of that. */
#define FAIR_SHARE (ROOM / 4 * 3)
#define BUFFER (256 * KIB - 64)
#define MAX_BUFFERS ((ROOM + 4 * MIB) / BUFFER)
#define NR_THREADS 200
#define HEAP_LIMIT "heap is at its limit of"

static void *volatile buffers[MAX_BUFFERS];
static void **volatile chain;
static int resource;
static bool before_start;

/* Returns the bytes that it got, which is all that it asks for if nothing limits the heap. */
static size_t hoard(void)
{
	size_t count;

	for (count = 0; count < MAX_BUFFERS; count++) {
		buffers[count] = GC_malloc_atomic(BUFFER);
		if (!buffers[count])
			break;
	}
	return count * BUFFER;
}

static void start_limited(void)
{
	rlim_t bytes = proc_status(resource == RLIMIT_AS ? "VmSize" : "VmData") * KIB + ROOM;

	/* Each marker's stack would count. */
	setenv("GC_MARKERS", "1", 1);
	if (!before_start) {
		GC_INIT();
		chain = GC_malloc(16);
		GC_gcollect();
	}
	CHECK(!setrlimit(resource, &(struct rlimit){ bytes, bytes }));
	if (before_start)
		GC_INIT();
}

static void check_named(const char *limit)
{
	static const char *const limits[] = { "ulimit -v", "ulimit -d", HEAP_LIMIT };

	if (!running_on_kgc())
		return;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		CHECK_OP(!!transcript_count(limits[i]), ==, !strcmp(limits[i], limit));
}

STATELESS_FIXTURE(rlimit);

FIXTURE_VARIANT(rlimit)
{
	int resource;
	bool before_start;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(rlimit, address_space_before_start) { RLIMIT_AS, true };
FIXTURE_VARIANT_ADD(rlimit, address_space_after_start) { RLIMIT_AS, false };
FIXTURE_VARIANT_ADD(rlimit, data_before_start) { RLIMIT_DATA, true };
FIXTURE_VARIANT_ADD(rlimit, data_after_start) { RLIMIT_DATA, false };
/* clang-format on */

FIXTURE_SETUP(rlimit)
{
	resource = variant->resource;
	before_start = variant->before_start;
}

SCENARIO_F(rlimit, heap_gets_most_of_it_and_then_names_it)
{
	size_t got;

	start_limited();
	GC_set_max_heap_size(GIB);
	got = hoard();
	CHECK_OP(got, >=, FAIR_SHARE);
	/* The module's memory is not the process's data. */
	if (resource == RLIMIT_DATA && on_module() && got > ROOM)
		return;
	CHECK_OP(got, <=, ROOM);
	check_named(resource == RLIMIT_AS ? "ulimit -v" : "ulimit -d");

	memset((void *)buffers, 0, sizeof(buffers));
	collect();
	CHECK_OP(hoard(), >=, FAIR_SHARE);
}

SCENARIO_F(rlimit, small_heap_leaves_it_to_malloc)
{
	start_limited();
	buffers[0] = malloc(ROOM / 2);
	CHECK(buffers[0] && GC_malloc(MIB));
	GC_gcollect();
}

static void *allocate_and_wait(void *unused)
{
	struct tree *held = tree(1);

	await_turn(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(1));
	return NULL;
}

static void gather_threads(void)
{
	pthread_t threads[NR_THREADS];
	pthread_attr_t attr;

	/* The C library would take 64 MiB of addresses for an arena, if it could. */
	mallopt(M_ARENA_MAX, 1);
	start_limited();
	pthread_attr_init(&attr);
	CHECK(!pthread_attr_setstacksize(&attr, 128 * KIB));
	for (int i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_create(&threads[i], &attr, allocate_and_wait, NULL));
	for (int i = 0; i < NR_THREADS; i++)
		baton_take(ready);
	GC_gcollect();
	for (int i = 0; i < NR_THREADS; i++)
		sem_post(go);
	for (int i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

TEST_F(rlimit, hundreds_of_threads_register)
{
	if (running_in_guest() && (resource != RLIMIT_AS || !before_start))
		SKIP(return, "threads are slow to start under emulation");
	EXPECT_EQ(0, scenario_run(gather_threads));
}

SCENARIO(heap_grows_again_when_its_rlimit_is_raised)
{
	struct rlimit old, low;

	setenv("GC_MARKERS", "1", 1);
	CHECK(!getrlimit(RLIMIT_AS, &old));
	low = (struct rlimit){ proc_status("VmSize") * KIB + ROOM / 2, old.rlim_max };
	CHECK(!setrlimit(RLIMIT_AS, &low));
	GC_INIT();
	CHECK(!GC_malloc_atomic(ROOM / 2));
	CHECK(!setrlimit(RLIMIT_AS, &old));
	CHECK(GC_malloc_atomic(ROOM / 2));
}

/* Adds cells to the chain until there is no room or they take @most bytes. Returns their bytes. */
static size_t add_cells(size_t size, size_t most)
{
	size_t total = 0;

	while (total < most) {
		void **cell = GC_malloc(size);

		if (!cell)
			break;
		total += GC_size(cell);
		*cell = chain;
		chain = cell;
	}
	return total;
}

/* Returns the bytes dropped. A stale word keeps one of those cells and no more. */
static size_t drop_every_other_cell(void)
{
	size_t dropped = 0;

	for (void **kept = chain; kept && *kept; kept = *kept) {
		void **cell = *kept;

		*kept = *cell;
		*cell = NULL;
		dropped += GC_size(cell);
	}
	return dropped;
}

static size_t limit, cell_size;

static void start_with_heap_limit(size_t bytes)
{
	GC_INIT();
	GC_set_max_heap_size(bytes);
	/* Boehm's collector otherwise gives up without a last collection. */
	GC_set_max_retries(2);
}

static void fill_the_heap(void)
{
	rlim_t far = proc_status("VmSize") * KIB + GIB;
	size_t got;

	CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ far, far }));
	start_with_heap_limit(limit);
	got = add_cells(cell_size, 2 * limit);
	CHECK_OP(got, >=, limit / 100 * 94);
	CHECK_OP(got, <=, limit);
	check_named(HEAP_LIMIT);
}

TEST(heap_limit_between_chunks_is_usable_and_named)
{
	limit = 3900 * KIB;
	cell_size = 1000;
	EXPECT_EQ(0, scenario_run(fill_the_heap));
	limit = 7 * MIB;
	cell_size = 20 * KIB - 64;
	EXPECT_EQ(0, scenario_run(fill_the_heap));
}

static void refill_the_holes(void)
{
	size_t dropped;

	start_with_heap_limit(4 * MIB);
	add_cells(cell_size, 8 * MIB);
	dropped = drop_every_other_cell();
	scrub();
	/* Once it has failed, Boehm's collector does not try again by itself. */
	if (!running_on_kgc())
		GC_gcollect();
	CHECK_OP(add_cells(cell_size, 8 * MIB), >=, dropped / 100 * 94);
}

TEST(heap_limit_is_usable_when_blocks_are_half_full)
{
	cell_size = 56;
	EXPECT_EQ(0, scenario_run(refill_the_holes));
	cell_size = 500;
	EXPECT_EQ(0, scenario_run(refill_the_holes));
}

static NOINLINE bool is_granted(size_t size)
{
	return GC_malloc_atomic(size);
}

/* Replacing small objects at random leaves every block that was ever used partly full. */
static void turn_over_and_ask_for_more(void)
{
	const int count = 4 * MIB / 300;
	unsigned int seed = 1;
	void **live;

	start_with_heap_limit(17 * MIB + 700 * KIB);
	live = GC_malloc(count * sizeof(*live));
	for (int i = 0; i < 6 * count; i++) {
		void *object = GC_malloc(cell_size ?: rand_r(&seed) % 512);

		CHECK(object);
		live[i < count ? i : rand_r(&seed) % count] = object;
	}
	CHECK(is_granted(4000 * 1000));
	GC_reachable_here(live);
}

TEST(heap_limit_has_room_for_a_large_object_beside_scattered_small_ones)
{
	EXPECT_EQ(0, scenario_run(turn_over_and_ask_for_more));
	cell_size = 280;
	EXPECT_EQ(0, scenario_run(turn_over_and_ask_for_more));
}

SCENARIO(one_object_may_take_what_is_left_of_the_heap_limit)
{
	start_with_heap_limit(11 * MIB);
	add_cells(200, MIB / 2);
	CHECK(is_granted(10 * MIB - 256 * KIB));
}

static void print_as_own(char *format, GC_word arg)
{
	char text[512];

	snprintf(text, sizeof(text), format, arg);
	dprintf(STDERR_FILENO, "%s", strstr(text, HEAP_LIMIT) ? "named\n" : text);
}

SCENARIO(warning_procedure_is_told_which_limit_it_was)
{
	start_with_heap_limit(4 * MIB);
	GC_set_warn_proc(print_as_own);
	CHECK(!is_granted(5 * MIB));
	CHECK(transcript_count("named") && !transcript_count(HEAP_LIMIT));
}

/* Expanding promises room and takes none. */
static void allow_a_huge_heap(void)
{
	if (!before_start)
		GC_INIT();
	GC_set_max_heap_size(200 * GIB);
	GC_INIT();
	CHECK(!GC_expand_hp(201 * GIB));
	CHECK(GC_expand_hp(150 * GIB));
	CHECK(is_granted(MIB));
}

TEST(heap_limit_may_exceed_64_gib)
{
	if (!running_on_kgc())
		SKIP(return, "Boehm's collector would ask the kernel for all of it");
	EXPECT_EQ(0, scenario_run(allow_a_huge_heap));
	before_start = true;
	EXPECT_EQ(0, scenario_run(allow_a_huge_heap));
}

TEST_HARNESS_MAIN
