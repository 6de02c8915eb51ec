// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Stalls the module at each of its delay points, and at pairs of them, while programs check that they
 * lose nothing. $KGC_STALL_SEED picks what they do, and $KGC_STALL_PAIRS is how many pairs to try.
 * $KGC_STALL_ONLY keeps to the points whose names start with it.
 */
#include <kselftest_harness.h>

#include "lib/client.h"

#define STALL_MS 20
#define MIN_STALLS 4
#define RUN_SECONDS 120
#define SCARCE_BYTES (10 * MIB)

static char points[MAX_STALL_POINTS][STALL_NAME_BYTES];
static const char *armed[2];
static unsigned long seed;

FIXTURE(stall)
{
	int nr_points;
};

FIXTURE_SETUP(stall)
{
	self->nr_points = stall_list(points);
	if (!self->nr_points)
		SKIP(return, "this module has no delay points");
	seed = env_or("KGC_STALL_SEED", 1);
	/* So that the teardown restores them. */
	ASSERT_TRUE(set_parameter("harvest", "auto") && set_parameter("user_bytes", "4000000000"));
}

FIXTURE_TEARDOWN(stall)
{
	stall_arm("", STALL_MS);
	restore_parameters();
}

static bool starts(const char *name, const char *start)
{
	return !strncmp(name, start, strlen(start));
}

static bool is_chosen(const char *name)
{
	return starts(name, getenv("KGC_STALL_ONLY") ?: "");
}

/* @second may be @first. A program that never reaches them runs out of time. */
static bool survives(void (*program)(void), const char *first, const char *second)
{
	char names[2 * STALL_NAME_BYTES];
	pid_t child;
	int status;

	armed[0] = first;
	armed[1] = second;
	snprintf(names, sizeof(names), "%s %s", first, second);
	CHECK(stall_arm(names, STALL_MS));
	child = spawn();
	if (!child) {
		signal(SIGALRM, SIG_DFL);
		alarm(RUN_SECONDS);
		program();
		_exit(0);
	}
	status = reap(child);
	if (status)
		ksft_print_msg("status %d at \"%s\", with seed %lu\n", status, names, seed);
	seed++;
	return !status;
}

static bool has_stalled_enough(void)
{
	return stall_count(armed[0]) >= MIN_STALLS && stall_count(armed[1]) >= MIN_STALLS;
}

static void bustle_about(void)
{
	bustle(seed, has_stalled_enough);
}

static bool is_in_bustle(const char *name)
{
	return !starts(name, "seizure_");
}

TEST_F_TIMEOUT(stall, no_store_and_no_object_is_lost_at_any_point, 3600)
{
	for (int i = 0; i < self->nr_points; i++) {
		if (is_in_bustle(points[i]) && is_chosen(points[i]))
			ASSERT_TRUE(survives(bustle_about, points[i], points[i]));
	}
}

TEST_F_TIMEOUT(stall, no_store_and_no_object_is_lost_at_pairs_of_points, 36000)
{
	static int pairs[MAX_STALL_POINTS * MAX_STALL_POINTS][2];
	unsigned long random = seed;
	int nr_pairs = 0;

	for (int i = 0; i < self->nr_points; i++) {
		for (int j = 0; j < i; j++) {
			pairs[nr_pairs][0] = i;
			pairs[nr_pairs][1] = j;
			nr_pairs += is_in_bustle(points[i]) && is_in_bustle(points[j]) &&
				    (is_chosen(points[i]) || is_chosen(points[j]));
		}
	}
	for (long left = env_or("KGC_STALL_PAIRS", 10); left && nr_pairs; left--) {
		int *pair = pairs[next_random(&random) % nr_pairs];

		ASSERT_TRUE(survives(bustle_about, points[pair[0]], points[pair[1]]));
		memmove(pair, pairs[--nr_pairs], sizeof(*pairs));
	}
}

struct family {
	struct heap heap;
	struct slab slab;
	int *step;
	pid_t child;
};

static void set_quota(__u64 bytes)
{
	char text[32];

	snprintf(text, sizeof(text), "%llu", bytes);
	CHECK(!seteuid(0) && write_file("/sys/module/kgc/parameters/user_bytes", text));
}

/* Forks with one chunk of slab. The parent returns at step 1, with room for exactly @copies of it. */
static void fork_in_scarcity(struct family *family, unsigned int copies)
{
	/* A user of its own, so that the last run's heaps free nothing in its quota. */
	uid_t user = NOBODY - 1 - getpid();

	set_quota(SCARCE_BYTES);
	family->step = shared(sizeof(*family->step));
	CHECK(device() >= 0 && !seteuid(user) && !heap_create(&family->heap, GIB, 0));
	CHECK(slab_create(&family->slab, &family->heap, KGC_CHUNK_SIZE));
	family->child = spawn();
	if (!family->child) {
		CHECK(slab_bears(&family->slab, 1));
		CHECK(EVENTUALLY(__atomic_load_n(family->step, __ATOMIC_ACQUIRE)));
		return;
	}
	while (heap_alloc(&family->heap, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE))
		;
	set_quota(copies ? SCARCE_BYTES + copies * KGC_CHUNK_SIZE : 0);
	reach(family->step, 1);
}

/* Whoever comes second gets the piece that the first has left, however close behind it is. */
static void write_with_room_for_one_copy(void)
{
	struct family family;
	__u64 stamp;

	fork_in_scarcity(&family, 1);
	stamp = family.child ? 2 : 3;
	if (seed % 3 == stamp - 2)
		usleep(STALL_MS * 1000);
	slab_stamp(&family.slab, stamp);
	__atomic_fetch_add(family.step, 2, __ATOMIC_SEQ_CST);
	CHECK(family.child ? !reap(family.child) : await(family.step, 5));
	CHECK(slab_bears(&family.slab, stamp));
}

TEST_F_TIMEOUT(stall, nobody_dies_for_a_copy_that_nobody_needs, 3600)
{
	for (int i = 0; i < self->nr_points; i++) {
		const char *name = points[i];

		if (!starts(name, "loan_") && !starts(name, "hold_") && !starts(name, "settle_"))
			continue;
		for (int order = 0; order < 3 && is_chosen(name); order++)
			ASSERT_TRUE(survives(write_with_room_for_one_copy, name, name));
	}
}

static void write_with_no_room(void)
{
	struct family family;

	fork_in_scarcity(&family, 0);
	if (!family.child) {
		for (;;)
			CHECK(slab_bears(&family.slab, 1));
	}
	slab_stamp(&family.slab, 2);
	CHECK(reap(family.child) == 128 + SIGBUS && slab_bears(&family.slab, 2));
	CHECK(stall_count(armed[0]) > 0);
}

TEST_F_TIMEOUT(stall, child_ends_before_it_sees_a_write_to_what_was_seized, 3600)
{
	for (int i = 0; i < self->nr_points; i++) {
		if (!is_in_bustle(points[i]) && is_chosen(points[i]))
			ASSERT_TRUE(survives(write_with_no_room, points[i], "part_unmapped"));
	}
}

TEST_HARNESS_MAIN
