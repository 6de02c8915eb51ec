// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One thread is stalled at a delay point, and another does there what could go wrong. */
#include <kselftest_harness.h>

#include "lib/uring.h"
#include "lib/client.h"

#define STALL_MS 400
/* A point that cannot sleep stalls for a sixteenth of the time. */
#define SPIN_MS (16 * STALL_MS)

static struct heap heap;
static void **old; /* fills two chunks */
static void **slot;

FIXTURE(race){};

FIXTURE_SETUP(race)
{
	if (!stall_arm("", STALL_MS))
		SKIP(return, "this module has no delay points");
	ASSERT_TRUE(set_parameter("harvest", "auto"));
	ASSERT_EQ(0, heap_create(&heap, GIB, 0));
	old = heap.roots.objects[0] = heap_alloc(&heap, KGC_KIND_CONSERVATIVE, 2 * KGC_CHUNK_SIZE);
	ASSERT_NE(NULL, old);
	slot = old + 3 * MIB / sizeof(*old);
	ASSERT_EQ(0, heap_settle(&heap));
}

FIXTURE_TEARDOWN(race)
{
	stall_arm("", STALL_MS);
	restore_parameters();
}

static void *run(void *fn)
{
	((void (*)(void))fn)();
	return NULL;
}

/* Returns while a thread that runs @fn is at @point for the @nth time. It stalls no more after that. */
static pthread_t stall(void (*fn)(void), const char *point, long nth, unsigned int ms)
{
	pthread_t thread;

	CHECK(stall_arm(point, ms) && !pthread_create(&thread, NULL, run, fn));
	CHECK(EVENTUALLY(stall_count(point) >= nth) && stall_arm("", ms));
	return thread;
}

static void pause_young(void)
{
	CHECK(!heap_pause(&heap, KGC_PAUSE_YOUNG));
}

static void cool(void)
{
	CHECK(!heap_set(&heap, KGC_OPT_TEST, KGC_TEST_COOL_EAGERLY));
	pause_young();
}

static void store_beside_slot(void)
{
	slot[1] = NULL;
}

static void *new_young(void)
{
	return heap_alloc(&heap, KGC_KIND_POINTER_FREE, 32);
}

static void start_refiner(void)
{
	CHECK(!heap_set(&heap, KGC_OPT_TEST, KGC_TEST_REFINE_EAGERLY));
	CHECK(heap_alloc(&heap, KGC_KIND_POINTER_FREE, 2 * KGC_MAX_SMALL));
	CHECK(!heap_set(&heap, KGC_OPT_TEST, 0));
}

static bool survives(void *young)
{
	heap.roots.objects[1] = NULL;
	pause_young();
	return heap_holds(&heap, young);
}

TEST_F(race, pause_waits_for_the_fault_that_has_opened_a_cold_page)
{
	pthread_t thread;
	void *young;

	cool();
	young = new_young();
	thread = stall(store_beside_slot, "page_dirtied", 1, SPIN_MS);
	*slot = young;
	EXPECT_TRUE(survives(young));
	pthread_join(thread, NULL);
}

/* The refiner has yet to come to the slot's chunk, and the object lies where nothing was young. */
TEST_F(race, refiner_knows_of_a_block_that_is_handed_out_under_it)
{
	pthread_t thread;

	/* Committing a chunk would wait for the harvest. */
	heap_alloc(&heap, KGC_KIND_POINTER_FREE, 4 * KGC_CHUNK_SIZE);
	pause_young();
	old[0] = NULL;
	ASSERT_EQ(0, heap_set(&heap, KGC_OPT_WORKERS, 2));
	thread = stall(start_refiner, "harvest_cleaned", 1, STALL_MS);
	pthread_join(thread, NULL);
	*slot = heap_alloc(&heap, KGC_KIND_POINTER_FREE, 2 * KGC_CHUNK_SIZE) + KGC_CHUNK_SIZE;
	usleep(2 * STALL_MS * 1000);
	EXPECT_TRUE(survives(*slot - KGC_CHUNK_SIZE));
}

/* Each pause has the object for a root, and leaves it young. */
static void expect_store_in_mid_pause_is_seen(struct __test_metadata *_metadata,
					      void (*pause)(void), const char *point, long nth)
{
	void *young = heap.roots.objects[1] = new_young();
	pthread_t thread = stall(pause, point, nth, STALL_MS);

	*slot = young;
	pthread_join(thread, NULL);
	EXPECT_TRUE(survives(young));
}

TEST_F(race, cold_chunk_that_stirs_during_a_harvest_is_in_the_next)
{
	cool();
	old[0] = NULL;
	expect_store_in_mid_pause_is_seen(_metadata, pause_young, "stirred_reset", 1);
}

TEST_F(race, cold_chunk_that_stirs_after_the_harvest_has_asked_is_in_the_next)
{
	cool();
	old[0] = NULL;
	expect_store_in_mid_pause_is_seen(_metadata, pause_young, "harvest_cleaned", 1);
}

TEST_F(race, store_just_before_a_chunk_goes_cold_is_seen)
{
	expect_store_in_mid_pause_is_seen(_metadata, cool, "chunk_protected", 2);
}

