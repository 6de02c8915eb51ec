// SPDX-License-Identifier: GPL-2.0 OR MIT
/* After a fork, each side has a heap of its own. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define COUNTER_BYTES (3 * MIB)

FIXTURE(fork)
{
	struct heap heap;
	long *object;
	int *step;
};

FIXTURE_SETUP(fork)
{
	ASSERT_EQ(0, heap_create(&self->heap, GIB, 0));
	ASSERT_EQ(0, heap_use_gang(&self->heap, 2));
	ASSERT_EQ(0, heap_grow_lists(&self->heap, 256 * KIB, 2));
	self->object = heap_alloc(&self->heap, KGC_KIND_CONSERVATIVE, COUNTER_BYTES);
	ASSERT_NE(NULL, self->object);
	self->heap.roots.objects[0] = self->object;
	*self->object = 1;
	ASSERT_EQ(0, heap_settle(&self->heap));
	self->step = shared(sizeof(*self->step));
}

FIXTURE_TEARDOWN(fork)
{
	restore_parameters();
}

static bool goes_on(struct heap *heap)
{
	return !heap_grow_lists(heap, 128 * KIB, 2) && !heap_pause(heap, KGC_PAUSE_YOUNG) &&
	       heap_lists_intact(heap) && !heap_pause(heap, KGC_PAUSE_FULL) &&
	       heap_lists_intact(heap);
}

static void expect_separate_heaps(struct __test_metadata *_metadata, FIXTURE_DATA(fork) * self)
{
	pid_t child = spawn();

	if (!child) {
		CHECK(await(self->step, 1));
		CHECK(*self->object == 1 && heap_lists_intact(&self->heap));
		*self->object = 3;
		_exit(0);
	}
	*self->object = 2;
	heap_drop_lists(&self->heap);
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	reach(self->step, 1);
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(2, *self->object);
}

TEST_F(fork, child_without_handlers_reads_the_heap_as_it_was)
{
	expect_separate_heaps(_metadata, self);
}

TEST_F(fork, keeponfork_does_not_share_the_heap)
{
	ASSERT_EQ(0, madvise(self->heap.base, KGC_SPAN(self->heap.reserved), MADV_KEEPONFORK));
	expect_separate_heaps(_metadata, self);
}

TEST_F(fork, both_sides_go_on_collecting)
{
	pid_t child = spawn();

	if (!child) {
		CHECK(!heap_reopen(&self->heap) && goes_on(&self->heap));
		_exit(0);
	}
	EXPECT_TRUE(goes_on(&self->heap));
	EXPECT_EQ(0, reap(child));
}

TEST_F(fork, heap_of_several_extents_is_copied_once)
{
	char *large = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 16 * MIB);

	ASSERT_NE(NULL, large);
	self->heap.roots.objects[1] = large;
	EXPECT_CHILD(spawn()) {
		large[16 * MIB - 1] = 7;
		*self->object = 7;
		CHECK(!heap_reopen(&self->heap) && goes_on(&self->heap));
		_exit(large[16 * MIB - 1] != 7 || *self->object != 7);
	}
}

TEST_F(fork, writes_from_before_the_fork_and_before_the_open_keep_objects_alive)
{
	void *first = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	void *second = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);

	self->object[MIB / sizeof(long)] = (long)first;
	EXPECT_CHILD(spawn()) {
		self->object[2 * MIB / sizeof(long)] = (long)second;
		CHECK(!heap_reopen(&self->heap) && !heap_pause(&self->heap, KGC_PAUSE_YOUNG));
		_exit(!heap_holds(&self->heap, first) || !heap_holds(&self->heap, second));
	}
}

TEST_F(fork, grandchildren_have_heaps_whether_or_not_their_parent_opened_its_own)
{
	EXPECT_CHILD(spawn()) {
		for (long opened = 0; opened < 2; opened++) {
			*self->object = 10 + opened;
			CHECK_CHILD(spawn()) {
				CHECK((*self->object)++ == 10 + opened);
				_exit(heap_reopen(&self->heap) || !goes_on(&self->heap));
			}
			CHECK(*self->object == 10 + opened);
			CHECK(!heap_reopen(&self->heap));
		}
	}
	EXPECT_EQ(1, *self->object);
}

TEST_F(fork, child_outlives_its_parent_and_its_parents_heap)
{
	pid_t parent;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	ASSERT_CHILD(parent = spawn()) {
		CHECK(!heap_reopen(&self->heap) && goes_on(&self->heap));
		CHECK(find_kthreads(getpid(), NULL, 0));
		if (fork())
			_exit(0);
		close(self->heap.fd);
		self->heap.fd = -1;
		CHECK(await(self->step, 1) && heap_lists_intact(&self->heap));
		_exit(heap_reopen(&self->heap) || !goes_on(&self->heap));
	}
	EXPECT_TRUE(EVENTUALLY(!find_kthreads(parent, NULL, 0)));
	reach(self->step, 1);
	ASSERT_LT(0, wait(self->step));
	EXPECT_EQ(0, *self->step);
}

TEST_F(fork, child_abandons_a_concurrent_cycle)
{
	pid_t child;

	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_CONCURRENT_START));
	child = spawn();
	if (!child) {
		CHECK(!heap_reopen(&self->heap) && STATUS(&self->heap, cycle) == KGC_CYCLE_IDLE);
		_exit(!goes_on(&self->heap));
	}
	EXPECT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_REMARK));
	EXPECT_TRUE(goes_on(&self->heap));
	EXPECT_EQ(0, reap(child));
}

static long counter_outside;

/* The counters never differ by more than one, unless they are copied at different times. */
static void *count(void *object)
{
	long *first = object, *last = first + COUNTER_BYTES / sizeof(long) - 1;

	for (long value = 1;; value++) {
		__atomic_store_n(first, value, __ATOMIC_RELEASE);
		__atomic_store_n(last, value, __ATOMIC_RELEASE);
		__atomic_store_n(&counter_outside, value, __ATOMIC_RELEASE);
	}
	return NULL;
}

TEST_F(fork, copy_is_of_one_instant_though_another_thread_writes)
{
	long *last = self->object + COUNTER_BYTES / sizeof(long) - 1;
	pthread_t writer;

	EXPECT_CHILD(spawn()) {
		CHECK(!pthread_create(&writer, NULL, count, self->object));
		for (int i = 0; i < 10; i++) {
			long seen = *last;

			CHECK(EVENTUALLY(__atomic_load_n(last, __ATOMIC_RELAXED) > seen));
			CHECK_CHILD(spawn())
				_exit(labs(*self->object - *last) > 1 ||
				      counter_outside > *self->object);
		}
	}
}

static void expect_poisoned_child(struct __test_metadata *_metadata, struct heap *heap)
{
	EXPECT_CHILD(spawn()) {
		CHECK(heap_reopen(heap) == -ENOMEM);
		_exit(!touch_raises(heap->base, true, SIGBUS));
	}
	EXPECT_TRUE(touch_raises(heap->base, false, SIGBUS));
	EXPECT_TRUE(goes_on(heap));
}

TEST_F(fork, child_that_cannot_have_a_copy_gets_nothing)
{
	ASSERT_TRUE(set_parameter("user_bytes", "3000000"));
	ASSERT_EQ(0, seteuid(NOBODY));
	expect_poisoned_child(_metadata, &self->heap);
	ASSERT_EQ(0, seteuid(0));
}

TEST_F(fork, vfork_copies_nothing)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (!child)
		_exit(0);
	ASSERT_EQ(0, reap(child));

	EXPECT_EQ(0, STATUS(&self->heap, forks));
}

TEST_HARNESS_MAIN
