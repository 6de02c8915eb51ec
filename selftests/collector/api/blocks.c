// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Looking objects up exactly, and freeing, growing and relabelling them. */
#include "collector/lib/rig_test.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#define LARGE (64 * KIB)

static bool is_zero(const char *bytes, size_t size)
{
	return !*bytes && !memcmp(bytes, bytes + 1, size - 1);
}

static struct kgc_object object_at(const struct rig *rig, const void *address)
{
	struct kgc_object object = {};

	kgc_lookup(rig->heap, address, &object);
	return object;
}

/* Objects of at least @size that a lookup finds, in the whole heap. */
static size_t count_found(const struct rig *rig, size_t size)
{
	char *base = kgc_heap_base(rig->heap);
	size_t count = 0;

	for (char *at = base; at < base + rig_status(rig, top); at += KGC_GRANULE) {
		struct kgc_object object = object_at(rig, at);

		count += object.base == at && object.size >= size;
	}
	return count;
}

TEST_RIG(allocate_returns_the_object_and_its_size)
{
	static const size_t sizes[] = { 0, 1, 16, 17, 257, 2049, KGC_MAX_SMALL, KGC_MAX_SMALL + 1 };
	uint64_t total = kgc_bytes_allocated(rig->heap);

	for (size_t i = 0; i < 3 * ARRAY_SIZE(sizes); i++) {
		struct kgc_allocation got = kgc_allocate(rig->thread, rig->array, sizes[i / 3]);

		ASSERT_NE(NULL, got.object);
		EXPECT_EQ(got.object, object_at(rig, got.object).base);
		EXPECT_EQ(got.size, object_at(rig, got.object).size);
		EXPECT_TRUE(is_zero(got.object, got.size));
		total += got.size;
	}
	EXPECT_EQ(total, kgc_bytes_allocated(rig->heap));
	EXPECT_LT(0, kgc_bytes_since_collection(rig->heap));
	rig_young(rig);
	EXPECT_EQ(0, kgc_bytes_since_collection(rig->heap));
	EXPECT_EQ(0, kgc_allocate(rig->thread, KGC_MAX_KINDS, 16).size);
	EXPECT_EQ(ENOENT, errno);
}

TEST_RIG(lookup_finds_no_slot_that_was_never_allocated)
{
	struct kgc_object slot;
	struct cell *last;

	/* Enough that blocks and large objects wait in the pools. */
	rig->roots[0] = rig_list(rig, 5000);
	for (int i = 0; i < 6; i++)
		rig_alloc(rig, rig->array, LARGE);
	last = rig_cell(rig, 0);
	EXPECT_TRUE(kgc_lookup_slot(rig->heap, last + 1, &slot));
	EXPECT_EQ(5007, count_found(rig, 0));
	EXPECT_EQ(6, count_found(rig, LARGE));
	rig_young(rig);
	rig_cell(rig, 0);
	EXPECT_EQ(5001, count_found(rig, 0));
}

struct feed {
	struct rig *rig;
	struct cell *latest;
	bool done;
};

static void *allocate_and_leave(void *arg)
{
	struct feed *feed = arg;
	struct kgc_thread *thread = kgc_attach(feed->rig->heap, KGC_THREAD_PRECISE);

	for (int i = 0; i < 700; i++)
		__atomic_store_n(&feed->latest,
				 kgc_alloc(thread, feed->rig->cell, sizeof(struct cell)),
				 __ATOMIC_RELEASE);
	kgc_detach(thread);
	return NULL;
}

static void *start_and_end_threads(void *arg)
{
	struct feed *feed = arg;
	pthread_t thread;

	for (size_t i = 0; i < rig_scaled(200, 40); i++) {
		CHECK(!pthread_create(&thread, NULL, allocate_and_leave, feed));
		CHECK(!pthread_join(thread, NULL));
	}
	__atomic_store_n(&feed->done, true, __ATOMIC_RELEASE);
	return NULL;
}