static void expect_pin_in_mid_harvest_is_seen(struct __test_metadata *_metadata, const char *point)
{
	pthread_t thread;
	struct uring ring;
	void *young;
	int err;

	ASSERT_TRUE(uring_open(&ring));
	ASSERT_EQ(0, heap_set(&heap, KGC_OPT_WORKERS, 1));
	store_beside_slot();
	thread = stall(pause_young, point, 2, STALL_MS);
	err = uring_pin(&ring, slot, sizeof(*slot)) ? 0 : -errno;
	pthread_join(thread, NULL);
	if (err == -EOPNOTSUPP)
		SKIP(return, "this kernel's io_uring pins no file's pages");
	young = new_young();
	ASSERT_TRUE(uring_deliver(&ring, slot, &young, sizeof(young)));
	ASSERT_TRUE(uring_unpin(&ring));
	EXPECT_TRUE(survives(young));
}

TEST_F(race, pin_that_is_taken_while_its_dirty_bit_is_harvested_is_seen)
{
	expect_pin_in_mid_harvest_is_seen(_metadata, "harvest_read_table");
}

TEST_F(race, pin_that_is_taken_as_the_cards_are_is_seen)
{
	expect_pin_in_mid_harvest_is_seen(_metadata, "pins_found");
}

/* A pipe stands for I/O that pins in silence. The page must count in this very pause. */
TEST_F(race, pin_that_goes_as_the_cards_are_taken_is_seen)
{
	pthread_t thread;
	int ends[2];
	char byte;

	ASSERT_EQ(0, heap_set(&heap, KGC_OPT_WORKERS, 1));
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &(struct iovec){ slot, 1 }, 1, 0));
	thread = stall(pause_young, "cards_taken", 2, STALL_MS);
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	pthread_join(thread, NULL);
	EXPECT_LT(0, heap.report.dirty_cards);
}

static pid_t discarder;
static int wake[2];

/* The ring's poll completes in this thread, and counts as a signal until then. */
static void fork_with_a_poll_pending(void)
{
	struct uring ring;

	CHECK(uring_open(&ring));
	CHECK(uring_poll(&ring, wake[0], 0, NULL));
	discarder = fork();
	if (!discarder)
		_exit(madvise(slot, getpagesize(), MADV_DONTNEED) || *slot);
}

TEST_F(race, child_discards_though_its_fork_was_disturbed)
{
	pthread_t thread;

	*slot = slot;
	ASSERT_EQ(0, pipe(wake));
	thread = stall(fork_with_a_poll_pending, "fork_cloned", 1, STALL_MS);
	ASSERT_EQ(1, write(wake[1], "", 1));
	pthread_join(thread, NULL);
	EXPECT_EQ(0, reap(discarder));
}

static void read_beside_slot(void)
{
	CHECK(!__atomic_load_n(slot - MIB / sizeof(*slot), __ATOMIC_RELAXED));
}

TEST_F(race, fault_on_another_page_does_not_bring_a_discarded_one_back)
{
	pthread_t thread;

	*slot = slot;
	ASSERT_EQ(0, madvise(slot - MIB / sizeof(*slot), getpagesize(), MADV_DONTNEED));
	thread = stall(read_beside_slot, "fill_began", 1, STALL_MS);
	ASSERT_EQ(0, madvise(slot, getpagesize(), MADV_DONTNEED));
	pthread_join(thread, NULL);
	EXPECT_EQ(NULL, *slot);
}

static void claim(void)
{
	CHECK(!heap_reopen(&heap));
}

TEST_F(race, mprotect_during_a_claim_is_not_undone)
{
	EXPECT_CHILD(spawn()) {
		pthread_t thread = stall(claim, "claim_found_mapping", 1, STALL_MS);

		CHECK(!mprotect(slot, getpagesize(), PROT_READ));
		pthread_join(thread, NULL);
		_exit(!touch_raises((char *)slot, true, SIGSEGV));
	}
}

/* After the words have moved, and after the status page. */
TEST_F(race, fork_during_a_claim_gives_no_heap_rather_than_half_of_one)
{
	for (int moved = 1; moved <= 2; moved++) {
		pid_t child;

		EXPECT_CHILD(spawn()) {
			pthread_t thread = stall(claim, "claim_moved_mapping", moved, STALL_MS);

			child = spawn();
			if (!child)
				_exit(!heap_reopen(&heap) && (*slot || !heap_holds(&heap, old)));
			pthread_join(thread, NULL);
			_exit(reap(child));
		}
	}
}

TEST_F(race, guard_stays_for_a_fork_that_comes_as_it_is_dropped)
{
	int *step = shared(sizeof(*step));
	pid_t child;
	pthread_t thread;

	ASSERT_CHILD(spawn())
		_exit(0);
	ASSERT_TRUE(EVENTUALLY(!STATUS(&heap, shared_bytes)));
	thread = stall(pause_young, "guard_needless", 1, STALL_MS);
	child = spawn();
	if (!child)
		_exit(!await(step, 1) || *slot);
	pthread_join(thread, NULL);
	*slot = slot;
	reach(step, 1);
	EXPECT_EQ(0, reap(child));
}

TEST_F(race, store_is_kept_when_the_loan_ends_during_a_copy)
{
	pid_t child = spawn();
	pthread_t thread;

	if (!child)
		pause();
	thread = stall(store_beside_slot, "loan_copied", 1, STALL_MS);
	ASSERT_TRUE(kill_and_reap(child));
	*slot = slot;
	pthread_join(thread, NULL);
	EXPECT_EQ(slot, *slot);
}

TEST_HARNESS_MAIN
