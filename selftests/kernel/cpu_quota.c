// SPDX-License-Identifier: GPL-2.0 OR MIT
/* No quota covers a kthread, so a heap whose owner has one is collected by the owner's threads. */
#include <kgc.h>
#include <kselftest_harness.h>

#include "lib/client.h"

#define WORKERS 3
#define QUOTA "80000 100000"
#define INNER "/sys/fs/cgroup/kgc-selftest/inner"

FIXTURE(quota)
{
	struct heap heap;
};

FIXTURE_SETUP(quota)
{
	if (!cgroup_create())
		SKIP(return, "cannot make a cgroup with the memory and cpu controllers");
}

FIXTURE_TEARDOWN(quota)
{
	rmdir(INNER);
	cgroup_remove();
}

static void make_heap(struct heap *heap)
{
	CHECK(!heap_create(heap, GIB, 0) && !heap_use_gang(heap, WORKERS) &&
	      !heap_grow_lists(heap, MIB, 1));
}

static bool pause_leaves_kthreads(struct heap *heap, int count)
{
	CHECK(!heap_pause(heap, KGC_PAUSE_FULL) && heap_lists_intact(heap));
	CHECK(STATUS(heap, cpu_limited) == !count && (count || heap->report.workers == 1));
	return EVENTUALLY(find_kthreads(getpid(), NULL, 0) == count);
}

TEST_F(quota, kthreads_go_when_a_quota_is_set_and_return_when_it_is_lifted)
{
	EXPECT_CHILD(spawn()) {
		CHECK(cgroup_enter());
		make_heap(&self->heap);
		CHECK(pause_leaves_kthreads(&self->heap, WORKERS - 1));
		CHECK(cgroup_write("cpu.max", QUOTA));
		CHECK(pause_leaves_kthreads(&self->heap, 0));
		CHECK(!heap_pause(&self->heap, KGC_PAUSE_CONCURRENT_START));
		CHECK(!find_kthreads(getpid(), NULL, 0));
		CHECK(cgroup_write("cpu.max", "max"));
		CHECK(pause_leaves_kthreads(&self->heap, WORKERS - 1));
	}
}

TEST_F(quota, kthreads_go_when_the_owner_is_moved_below_a_quota)
{
	ASSERT_TRUE(cgroup_write("cpu.max", QUOTA) &&
		    cgroup_write("cgroup.subtree_control", "+cpu"));
	ASSERT_EQ(0, mkdir(INNER, 0755));
	EXPECT_CHILD(spawn()) {
		make_heap(&self->heap);
		CHECK(pause_leaves_kthreads(&self->heap, WORKERS - 1));
		CHECK(cgroup_write("inner/cgroup.procs", "0"));
		CHECK(pause_leaves_kthreads(&self->heap, 0));
	}
}

static bool pause_is_helped(struct kgc_heap *heap, struct kgc_thread *thread)
{
	struct kgc_report report;

	CHECK(!kgc_collect(thread, KGC_PAUSE_FULL, 0));
	kgc_heap_report(heap, &report, sizeof(report));
	return report.workers > 1;
}

TEST_F(quota, library_lends_its_own_threads_without_being_asked)
{
	EXPECT_CHILD(spawn()) {
		struct kgc_heap *heap = kgc_heap_create(NULL);
		struct kgc_thread *thread = heap ? kgc_attach(heap, 0) : NULL;
		void **volatile table;

		CHECK(thread && !kgc_heap_set(heap, KGC_OPT_WORKERS, WORKERS));
		table = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, MIB);
		for (size_t i = 0; i < MIB / sizeof(*table); i++)
			table[i] = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, 16);
		CHECK(EVENTUALLY(pause_is_helped(heap, thread)));
		CHECK(cgroup_write("cpu.max", QUOTA) && cgroup_enter());
		CHECK(EVENTUALLY(pause_is_helped(heap, thread)));
		CHECK(EVENTUALLY(!find_kthreads(getpid(), NULL, 0)) && table[0]);
	}
}

TEST_HARNESS_MAIN