TEST_RIG(lookup_follows_threads_that_allocate_and_exit)
{
	struct feed feed = { rig, rig_cell(rig, 0), false };
	size_t missed = 0;
	pthread_t thread;

	kgc_disable(rig->heap);
	ASSERT_EQ(0, pthread_create(&thread, NULL, start_and_end_threads, &feed));
	while (!__atomic_load_n(&feed.done, __ATOMIC_ACQUIRE))
		missed += !object_at(rig, __atomic_load_n(&feed.latest, __ATOMIC_ACQUIRE)).base;
	pthread_join(thread, NULL);
	EXPECT_EQ(0, missed);
	EXPECT_EQ(1 + 700 * rig_scaled(200, 40), count_found(rig, 0));
}

TEST_RIG(lookup_forgets_a_freed_object_at_once_and_finds_its_successor)
{
	void *objects[] = { rig_cell(rig, 1), rig_alloc(rig, rig->array, LARGE) };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		ASSERT_EQ(0, kgc_free(rig->heap, objects[i]));
		EXPECT_EQ(NULL, object_at(rig, objects[i] + 8).base);
	}
	rig_young(rig);
	EXPECT_EQ(objects[0], (void *)rig_cell(rig, 1));
	EXPECT_EQ(objects[0], object_at(rig, objects[0]).base);
}

TEST_RIG(free_now_reuses_memory_with_no_pause)
{
	static const size_t sizes[] = { 48, LARGE, 5 * MIB };

	kgc_disable(rig->heap);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (size_t total = 0; total < MIN(20000 * sizes[i], 30 * MIB); total += sizes[i]) {
			char *object = rig_alloc(rig, KGC_KIND_CONSERVATIVE, sizes[i]);

			ASSERT_TRUE(object_at(rig, object).base && is_zero(object, sizes[i]));
			memset(object, 1, sizes[i]);
			ASSERT_EQ(0, kgc_free_now(rig->heap, object));
			ASSERT_EQ(NULL, object_at(rig, object).base);
		}
		EXPECT_GE(2 * sizes[i] + (i ? 2 * MIB : 64 * KIB), rig_status(rig, block_bytes));
	}
	kgc_enable(rig->heap);
}

TEST_RIG(object_freed_now_twice_is_handed_out_once_and_not_after_a_pause)
{
	struct cell *cell = rig_cell(rig, 1);
	size_t again = 0;

	ASSERT_EQ(0, kgc_free_now(rig->heap, cell));
	ASSERT_EQ(0, kgc_free_now(rig->heap, cell));
	for (int i = 0; i < 2000; i++)
		again += rig_cell(rig, 0) == cell;
	EXPECT_EQ(1, again);

	rig->roots[0] = cell;
	ASSERT_EQ(0, kgc_free_now(rig->heap, cell));
	rig->roots[0] = NULL;
	rig_young(rig);
	rig->roots[0] = rig_list(rig, 2000);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], 2000));
}

TEST_RIG(extend_adds_zeroed_pages_across_chunks_until_it_meets_a_neighbour)
{
	char *array = memset(rig_alloc(rig, KGC_KIND_CONSERVATIVE, 3 * LARGE), 1, 3 * LARGE);

	rig_young(rig);
	ASSERT_EQ(array, rig->roots[0] = rig_alloc(rig, KGC_KIND_CONSERVATIVE, LARGE));
	EXPECT_EQ(LARGE + KGC_PAGE_SIZE, kgc_extend(rig->thread, array, 1, 1));
	EXPECT_EQ(5 * MIB, kgc_extend(rig->thread, array, 1, 5 * MIB - LARGE - KGC_PAGE_SIZE));
	EXPECT_TRUE(is_zero(array, 5 * MIB));
	EXPECT_EQ(array, object_at(rig, array + 5 * MIB - 1).base);

	rig->roots[1] = rig_alloc(rig, KGC_KIND_CONSERVATIVE, 2 * LARGE);
	rig->roots[2] = rig_alloc(rig, KGC_KIND_CONSERVATIVE, LARGE);
	ASSERT_EQ(array + 5 * MIB, rig->roots[1]);
	EXPECT_EQ(0, kgc_extend(rig->thread, array, 1, 1));
	EXPECT_EQ(ENOSPC, errno);
	rig->roots[1] = NULL;
	rig_full(rig);
	EXPECT_EQ(0, kgc_extend(rig->thread, array, 2 * LARGE + 1, MIB));
	EXPECT_EQ(5 * MIB + 2 * LARGE, kgc_extend(rig->thread, array, 1, MIB));
	rig_full(rig);
}

