// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which pauses the policy picks for a program whose old generation turns over. */
#include "collector/lib/rig_test.h"

#define ENTRY_SIZE 1024
#define ENTRIES (8 * MIB / ENTRY_SIZE)

struct workload {
	uint64_t random;
	uint64_t pauses[KGC_NR_PAUSE_KINDS];
	uint64_t causes[KGC_NR_CAUSES];
	uint64_t assists;
};

static void count_pause(const struct kgc_report *report, void *data)
{
	struct workload *workload = data;

	workload->pauses[report->kind]++;
	workload->causes[report->cause]++;
	workload->assists += !!report->phases[KGC_PHASE_ASSIST].workers;
}

static void replace_entry(struct rig *rig, size_t index)
{
	struct cell *entry = rig_alloc(rig, rig->cell, ENTRY_SIZE);

	entry->value = index;
	((void **)rig->roots[0])[index] = entry;
}

static void start(struct rig *rig, struct workload *workload)
{
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_NURSERY, MIB / 2);
	rig->roots[0] = rig_alloc(rig, rig->array, ENTRIES * sizeof(void *));
	for (size_t i = 0; i < ENTRIES; i++)
		replace_entry(rig, i);
	rig_tenure(rig);
	rig_full(rig);
	kgc_on_pause(rig->heap, count_pause, workload);
	kgc_enable(rig->heap);
}

static void serve(struct rig *rig, struct workload *workload)
{
	replace_entry(rig, next_random(&workload->random) % ENTRIES);
}

static bool entries_are_whole(struct rig *rig)
{
	for (size_t i = 0; i < ENTRIES; i++)
		if (!rig_holds(rig, ((void **)rig->roots[0])[i], i))
			return false;
	return true;
}

TEST_RIG(steady_turnover_needs_no_full_pause)
{
	struct workload workload = { 0 };

	start(rig, &workload);
	for (size_t i = 0; i < 16 * ENTRIES; i++) {
		serve(rig, &workload);
		/* A marker that gets no CPU is outrun, and that is the next test's subject. */
		if (i % 1024 == 0 && rig_status(rig, cycle) == KGC_CYCLE_MARKING)
			rig_await_cycle(rig, KGC_CYCLE_MARKED);
	}
	TH_LOG("%llu young pauses, %llu cycles, %llu MiB", (__u64)workload.pauses[KGC_PAUSE_YOUNG],
	       (__u64)workload.pauses[KGC_PAUSE_REMARK], rig_status(rig, committed_bytes) >> 20);
	EXPECT_EQ(0, workload.pauses[KGC_PAUSE_FULL]);
	EXPECT_GE(workload.pauses[KGC_PAUSE_REMARK], 3);
	/* Once a remark has exceeded the goal, a young pause with that cause precedes each. */
	EXPECT_LE(workload.pauses[KGC_PAUSE_REMARK], workload.causes[KGC_CAUSE_MARKING_DONE]);
	EXPECT_GE(2 * workload.pauses[KGC_PAUSE_REMARK] + 1,
		  workload.causes[KGC_CAUSE_MARKING_DONE]);
	EXPECT_LE(rig_status(rig, committed_bytes), 6 * ENTRIES * ENTRY_SIZE);
	EXPECT_TRUE(entries_are_whole(rig));
}

TEST_RIG(full_pause_takes_over_from_an_outrun_marker_and_says_why)
{
	struct workload workload = { 0 };

	start(rig, &workload);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
	for (size_t i = 0; i < 16 * ENTRIES && !workload.pauses[KGC_PAUSE_FULL]; i++)
		serve(rig, &workload);
	EXPECT_EQ(1, workload.pauses[KGC_PAUSE_CONCURRENT_START]);
	EXPECT_EQ(1, workload.pauses[KGC_PAUSE_FULL]);
	EXPECT_EQ(1, workload.causes[KGC_CAUSE_MARKER_OUTRUN]);
	EXPECT_EQ(KGC_CYCLE_IDLE, rig_status(rig, cycle));
	EXPECT_TRUE(entries_are_whole(rig));
}

