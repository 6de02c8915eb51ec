// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Code units and metadata groups: when they are roots, and when they die. */
#include "collector/lib/rig_test.h"

/* The second pointer is not aligned, as in machine code. */
static const uint32_t offsets[] = { 2, 8, 21 };

struct unit {
	char code[64];
	unsigned int unloaded;
};

struct group {
	void *roots[2];
	unsigned int unloaded;
};

/* A fiber's stack, which says what is running. */
static void *stack[4];

static void report_stack(struct kgc_visitor *visitor, void *data)
{
	kgc_visit_range(visitor, stack, stack + ARRAY_SIZE(stack), KGC_RANGE_THREAD);
}

static void count_unload(void *start, void *counter)
{
	++*(unsigned int *)counter;
}

static void *embedded(const struct unit *unit, int index)
{
	void *pointer;

	memcpy(&pointer, unit->code + offsets[1 + index], sizeof(pointer));
	return pointer;
}

static void embed(struct unit *unit, int index, void *pointer)
{
	memcpy(unit->code + offsets[1 + index], &pointer, sizeof(pointer));
}

/* With the cells 0 and 1 in it. */
static void add_unit(struct rig *rig, struct unit *unit, unsigned int flags)
{
	struct kgc_code code = { .start = unit->code,
				 .end = unit->code + sizeof(unit->code),
				 .offsets = offsets,
				 .flags = flags,
				 .unload = count_unload,
				 .data = &unit->unloaded };

	memset(unit, 0, sizeof(*unit));
	embed(unit, 0, rig_cell(rig, 0));
	embed(unit, 1, rig_cell(rig, 1));
	rig_set(rig, KGC_OPT_UNLOADING, 1);
	kgc_on_roots(rig->heap, report_stack, NULL);
	CHECK(!kgc_add_code(rig->heap, &code));
}

static bool unit_is_whole(const struct rig *rig, const struct unit *unit)
{
	return !unit->unloaded && rig_holds(rig, embedded(unit, 0), 0) &&
	       rig_holds(rig, embedded(unit, 1), 1);
}

/* With the cell 0 in it. */
static void add_group(struct rig *rig, struct group *group, void *holder)
{
	struct kgc_metadata metadata = { .start = group->roots,
					 .end = group->roots + ARRAY_SIZE(group->roots),
					 .holder = holder,
					 .unload = count_unload,
					 .data = &group->unloaded };

	*group = (struct group){ .roots = { rig_cell(rig, 0) } };
	rig_set(rig, KGC_OPT_UNLOADING, 1);
	CHECK(!kgc_add_metadata(rig->heap, &metadata));
}

TEST_RIG(all_are_roots_in_young_pauses_and_while_unloading_is_off)
{
	struct group group;
	struct unit unit;

	add_unit(rig, &unit, 0);
	add_group(rig, &group, rig_cell(rig, 9));
	rig_tenure(rig);
	rig_set(rig, KGC_OPT_UNLOADING, 0);
	rig_full(rig);
	rig_cycle(rig);
	EXPECT_TRUE(unit_is_whole(rig, &unit));
	EXPECT_TRUE(rig_holds(rig, group.roots[0], 0));
	EXPECT_EQ(0, group.unloaded);
}

TEST_RIG(running_unit_is_not_hidden_by_one_inside_it)
{
	static const uint32_t no_offsets[] = { 0 };
	struct unit outer;
	struct kgc_code inner = { .start = outer.code + 40,
				  .end = outer.code + 48,
				  .offsets = no_offsets };

	add_unit(rig, &outer, 0);
	ASSERT_EQ(0, kgc_add_code(rig->heap, &inner));
	stack[0] = outer.code + 56;
	rig_full(rig);
	stack[0] = NULL;
	EXPECT_TRUE(unit_is_whole(rig, &outer));
}

static void unit_lifetime(struct __test_metadata *_metadata, struct rig *rig,
			  void (*collect)(struct rig *rig))
{
	struct unit running, idle;

	add_unit(rig, &running, 0);
	add_unit(rig, &idle, 0);
	stack[1] = running.code + sizeof(running.code) - 1;
	rig->roots[0] = embedded(&idle, 0);
	rig->roots[1] = embedded(&idle, 1);
	rig_tenure(rig);
	collect(rig);
	EXPECT_TRUE(unit_is_whole(rig, &running));
	EXPECT_TRUE(unit_is_whole(rig, &idle));

	rig->roots[1] = NULL;
	collect(rig);
	EXPECT_EQ(1, rig->report.unloaded);
	EXPECT_EQ(1, idle.unloaded);
	EXPECT_TRUE(unit_is_whole(rig, &running));

	/* Only a stack says that code is running. */
	rig->roots[0] = stack[1];
	stack[1] = NULL;
	collect(rig);
	EXPECT_EQ(1, running.unloaded);
	EXPECT_EQ(1, idle.unloaded);
	EXPECT_EQ(0, rig_count_objects(rig));
}

TEST_RIG(full_pause_unloads_an_idle_unit_with_a_dead_object)
{
	unit_lifetime(_metadata, rig, rig_full);
}

TEST_RIG(remark_unloads_an_idle_unit_with_a_dead_object)
{
	unit_lifetime(_metadata, rig, rig_cycle);
}