struct onlooker {
	struct rig *rig;
	char *last;
	char seen;
};

static void *read_last_once_found(void *arg)
{
	struct onlooker *onlooker = arg;

	while (!object_at(onlooker->rig, onlooker->last).base)
		;
	onlooker->seen = *onlooker->last;
	return NULL;
}

TEST_RIG(lookup_finds_the_new_part_only_once_it_is_zeroed)
{
	char *array = memset(rig_alloc(rig, KGC_KIND_CONSERVATIVE, 32 * MIB), 1, 32 * MIB);
	struct onlooker onlooker = { rig, array + 32 * MIB - 1, 1 };
	pthread_t thread;

	rig_young(rig);
	ASSERT_EQ(array, rig_alloc(rig, KGC_KIND_CONSERVATIVE, LARGE));
	thread = start_thread(read_last_once_found, &onlooker);
	usleep(10000);
	ASSERT_EQ(32 * MIB, kgc_extend(rig->thread, array, 32 * MIB - LARGE, 32 * MIB - LARGE));
	pthread_join(thread, NULL);
	EXPECT_EQ(0, onlooker.seen);
}

TEST_RIG(extend_keeps_to_the_limit_and_refuses_other_objects)
{
	char *array = rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, LARGE);

	rig_set(rig, KGC_OPT_MAX_HEAP, 4 * MIB);
	EXPECT_EQ(0, kgc_extend(rig->thread, array, 4 * MIB, 4 * MIB));
	EXPECT_EQ(0, kgc_extend(rig->thread, array, SIZE_MAX, SIZE_MAX));
	EXPECT_EQ(4 * MIB, kgc_extend(rig->thread, array, 1, SIZE_MAX));
	rig_set(rig, KGC_OPT_MAX_HEAP, 0);

	EXPECT_EQ(0, kgc_extend(rig->thread, array + 16, 1, 1));
	EXPECT_EQ(0, kgc_extend(rig->thread, array, 2, 1));
	EXPECT_EQ(0, kgc_extend(rig->thread, rig_cell(rig, 0), 1, 1));
	EXPECT_EQ(0, kgc_extend(rig->thread, rig_alloc(rig, rig->callback, LARGE), 1, 1));
	EXPECT_EQ(EINVAL, errno);
}

TEST_RIG(new_part_of_an_old_object_keeps_young_and_old_objects)
{
	const size_t last = (LARGE + 3 * MIB) / sizeof(void *) - 1;
	struct cell *old = rig->roots[1] = rig_cell(rig, 1), *young = rig_cell(rig, 0);
	void **array = rig->roots[0] = rig_alloc(rig, rig->array, LARGE);

	/* The marker is done with the array, and has not seen the cell. */
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	ASSERT_EQ(LARGE + 3 * MIB, kgc_extend(rig->thread, array, 3 * MIB, 3 * MIB));
	array[last] = young = rig_cell(rig, 2);
	array[last - PAGE_WORDS] = old;
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, young, 2));
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, old, 1));
	EXPECT_TRUE(rig_holds(rig, young, 2));
}

static void exchange_scans(struct __test_metadata *_metadata, struct rig *rig, size_t size,
			   bool old)
{
	void **changed = rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, size);
	void **neighbour = rig->roots[1] = rig_alloc(rig, KGC_KIND_POINTER_FREE, size);
	size_t last = size / sizeof(void *) - 1;

	if (old)
		rig_tenure(rig);
	changed[last] = rig_cell(rig, 1);
	neighbour[last] = rig_cell(rig, 2);
	ASSERT_EQ(0, kgc_set_kind(rig->heap, changed, KGC_KIND_CONSERVATIVE));
	for (int pauses = 0; pauses < 3; pauses++) {
		EXPECT_EQ(KGC_KIND_CONSERVATIVE, object_at(rig, changed).kind);
		EXPECT_EQ(KGC_KIND_POINTER_FREE, object_at(rig, neighbour).kind);
		rig_young(rig);
		EXPECT_TRUE(rig_holds(rig, changed[last], 1));
		EXPECT_FALSE(rig_is_live(rig, neighbour[last]));
	}
	changed[0] = rig_cell(rig, 3);
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, changed[0], 3));

	ASSERT_EQ(0, kgc_set_kind(rig->heap, changed, KGC_KIND_POINTER_FREE));
	rig_full(rig);
	EXPECT_FALSE(rig_is_live(rig, changed[last]));
}

