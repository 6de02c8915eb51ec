// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A family of processes that write, collect and fork at random, and are killed at random. Each checks
 * that it sees its own heap and no other's. $KGC_STORM_SEED and $KGC_STORM_ROUNDS choose the run.
 */
#include <kselftest_harness.h>

#include "lib/client.h"

#define CHUNKS 3
#define PAGE_WORDS (getpagesize() / sizeof(__u64))
#define MAX_DEPTH 3
#define STEPS 12
#define MAX_MEMBERS 256

struct family {
	pid_t members[MAX_MEMBERS];
	unsigned int count;
};

static struct family *family;
static struct heap heap;
static struct slab slab;
static unsigned long state;
static __u64 expected[CHUNKS];
static __u64 ticks; /* the last value that the writer has put in every chunk */

static __u64 *word(unsigned int chunk, unsigned int which)
{
	return &slab.words[chunk * KGC_CHUNK_SIZE / sizeof(__u64) + which];
}

static void *tick(void *unused)
{
	for (__u64 next = ticks + 1;; next++) {
		for (unsigned int chunk = 0; chunk < CHUNKS; chunk++)
			__atomic_store_n(word(chunk, 2), next, __ATOMIC_RELEASE);
		__atomic_store_n(&ticks, next, __ATOMIC_RELEASE);
		usleep(500);
	}
	return NULL;
}

static void check(bool ticking)
{
	for (unsigned int chunk = 0; chunk < CHUNKS; chunk++) {
		CHECK(*word(chunk, 1) == expected[chunk]);
		CHECK(ticking || *word(chunk, 2) - ticks <= 1);
	}
	CHECK(heap_lists_intact(&heap) && !STATUS(&heap, lost));
}

static void collect(void)
{
	unsigned int choice = next_random(&state) % 4;

	CHECK(!heap_reopen(&heap) && !heap_grow_lists(&heap, 16 * KIB, 4));
	if (choice == 0)
		CHECK(!heap_pause(&heap, KGC_PAUSE_FULL));
	else if (choice == 1)
		CHECK(!heap_pause(&heap, KGC_PAUSE_YOUNG));
	else if (STATUS(&heap, cycle) == KGC_CYCLE_IDLE)
		CHECK(!heap_pause(&heap, KGC_PAUSE_CONCURRENT_START));
	else if (STATUS(&heap, cycle) != KGC_CYCLE_SWEEPING)
		CHECK(!heap_pause(&heap, KGC_PAUSE_REMARK));
}

static void live(unsigned int depth)
{
	bool ticking = false;
	pthread_t writer;

	for (unsigned int step = 0; step < STEPS; step++) {
		unsigned int chunk = next_random(&state) % CHUNKS;

		if (!step)
			family->members[__atomic_fetch_add(&family->count, 1, __ATOMIC_RELAXED) %
					MAX_MEMBERS] = getpid();
		switch (next_random(&state) % 8) {
		case 0:
		case 1:
			*word(chunk, 1) = expected[chunk] = next_random(&state);
			break;
		case 2:
		case 3:
			collect();
			break;
		case 4:
			CHECK(!madvise(word(chunk, PAGE_WORDS), KGC_CHUNK_SIZE - getpagesize(),
				       MADV_DONTNEED));
			CHECK(!*word(chunk, PAGE_WORDS));
			break;
		case 5:
			ticking = ticking || !pthread_create(&writer, NULL, tick, NULL);
			break;
		default:
			if (depth == MAX_DEPTH || fork())
				break;
			state ^= next_random(&state) << 7;
			ticking = false;
			check(false);
			step = -1U;
			depth++;
		}
		check(ticking);
	}
	_exit(0);
}

static void found(unsigned long seed)
{
	state = seed;
	CHECK(!heap_create(&heap, GIB, seed % 2 ? KGC_HEAP_MOVING : 0) && !heap_use_gang(&heap, 2));
	CHECK(slab_create(&slab, &heap, CHUNKS * KGC_CHUNK_SIZE));
	CHECK(!heap_grow_lists(&heap, 64 * KIB, 2));
	live(1);
}

TEST(every_survivor_sees_its_own_heap)
{
	unsigned long seed = env_or("KGC_STORM_SEED", 1), killer = seed;
	long rounds = env_or("KGC_STORM_ROUNDS", 6), survivors = 0;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	family = shared(sizeof(*family));
	for (long round = 0; round < rounds; round++) {
		int status;

		*family = (struct family){};
		if (!fork())
			found(seed + round);
		/* A member that has ended stays a zombie of the family's or ours until we wait. */
		for (int kills = 0; kills < 3; kills++) {
			pid_t victim;

			usleep(next_random(&killer) % 200000);
			victim = family->members[next_random(&killer) % (family->count + 1) %
						 MAX_MEMBERS];
			if (victim)
				kill(victim, SIGKILL);
		}
		while (wait(&status) > 0) {
			ASSERT_TRUE(!status || status == SIGKILL)
			TH_LOG("seed %lu: status %#x", seed + round, status);
			survivors += !status;
		}
	}
	TH_LOG("%ld survivors", survivors);
	EXPECT_LT(0, survivors);
}

TEST_HARNESS_MAIN
