// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Kthreads and donated workers. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define WORKERS 3
#define SWITCHES "\nvoluntary_ctxt_switches:"

FIXTURE(gang)
{
	struct heap heap;
	pid_t kthreads[WORKERS];
};

FIXTURE_SETUP(gang)
{
}

FIXTURE_TEARDOWN(gang)
{
	restore_parameters();
}

static bool make_heap(struct heap *heap, __u32 flags)
{
	return !heap_create(heap, GIB, flags) && !heap_use_gang(heap, WORKERS) &&
	       !heap_grow_lists(heap, MIB, 1);
}

static bool is_helped(struct heap *heap)
{
	return EVENTUALLY(!heap_pause(heap, KGC_PAUSE_FULL) && heap->report.workers > 1) &&
	       heap_lists_intact(heap);
}

TEST_F(gang, kthreads_start_when_first_needed_and_stop_with_the_heap)
{
	ASSERT_TRUE(make_heap(&self->heap, 0));
	EXPECT_EQ(0, find_kthreads(getpid(), NULL, 0));
	EXPECT_TRUE(is_helped(&self->heap));
	EXPECT_EQ(WORKERS - 1, find_kthreads(getpid(), NULL, 0));
	heap_destroy(&self->heap);
	EXPECT_TRUE(EVENTUALLY(!find_kthreads(getpid(), NULL, 0)));
}

static bool is_asleep(pid_t task)
{
	char path[64], text[1024];

	snprintf(path, sizeof(path), "/proc/%d/wchan", task);
	/* The file says "0" until the task is off its run queue. */
	return read_file(path, text, sizeof(text)) && text[0] != '0';
}

TEST_F(gang, idle_kthreads_neither_run_nor_wake)
{
	long ticks, sleeps;

	ASSERT_TRUE(make_heap(&self->heap, 0) && is_helped(&self->heap));
	ASSERT_EQ(WORKERS - 1, find_kthreads(getpid(), self->kthreads, WORKERS));
	usleep(200000);
	ASSERT_TRUE(EVENTUALLY(is_asleep(self->kthreads[0])));
	ticks = cpu_ticks(self->kthreads[0]);
	sleeps = task_number(self->kthreads[0], "status", SWITCHES);
	usleep(300000);
	EXPECT_EQ(ticks, cpu_ticks(self->kthreads[0]));
	EXPECT_EQ(sleeps, task_number(self->kthreads[0], "status", SWITCHES));
}

TEST_F(gang, kthreads_follow_the_owners_cpu_mask_and_nice_value)
{
	cpu_set_t masks[2], theirs;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(masks[1]), &masks[1]));
	CPU_ZERO(&masks[0]);
	CPU_SET(sched_getcpu(), &masks[0]);
	ASSERT_TRUE(make_heap(&self->heap, 0));

	for (int round = 0; round < 2; round++) {
		ASSERT_EQ(0, sched_setaffinity(0, sizeof(theirs), &masks[round]));
		ASSERT_EQ(0, setpriority(PRIO_PROCESS, 0, 5 + round));
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
		ASSERT_EQ(WORKERS - 1, find_kthreads(getpid(), self->kthreads, WORKERS));

		for (int i = 0; i < WORKERS - 1; i++) {
			ASSERT_EQ(0, sched_getaffinity(self->kthreads[i], sizeof(theirs), &theirs));
			EXPECT_TRUE(CPU_EQUAL(&masks[round], &theirs));
			EXPECT_EQ(5 + round, getpriority(PRIO_PROCESS, self->kthreads[i]));
		}
	}
}

TEST_F(gang, donated_heap_is_helped_by_its_own_threads_only)
{
	struct donor donor;

	ASSERT_TRUE(make_heap(&self->heap, KGC_HEAP_DONATED));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(1, self->heap.report.workers);

	donor_start(&donor, &self->heap);
	EXPECT_TRUE(is_helped(&self->heap));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_CONCURRENT_START));
	EXPECT_TRUE(EVENTUALLY(STATUS(&self->heap, cycle) == KGC_CYCLE_MARKED));
	EXPECT_EQ(0, find_kthreads(getpid(), NULL, 0));
	EXPECT_EQ(0, donor_dismiss(&donor));
}

TEST_F(gang, parameter_allows_only_donated_workers)
{
	struct donor donor;

	ASSERT_TRUE(make_heap(&self->heap, 0) && is_helped(&self->heap));
	ASSERT_TRUE(set_parameter("donated_only", "1"));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(1, self->heap.report.workers);
	EXPECT_TRUE(EVENTUALLY(!find_kthreads(getpid(), NULL, 0)));

	donor_start(&donor, &self->heap);
	EXPECT_TRUE(is_helped(&self->heap));
	EXPECT_EQ(0, donor_dismiss(&donor));
}

static void ignore(int signal)
{
}

TEST_F(gang, signal_handler_ends_a_donation)
{
	struct donor donor;

	signal(SIGUSR1, ignore);
	ASSERT_TRUE(make_heap(&self->heap, KGC_HEAP_DONATED));
	donor_start(&donor, &self->heap);
	ASSERT_TRUE(is_helped(&self->heap));
	ASSERT_EQ(0, pthread_kill(donor.thread, SIGUSR1));
	ASSERT_EQ(0, pthread_join(donor.thread, NULL));
	EXPECT_EQ(-EINTR, donor.result);
}

TEST_HARNESS_MAIN