static void group_lifetime(struct __test_metadata *_metadata, struct rig *rig,
			   void (*collect)(struct rig *rig))
{
	struct cell *holder = rig_cell(rig, 9), *inner_holder = rig_cell(rig, 9);
	struct group strong, inner, outer;

	add_group(rig, &strong, NULL);
	add_group(rig, &inner, inner_holder);
	add_group(rig, &outer, holder);
	outer.roots[1] = inner_holder;
	inner.roots[1] = holder;
	rig->roots[0] = holder;
	rig_tenure(rig);
	collect(rig);
	EXPECT_EQ(0, rig->report.unloaded);
	EXPECT_TRUE(rig_holds(rig, inner.roots[0], 0));

	rig->roots[0] = NULL;
	collect(rig);
	EXPECT_EQ(1, inner.unloaded);
	EXPECT_EQ(1, outer.unloaded);
	EXPECT_EQ(0, strong.unloaded);
	EXPECT_TRUE(rig_holds(rig, strong.roots[0], 0));
	EXPECT_EQ(1, rig_count_objects(rig));
}

TEST_RIG(full_pause_unloads_groups_that_only_hold_each_other)
{
	group_lifetime(_metadata, rig, rig_full);
}

TEST_RIG(remark_unloads_groups_that_only_hold_each_other)
{
	group_lifetime(_metadata, rig, rig_cycle);
}

TEST_RIG(remark_rescans_running_units_and_live_groups)
{
	struct cell *hidden = rig_cell(rig, 5);
	struct group group;
	struct unit unit;

	rig->roots[0] = rig_cell(rig, 9);
	rig->roots[1] = hidden;
	add_unit(rig, &unit, 0);
	add_group(rig, &group, rig->roots[0]);
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	stack[0] = unit.code;
	group.roots[1] = hidden;
	rig_finish_cycle(rig);
	EXPECT_TRUE(unit_is_whole(rig, &unit));
	EXPECT_TRUE(rig_holds(rig, hidden, 5));
}

static void prepare_race(struct rig *rig, struct unit *unit)
{
	add_unit(rig, unit, 0);
	rig_set(rig, KGC_OPT_WORKERS, 4);
	rig_tenure(rig);
	stack[0] = unit->code;
	rig_switch(rig, KGC_TEST_DELAY_THREAD_ROOTS | KGC_TEST_WAKE_ALWAYS, true);
}

/* A cycle for which the unit runs at the concurrent start only. */
static void race(struct rig *rig, struct unit *unit, struct kgc_report *start)
{
	stack[0] = unit->code;
	rig_start_cycle(rig);
	*start = rig->report;
	stack[0] = NULL;
	rig_mark(rig);
	rig_finish_cycle(rig);
}

/* The race needs a second worker to turn up during the delay, so it is run until one has. */
#define TRIES 100

TEST_RIG(barrier_keeps_the_objects_of_a_running_unit)
{
	struct kgc_report start = { 0 };
	struct unit unit;

	prepare_race(rig, &unit);
	for (int i = 0; i < TRIES && start.phases[KGC_PHASE_UNIT_BARRIER].workers < 2; i++) {
		race(rig, &unit, &start);
		ASSERT_TRUE(unit_is_whole(rig, &unit));
	}
	EXPECT_GE(start.phases[KGC_PHASE_UNIT_BARRIER].workers, 2);
	EXPECT_GT(start.phases[KGC_PHASE_UNIT_BARRIER].max_ns, 0);
}

TEST_RIG(without_the_barrier_a_running_unit_loses_its_objects)
{
	struct kgc_report start;
	struct unit unit;

	prepare_race(rig, &unit);
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_switch(rig, KGC_TEST_NO_UNIT_BARRIER, true);
	for (int i = 0; i < TRIES && !unit.unloaded; i++)
		race(rig, &unit, &start);
	EXPECT_EQ(1, unit.unloaded);
	EXPECT_FALSE(rig_is_live(rig, embedded(&unit, 0)));
}

TEST_RIG(barrier_exists_only_in_a_concurrent_start_that_unloads)
{
	const struct kgc_phase_report *barrier = &rig->report.phases[KGC_PHASE_UNIT_BARRIER];
	struct unit unit;

	add_unit(rig, &unit, 0);
	stack[0] = unit.code;
	rig_young(rig);
	EXPECT_EQ(0, barrier->workers);
	rig_start_cycle(rig);
	EXPECT_GT(barrier->workers, 0);
	rig_finish_cycle(rig);
	EXPECT_EQ(0, barrier->workers);
	rig_full(rig);
	EXPECT_EQ(0, barrier->workers);
	rig_set(rig, KGC_OPT_UNLOADING, 0);
	rig_start_cycle(rig);
	EXPECT_EQ(0, barrier->workers);
}

TEST_MOVING(units_and_groups_follow_their_objects)
{
	struct unit unit, read_only, before, fixed;
	struct group group;
	void *member;

	rig->roots[0] = rig_cell(rig, 9);
	add_unit(rig, &unit, 0);
	add_unit(rig, &read_only, KGC_UNIT_READ_ONLY);
	add_group(rig, &group, rig->roots[0]);
	before = unit;
	fixed = read_only;
	member = group.roots[0];
	rig_young(rig);
	EXPECT_NE(embedded(&before, 1), embedded(&unit, 1));
	EXPECT_NE(member, group.roots[0]);
	EXPECT_EQ(0, memcmp(fixed.code, read_only.code, sizeof(fixed.code)));
	rig_tenure(rig);
	EXPECT_TRUE(unit_is_whole(rig, &unit));
	EXPECT_TRUE(unit_is_whole(rig, &read_only));

	/* The group knows its holder at the new address. */
	rig_full(rig);
	EXPECT_EQ(0, group.unloaded);
	EXPECT_TRUE(rig_holds(rig, group.roots[0], 0));
	rig->roots[0] = NULL;
	rig_full(rig);
	EXPECT_EQ(1, group.unloaded);
}

TEST_HARNESS_MAIN