TEST_RIG(set_kind_changes_the_scan_of_that_object_alone)
{
	for (int old = 0; old < 2; old++) {
		exchange_scans(_metadata, rig, 64, old);
		exchange_scans(_metadata, rig, LARGE, old);
	}
}

TEST_RIG(marker_scans_an_object_that_it_had_passed_as_pointer_free)
{
	static const size_t sizes[] = { 64, LARGE };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void **holder = rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, sizes[i]);

		*holder = rig->roots[1] = rig_cell(rig, 1);
		rig_tenure(rig);
		rig->roots[1] = NULL;
		rig_start_cycle(rig);
		rig_mark(rig);
		ASSERT_EQ(0, kgc_set_kind(rig->heap, holder, KGC_KIND_CONSERVATIVE));
		rig_finish_cycle(rig);
		EXPECT_TRUE(rig_holds(rig, *holder, 1));
	}
}

TEST_RIG(slot_of_a_relabelled_object_returns_to_its_blocks_kind)
{
	unsigned int other = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_NONE });
	void *dying = rig_alloc(rig, KGC_KIND_POINTER_FREE, 64);

	rig->roots[0] = rig_alloc(rig, KGC_KIND_POINTER_FREE, 64);
	ASSERT_EQ(0, kgc_set_kind(rig->heap, dying, other));
	ASSERT_EQ(0, kgc_set_kind(rig->heap, rig->roots[0], other));
	rig_young(rig);
	ASSERT_EQ(dying, rig_alloc(rig, KGC_KIND_POINTER_FREE, 64));
	EXPECT_EQ(KGC_KIND_POINTER_FREE, object_at(rig, dying).kind);
	EXPECT_EQ(other, object_at(rig, rig->roots[0]).kind);

	EXPECT_EQ(-EINVAL, kgc_set_kind(rig->heap, dying, rig->cell));
	EXPECT_EQ(-EINVAL, kgc_set_kind(rig->heap, rig_cell(rig, 0), other));
	EXPECT_EQ(-EINVAL, kgc_set_kind(rig->heap, dying + 16, other));
	EXPECT_EQ(-ENOENT, kgc_set_kind(rig->heap, dying, KGC_MAX_KINDS));
}

TEST_MOVING(moving_heap_changes_no_kind)
{
	void *object = rig_alloc(rig, KGC_KIND_POINTER_FREE, 64);

	EXPECT_EQ(-EINVAL, kgc_set_kind(rig->heap, object, KGC_KIND_CONSERVATIVE));
}

TEST_RIG(collect_anyway_overrules_disable_and_trim_needs_no_pause)
{
	void *garbage = rig_alloc(rig, KGC_KIND_POINTER_FREE, 8 * MIB);

	kgc_disable(rig->heap);
	EXPECT_EQ(-EAGAIN, kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));
	EXPECT_EQ(0, kgc_collect(rig->thread, KGC_PAUSE_FULL, KGC_COLLECT_ANYWAY));
	EXPECT_FALSE(rig_is_live(rig, garbage));
	EXPECT_EQ(-EAGAIN, kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));

	EXPECT_LE(8 * MIB, rig_status(rig, committed_bytes));
	EXPECT_EQ(-EINVAL, kgc_heap_sweep(rig->heap, KGC_SWEEP_DROP_DEAD));
	EXPECT_EQ(0, kgc_heap_sweep(rig->heap, KGC_SWEEP_TRIM));
	EXPECT_EQ(0, rig_status(rig, committed_bytes));
}

TEST_HARNESS_MAIN
