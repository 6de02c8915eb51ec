// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A heap inside a container: its memory, its CPU quota and its freezer. */
#include <kselftest_harness.h>

#include "lib/client.h"

FIXTURE(cgroup)
{
	struct heap heap;
	long *pauses;
};

FIXTURE_SETUP(cgroup)
{
	if (!cgroup_create())
		SKIP(return, "cannot make a cgroup with the memory and cpu controllers");
	self->pauses = shared(sizeof(*self->pauses));
}

FIXTURE_TEARDOWN(cgroup)
{
	cgroup_remove();
}

static long charged(void)
{
	return cgroup_read("memory.current", "");
}

TEST_F(cgroup, chunks_and_metadata_are_charged_to_the_owner_and_refunded)
{
	EXPECT_CHILD(spawn()) {
		long before;

		/* The charges follow an owner that is moved after it has made its heap. */
		CHECK(!heap_create(&self->heap, GIB, 0) && cgroup_enter());
		CHECK(heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB));
		CHECK(charged() >= (long)(8 * MIB) && !heap_grow_lists(&self->heap, 16 * KIB, 1));
		before = charged();
		CHECK(!heap_add_links(&self->heap, 2 * MIB / LINK_BYTES));
		CHECK(charged() >= before + (long)(2 * MIB));
	}
	EXPECT_TRUE(EVENTUALLY(charged() < (long)(2 * MIB)));
}

TEST_F(cgroup, heap_at_memory_max_reports_enomem_and_the_program_lives_on)
{
	ASSERT_TRUE(cgroup_write("memory.max", "24M"));
	cgroup_write("memory.swap.max", "0");
	EXPECT_CHILD(spawn()) {
		CHECK(cgroup_enter() && !heap_create(&self->heap, GIB, 0));
		CHECK(!heap_use_gang(&self->heap, 2) && !heap_grow_lists(&self->heap, MIB, 2));
		while (heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, MIB))
			;
		CHECK(errno == ENOMEM && STATUS(&self->heap, committed_bytes) >= 12 * MIB);

		/* More than a chunk is left for the program's own needs. */
		memset(shared(3 * MIB), 1, 3 * MIB);
		CHECK(!heap_pause(&self->heap, KGC_PAUSE_FULL) && heap_lists_intact(&self->heap));
		_exit(!heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, MIB));
	}
	EXPECT_EQ(0, cgroup_read("memory.events", "\noom "));
}

/* Returns once the child's pauses have been helped. */
static pid_t spawn_collector(FIXTURE_DATA(cgroup) * self, __u32 flags)
{
	struct heap *heap = &self->heap;
	struct donor donor = {};
	pid_t child = spawn();

	if (child) {
		CHECK(EVENTUALLY(__atomic_load_n(self->pauses, __ATOMIC_RELAXED)));
		return child;
	}

	CHECK(cgroup_enter() && !heap_create(heap, GIB, flags) && !heap_use_gang(heap, 2));
	CHECK(!heap_grow_lists(heap, 512 * KIB, 1));
	if (flags & KGC_HEAP_DONATED)
		donor_start(&donor, heap);
	for (;;) {
		CHECK(!heap_cycle(heap) && !heap_pause(heap, KGC_PAUSE_FULL));
		__atomic_add_fetch(self->pauses, heap->report.workers > 1, __ATOMIC_RELAXED);
	}
}

static void expect_freeze_and_thaw(struct __test_metadata *_metadata, FIXTURE_DATA(cgroup) * self,
				   __u32 flags)
{
	pid_t child = spawn_collector(self, flags);

	for (int round = 0; round < 3; round++) {
		long pauses;

		ASSERT_TRUE(cgroup_write("cgroup.freeze", "1"));
		ASSERT_TRUE(EVENTUALLY(cgroup_read("cgroup.events", "frozen ") == 1));
		pauses = *self->pauses;
		ASSERT_TRUE(cgroup_write("cgroup.freeze", "0"));
		ASSERT_TRUE(
			EVENTUALLY(__atomic_load_n(self->pauses, __ATOMIC_RELAXED) > pauses + 1));
	}
	EXPECT_TRUE(kill_and_reap(child));
}

TEST_F(cgroup, freezes_and_thaws_with_kthreads)
{
	expect_freeze_and_thaw(_metadata, self, 0);
}

TEST_F(cgroup, freezes_and_thaws_with_donated_workers)
{
	expect_freeze_and_thaw(_metadata, self, KGC_HEAP_DONATED);
}

TEST_F(cgroup, donated_workers_run_within_the_cpu_quota)
{
	pid_t child;

	ASSERT_TRUE(cgroup_write("cpu.max", "25000 50000"));
	child = spawn_collector(self, KGC_HEAP_DONATED);
	EXPECT_TRUE(EVENTUALLY(cgroup_read("cpu.stat", "nr_throttled ") > 2));
	EXPECT_EQ(0, find_kthreads(child, NULL, 0));
	EXPECT_TRUE(kill_and_reap(child));
}

TEST_HARNESS_MAIN
