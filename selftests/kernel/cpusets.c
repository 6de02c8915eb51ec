// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A move between cpusets takes the process's mmap lock while it keeps every task from starting or
 * ending, and a change of cpusets rewrites the CPU masks of kthreads.
 */
#include <kselftest_harness.h>

#include "lib/client.h"

#define ROOT "/sys/fs/cgroup"
/* Each has the one CPU of its number. */
#define CPUSET ROOT "/kgc-selftest-cpu%d"
#define WORKERS 3
#define ROUNDS 8

static bool cpuset_write(int cpu, const char *file, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CPUSET "/%s", cpu, file);
	return write_file(path, text);
}

static bool cpuset_create(int cpu)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CPUSET, cpu);
	return !mkdir(path, 0755) && cpuset_write(cpu, "cpuset.cpus", cpu ? "1" : "0");
}

static bool cpuset_remove(int cpu)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CPUSET, cpu);
	return !rmdir(path) || errno == ENOENT;
}

static bool move(pid_t pid, int cpu)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	return cpuset_write(cpu, "cgroup.procs", text);
}

static bool set_partition(int cpu, const char *type)
{
	char path[PATH_MAX], text[128];

	snprintf(path, sizeof(path), CPUSET "/cpuset.cpus.partition", cpu);
	return write_file(path, type) && read_file(path, text, sizeof(text)) &&
	       !strstr(text, "invalid");
}

FIXTURE(cpusets)
{
	struct heap heap;
};

FIXTURE_SETUP(cpusets)
{
	if (!getenv("KGC_GUEST"))
		SKIP(return, "takes CPUs from every process, so it runs only in a guest");
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2 ||
	    !write_file(ROOT "/cgroup.subtree_control", "+cpuset"))
		SKIP(return, "needs two CPUs and the cpuset controller");
	ASSERT_TRUE(cpuset_create(0) && cpuset_create(1));
}

FIXTURE_TEARDOWN(cpusets)
{
	write_file(ROOT "/cgroup.procs", "0");
	/* A partition that is only removed gives its CPU back some time later. */
	set_partition(1, "member");
	EXPECT_TRUE(EVENTUALLY(cpuset_remove(0) && cpuset_remove(1)));
}

static void start_kthreads(struct heap *heap)
{
	CHECK(!heap_create(heap, 64 * MIB, 0) && !heap_use_gang(heap, WORKERS));
	CHECK(!heap_grow_lists(heap, 16 * KIB, 1) && !heap_pause(heap, KGC_PAUSE_FULL));
}

static void unmap_last(struct heap *heap)
{
	CHECK(!close(heap->fd) && !munmap(heap->base, KGC_SPAN(heap->reserved)));
}

static void close_last(struct heap *heap)
{
	CHECK(!munmap(heap->base, KGC_SPAN(heap->reserved)) && !close(heap->fd));
}

static void map_over_it(struct heap *heap)
{
	CHECK(!close(heap->fd));
	CHECK(mmap(heap->base, KGC_SPAN(heap->reserved), PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == heap->base);
}

static void unmap_in_a_cycle(struct heap *heap)
{
	CHECK(!heap_pause(heap, KGC_PAUSE_CONCURRENT_START));
	unmap_last(heap);
}

/* Returns whether a child that is moved all the while gets through, and leaves no kthread. */
static bool destroy_while_moved(void (*destroy)(struct heap *heap))
{
	pid_t child = spawn(), ended;
	int status, cpu = 0;

	if (!child) {
		for (int round = 0; round < ROUNDS; round++) {
			struct heap heap;

			start_kthreads(&heap);
			destroy(&heap);
		}
		_exit(0);
	}
	while (!(ended = waitpid(child, &status, WNOHANG))) {
		cpu = !cpu;
		CHECK(move(child, cpu) || errno == ESRCH);
	}
	return ended == child && !status && EVENTUALLY(!find_kthreads(child, NULL, 0));
}

TEST_F(cpusets, moved_process_can_destroy_heaps_by_munmap)
{
	EXPECT_TRUE(destroy_while_moved(unmap_last));
}

TEST_F(cpusets, moved_process_can_destroy_heaps_by_close)
{
	EXPECT_TRUE(destroy_while_moved(close_last));
}

TEST_F(cpusets, moved_process_can_destroy_heaps_by_mapping_over_them)
{
	EXPECT_TRUE(destroy_while_moved(map_over_it));
}

TEST_F(cpusets, moved_process_can_destroy_heaps_that_are_being_marked)
{
	EXPECT_TRUE(destroy_while_moved(unmap_in_a_cycle));
}

static bool next_job_has_our_mask(struct heap *heap)
{
	pid_t kthreads[WORKERS];
	cpu_set_t ours, theirs;

	CHECK(!heap_pause(heap, KGC_PAUSE_FULL) && !sched_getaffinity(0, sizeof(ours), &ours));
	CHECK(find_kthreads(getpid(), kthreads, WORKERS) == WORKERS - 1);
	for (int i = 0; i < WORKERS - 1; i++) {
		CHECK(!sched_getaffinity(kthreads[i], sizeof(theirs), &theirs));
		if (!CPU_EQUAL(&ours, &theirs))
			return false;
	}
	return true;
}

TEST_F(cpusets, kthreads_follow_their_owner_from_cpuset_to_cpuset)
{
	start_kthreads(&self->heap);
	for (int cpu = 0; cpu < 2; cpu++) {
		ASSERT_TRUE(move(0, cpu));
		EXPECT_TRUE(next_job_has_our_mask(&self->heap));
	}
	ASSERT_TRUE(cpuset_write(1, "cpuset.cpus", "0-1"));
	EXPECT_TRUE(next_job_has_our_mask(&self->heap));
}

TEST_F(cpusets, kthreads_keep_their_mask_when_a_partition_comes_and_goes)
{
	ASSERT_TRUE(move(0, 0));
	start_kthreads(&self->heap);
	ASSERT_TRUE(set_partition(1, "root") && set_partition(1, "member"));
	EXPECT_TRUE(next_job_has_our_mask(&self->heap));
}

TEST_F(cpusets, kthreads_stay_with_an_owner_whose_cpuset_becomes_a_partition)
{
	ASSERT_TRUE(move(0, 1));
	start_kthreads(&self->heap);
	ASSERT_TRUE(set_partition(1, "root"));
	EXPECT_TRUE(next_job_has_our_mask(&self->heap));
	ASSERT_TRUE(set_partition(1, "member"));
	EXPECT_TRUE(next_job_has_our_mask(&self->heap));
}

TEST_HARNESS_MAIN
