// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An owner that is killed at the worst moment leaves nothing behind. */
#include <kselftest_harness.h>
#include <sys/syscall.h>

#include "lib/client.h"
#include "lib/module.h"
#include "lib/system.h"

#define BALLAST (12 * MIB)
#define VICTIMS 3

FIXTURE(unload)
{
	int *busy; /* counts the pauses that the victim has begun */
};

FIXTURE_VARIANT(unload)
{
	__u32 flags;
	enum kgc_pause_kind kind;
};

FIXTURE_VARIANT_ADD(unload, in_mid_collection){ 0, KGC_PAUSE_FULL };
FIXTURE_VARIANT_ADD(unload, in_mid_cycle){ 0, KGC_PAUSE_CONCURRENT_START };
FIXTURE_VARIANT_ADD(unload, in_mid_copy){ KGC_HEAP_MOVING, KGC_PAUSE_YOUNG };

FIXTURE_SETUP(unload)
{
	if (!can_reload_module())
		SKIP(return, "KGC_MODULE is not set");
	self->busy = shared(sizeof(*self->busy));
}

FIXTURE_TEARDOWN(unload)
{
	if (can_reload_module() && access(KGC_DEVICE, F_OK))
		ASSERT_TRUE(load_module());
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

static void be_busy(const FIXTURE_VARIANT(unload) * variant, int *busy)
{
	struct heap heap;

	CHECK(!heap_create(&heap, GIB, variant->flags) && !heap_use_gang(&heap, 3));
	heap.roots.objects[0] = heap_alloc(&heap, KGC_KIND_POINTER_FREE, BALLAST);
	CHECK(!heap_grow_lists(&heap, 2 * MIB, 1));

	if (variant->kind == KGC_PAUSE_CONCURRENT_START) {
		start_marking(&heap);
		__atomic_store_n(busy, VICTIMS, __ATOMIC_RELAXED);
		raise(SIGKILL);
	}
	for (;;) {
		__atomic_fetch_add(busy, 1, __ATOMIC_RELAXED);
		CHECK(!heap_pause(&heap, variant->kind));
	}
}

TEST_F(unload, killed_owner_leaves_no_thread_no_memory_and_no_hold_on_the_module)
{
	long before = free_memory();

	for (int i = 0; i < VICTIMS; i++) {
		pid_t victim;

		*self->busy = 0;
		victim = spawn();
		if (!victim)
			be_busy(variant, self->busy);
		ASSERT_TRUE(EVENTUALLY(__atomic_load_n(self->busy, __ATOMIC_RELAXED) > i));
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