/* The room is still that of an empty heap, and would end the cycle before 39 MiB. */
TEST_RIG(marker_of_a_heap_that_has_grown_gets_longer)
{
	struct workload workload = { 0 };

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_NURSERY, MIB / 2);
	rig_set(rig, KGC_OPT_MIN_HEAP, 32 * MIB);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
	kgc_on_pause(rig->heap, count_pause, &workload);
	kgc_enable(rig->heap);
	rig->roots[0] = rig_alloc(rig, rig->array, 10 * ENTRIES * sizeof(void *));
	for (size_t i = 0; i < 10 * ENTRIES && !workload.pauses[KGC_PAUSE_FULL]; i++)
		replace_entry(rig, i);
	EXPECT_EQ(1, workload.causes[KGC_CAUSE_MARKER_OUTRUN]);
	EXPECT_GT(rig_status(rig, block_bytes), 40 * MIB);
}

TEST_RIG(without_cycles_full_pauses_bound_the_heap)
{
	struct workload workload = { 0 };

	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_NEVER);
	start(rig, &workload);
	for (size_t i = 0; i < 8 * ENTRIES; i++)
		serve(rig, &workload);
	EXPECT_EQ(0, workload.pauses[KGC_PAUSE_CONCURRENT_START]);
	EXPECT_GT(workload.causes[KGC_CAUSE_OLD_FULL], 0);
	EXPECT_GT(workload.pauses[KGC_PAUSE_YOUNG], workload.pauses[KGC_PAUSE_FULL]);
	EXPECT_LE(rig_status(rig, committed_bytes), 6 * ENTRIES * ENTRY_SIZE);
	EXPECT_TRUE(entries_are_whole(rig));
}

/* With this much garbage for each entry, young pauses are not futile. */
static void serve_wastefully(struct rig *rig, struct workload *workload)
{
	for (int i = 0; i < 15; i++)
		rig_alloc(rig, KGC_KIND_POINTER_FREE, ENTRY_SIZE);
	serve(rig, workload);
}

static void trace_slowly(struct kgc_visitor *visitor, void *object, size_t size, void *microseconds)
{
	usleep(*(useconds_t *)microseconds);
}

TEST_RIG(small_heap_whose_marker_is_slow_gets_full_pauses_in_place_of_cycles)
{
	useconds_t delay = 0;
	const struct kgc_layout slow = {
		.scan = KGC_SCAN_CALLBACK,
		.trace = trace_slowly,
		.data = &delay,
	};
	struct workload workload = { 0 };
	double began;

	rig->roots[1] = rig_alloc(rig, rig_kind(rig, &slow), sizeof(void *));
	start(rig, &workload);
	rig_set(rig, KGC_OPT_NURSERY, 0);
	rig_start_cycle(rig);
	kgc_enable(rig->heap);
	began = now();
	for (size_t i = 0; i < ENTRIES / 2; i++)
		serve_wastefully(rig, &workload);
	/* In a cycle that lasts this long, the program tenures its room over again, on any machine. */
	delay = (now() - began) * 4e6;
	rig_finish_cycle(rig);
	delay = 0;
	rig_release_marker(rig);
	kgc_enable(rig->heap);

	memset(workload.pauses, 0, sizeof(workload.pauses));
	memset(workload.causes, 0, sizeof(workload.causes));
	for (size_t i = 0; i < 4 * ENTRIES && !workload.pauses[KGC_PAUSE_FULL]; i++)
		serve_wastefully(rig, &workload);
	EXPECT_EQ(1, workload.causes[KGC_CAUSE_YOUNG_FUTILE]);
	EXPECT_EQ(0, workload.pauses[KGC_PAUSE_CONCURRENT_START]);
	EXPECT_TRUE(entries_are_whole(rig));
}

TEST_RIG(marker_that_is_far_behind_is_hurried_before_it_is_replaced)
{
	struct workload workload = { 0 };
	uint64_t nursery;

	start(rig, &workload);
	rig_set(rig, KGC_OPT_NURSERY, 0);
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_ALWAYS);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
	while (!workload.pauses[KGC_PAUSE_CONCURRENT_START])
		serve_wastefully(rig, &workload);
	nursery = rig_status(rig, budget);
	while (rig_status(rig, budget) > nursery / 16 && !workload.pauses[KGC_PAUSE_FULL])
		serve_wastefully(rig, &workload);
	EXPECT_GT(rig_status(rig, block_bytes), rig_status(rig, goal_bytes));

	rig_switch(rig, KGC_TEST_HOLD_MARKER, false);
	while (!workload.pauses[KGC_PAUSE_REMARK] && !workload.pauses[KGC_PAUSE_FULL])
		serve_wastefully(rig, &workload);
	EXPECT_EQ(0, workload.pauses[KGC_PAUSE_FULL]);
	EXPECT_GE(workload.assists, 1);
	EXPECT_TRUE(entries_are_whole(rig));
}

TEST_HARNESS_MAIN
