// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An owner that is killed at the worst moment leaves nothing behind. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define BALLAST (12 * MIB)
#define VICTIMS 3

/* Counts the pauses that the victim has begun. */
static int *busy;

static void keep_pausing(struct heap *heap, enum kgc_pause_kind kind)
{
	for (;;) {
		__atomic_fetch_add(busy, 1, __ATOMIC_RELAXED);
		CHECK(!heap_pause(heap, kind));
	}
}

static void keep_collecting(struct heap *heap)
{
	keep_pausing(heap, KGC_PAUSE_FULL);
}

static void keep_copying(struct heap *heap)
{
	keep_pausing(heap, KGC_PAUSE_YOUNG);
}

/* If this thread is held up, the marker may be done before it looks. */
static void start_marking(struct heap *heap)
{
	CHECK(!heap_pause(heap, KGC_PAUSE_YOUNG));
	for (;;) {
		CHECK(!heap_pause(heap, KGC_PAUSE_CONCURRENT_START));
		if (STATUS(heap, cycle) == KGC_CYCLE_MARKING)
			return;
		CHECK(!heap_pause(heap, KGC_PAUSE_FULL));
	}
}

static void start_sweeping(struct heap *heap)
{
	CHECK(!heap_set(heap, KGC_OPT_TEST, KGC_TEST_HOLD_SWEEP));
	CHECK(!heap_settle(heap) && !heap_cycle(heap));
	CHECK(STATUS(heap, cycle) == KGC_CYCLE_SWEEPING);
}

static void start_walking(struct heap *heap)
{
	struct kgc_range roots = heap_roots(heap);
	struct kgc_walk_record record;
	struct kgc_ioc_walk arg = {
		.size = sizeof(arg),
		.mode = KGC_WALK_FROM_ROOTS,
		.at = { .ranges = (uintptr_t)&roots, .nr_ranges = 1 },
		.records = (uintptr_t)&record,
		.max_records = 1,
	};

	CHECK(!call(heap->fd, KGC_IOC_WALK, &arg) && !(arg.out_flags & KGC_WALK_OUT_DONE));
}

static void start_walking_in_a_cycle(struct heap *heap)
{
	start_marking(heap);
	start_walking(heap);
}

/* The pause stays open, for nobody says what the object points at. */
static void leave_a_callback_unanswered(struct heap *heap)
{
	struct kgc_ioc_kind kind = { .size = sizeof(kind), .scan = KGC_SCAN_CALLBACK };

	CHECK(!call(heap->fd, KGC_IOC_ADD_KIND, &kind));
	CHECK(!heap_set(heap, KGC_OPT_VERIFY, KGC_VERIFY_STRICT));
	heap->roots.objects[1] = heap_alloc(heap, kind.out_kind, 16);
	CHECK(!heap_pause(heap, KGC_PAUSE_FULL));
	CHECK(heap_pause(heap, KGC_PAUSE_FULL) == -EBUSY);
}

typedef void work_fn(struct heap *heap);

FIXTURE(unload){};

FIXTURE_VARIANT(unload)
{
	work_fn *work;
	__u32 flags;
};

FIXTURE_VARIANT_ADD(unload, in_mid_collection){ keep_collecting, 0 };
FIXTURE_VARIANT_ADD(unload, in_mid_copy){ keep_copying, KGC_HEAP_MOVING };
FIXTURE_VARIANT_ADD(unload, in_mid_cycle){ start_marking, 0 };
FIXTURE_VARIANT_ADD(unload, in_mid_sweep){ start_sweeping, 0 };
FIXTURE_VARIANT_ADD(unload, in_mid_walk){ start_walking, 0 };
FIXTURE_VARIANT_ADD(unload, in_mid_walk_and_cycle){ start_walking_in_a_cycle, 0 };
FIXTURE_VARIANT_ADD(unload, in_mid_callback){ leave_a_callback_unanswered, 0 };

FIXTURE_SETUP(unload)
{
	if (!can_reload_module())
		SKIP(return, "KGC_MODULE is not set");
	busy = shared(sizeof(*busy));
}

FIXTURE_TEARDOWN(unload)
{
	if (can_reload_module() && access(KGC_DEVICE, F_OK))
		ASSERT_TRUE(load_module());
}

static void be_busy(const FIXTURE_VARIANT(unload) * variant)
{
	struct heap heap;

	CHECK(!heap_create(&heap, GIB, variant->flags) && !heap_use_gang(&heap, 3));
	heap.roots.objects[0] = heap_alloc(&heap, KGC_KIND_POINTER_FREE, BALLAST);
	CHECK(!heap_grow_lists(&heap, 2 * MIB, 1));

	variant->work(&heap);
	__atomic_store_n(busy, VICTIMS, __ATOMIC_RELAXED);
	raise(SIGKILL);
}

TEST_F(unload, killed_owner_leaves_no_thread_no_memory_and_no_hold_on_the_module)
{
	long before = free_memory();

	for (int i = 0; i < VICTIMS; i++) {
		pid_t victim;

		*busy = 0;
		victim = spawn();
		if (!victim)
			be_busy(variant);
		ASSERT_TRUE(EVENTUALLY(__atomic_load_n(busy, __ATOMIC_RELAXED) > i));
		ASSERT_TRUE(kill_and_reap(victim));
		EXPECT_TRUE(EVENTUALLY(!find_kthreads(victim, NULL, 0)));
	}

	/* The module also warns if a user's last heap leaves so much as a byte on the account. */
	ASSERT_TRUE(unload_module());
	EXPECT_TRUE(EVENTUALLY(free_memory() > before - (long)BALLAST));
}

TEST(mapping_alone_keeps_the_module_loaded)
{
	struct heap heap;

	if (!can_reload_module())
		SKIP(return, "KGC_MODULE is not set");
	ASSERT_EQ(0, heap_create(&heap, GIB, 0));
	ASSERT_EQ(0, heap_grow_lists(&heap, 64 * KIB, 1));
	close(heap.fd);
	close(device());
	EXPECT_EQ(-1, syscall(SYS_delete_module, "kgc", 0));
	EXPECT_EQ(EWOULDBLOCK, errno);
	EXPECT_TRUE(heap_lists_intact(&heap));
}

TEST_HARNESS_MAIN
