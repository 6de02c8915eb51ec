// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a young pause leaves alone, and that it loses nothing by that. */
#include "collector/lib/rig_test.h"

#define COUNT 4096

static unsigned int self_contained(struct rig *rig)
{
	return rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK,
						   .flags = KGC_KIND_SELF_CONTAINED,
						   .trace = rig_trace_cell,
						   .data = rig });
}

/* In the first root. */
static struct cell **table_of(struct rig *rig, unsigned int kind)
{
	struct cell **table = rig_alloc(rig, rig->array, COUNT * sizeof(*table));

	rig->roots[0] = table;
	for (size_t i = 0; i < COUNT; i++) {
		table[i] = rig_alloc(rig, kind, sizeof(struct cell));
		table[i]->value = i;
	}
	return table;
}

TEST_RIG(clean_chunks_leave_the_harvest_and_come_back_when_written)
{
	const size_t bytes = 64 * MIB, pages = bytes / KGC_PAGE_SIZE;
	void **array = rig_alloc(rig, rig->array, bytes);

	rig->roots[0] = array;
	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (size_t page = 0; page < pages; page++)
		array[page * PAGE_WORDS] = array;
	rig_tenure(rig);
	for (int pauses = 0; pauses < 32; pauses++)
		rig_young(rig);
	if (!rig_status(rig, tracked))
		SKIP(return, "needs dirty bits");
	EXPECT_LE(rig_work(rig, KGC_PHASE_HARVEST), pages / 2);

	for (size_t chunk = 0; chunk < bytes / KGC_CHUNK_SIZE; chunk++)
		array[chunk * KGC_CHUNK_SIZE / sizeof(*array) + 1] = rig_cell(rig, chunk);
	rig_young(rig);
	for (size_t chunk = 0; chunk < bytes / KGC_CHUNK_SIZE; chunk++)
		EXPECT_TRUE(
			rig_holds(rig, array[chunk * KGC_CHUNK_SIZE / sizeof(*array) + 1], chunk));
}

/* A dead cell shares a card with a live one, and must not be scanned with it. */
TEST_RIG(young_pauses_go_on_while_the_sweep_is_outstanding)
{
	struct cell **table = table_of(rig, rig->cell), *dead, *bait;

	rig_tenure(rig);
	rig_switch(rig, KGC_TEST_HOLD_SWEEP, true);
	dead = table[1];
	table[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	rig->roots[1] = rig_cell(rig, 0);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);

	bait = rig_cell(rig, 1);
	dead->other = bait;
	table[0]->other = rig_cell(rig, 2);
	rig_young(rig);
	ASSERT_EQ(KGC_CYCLE_SWEEPING, rig_status(rig, cycle));
	EXPECT_FALSE(rig_is_live(rig, bait));
	rig_young(rig);
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, table[0]->other, 2));

	rig_switch(rig, KGC_TEST_HOLD_SWEEP | KGC_TEST_HOLD_MARKER, false);
	rig_await_cycle(rig, KGC_CYCLE_IDLE);
	EXPECT_FALSE(rig_is_live(rig, dead));
	EXPECT_TRUE(rig_holds(rig, table[0]->other, 2));
	rig_pause(rig, KGC_PAUSE_VERIFY, 0);
}

TEST_RIG(verifier_finds_a_pointer_to_what_awaits_the_sweep)
{
	struct cell **table = table_of(rig, rig->cell), *dead = table[1];

	rig_tenure(rig);
	rig_switch(rig, KGC_TEST_HOLD_SWEEP, true);
	table[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);

	table[0]->other = dead;
	EXPECT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	ASSERT_EQ(KGC_CYCLE_SWEEPING, rig_status(rig, cycle));
	table[0]->other = NULL;
	rig_young(rig);
}

/* Each cell's other is a cell with its value. */
TEST_RIG(random_changes_during_an_outstanding_sweep_lose_nothing)
{
	struct cell **table = table_of(rig, rig->cell);
	unsigned int unswept_pauses = 0;
	uint64_t random = 1;

	rig_switch(rig, KGC_TEST_HOLD_SWEEP | KGC_TEST_COOL_EAGERLY, true);
	for (int step = 0; step < 120; step++) {
		for (int change = 0; change < 64; change++) {
			size_t i = next_random(&random) % COUNT;

			if (change % 4 == 0 && table[i]->other)
				CHECK(!kgc_free(rig->heap, table[i]->other));
			if (change % 4 == 1)
				table[i] = rig_cell(rig, i);
			table[i]->other = rig_cell(rig, i);
		}
		if (step % 8 == 3) {
			rig_start_cycle(rig);
			rig_mark(rig);
			rig_pause(rig, KGC_PAUSE_REMARK, 0);
		} else {
			rig_young(rig);
			unswept_pauses += rig_status(rig, cycle) == KGC_CYCLE_SWEEPING;
		}
		for (size_t i = 0; i < COUNT; i++)
			ASSERT_TRUE(rig_holds(rig, table[i], i) &&
				    (!table[i]->other || rig_holds(rig, table[i]->other, i)));
	}
	EXPECT_GT(unswept_pauses, 0);
	rig_pause(rig, KGC_PAUSE_VERIFY, 0);
}

TEST_RIG(freeing_an_old_object_visits_only_the_links_that_name_it)
{
	struct cell **table = table_of(rig, rig->cell);
	static void *slots[COUNT];

	for (size_t i = 0; i < COUNT; i++) {
		slots[i] = table[i];
		ASSERT_EQ(0, kgc_link(rig->heap, &slots[i], table[i], 0));
	}
	rig_tenure(rig);
	for (size_t i = 0; i < 3; i++) {
		ASSERT_EQ(0, kgc_free(rig->heap, table[i]));
		table[i] = NULL;
		rig_young(rig);
		EXPECT_EQ(NULL, slots[i]);
		EXPECT_EQ(1, rig->report.links_cleared);
		EXPECT_LT(rig_work(rig, KGC_PHASE_LINKS), COUNT / 16);
	}
	EXPECT_EQ(table[3], slots[3]);
}

TEST_RIG(sealed_unit_is_read_until_its_objects_are_old)
{
	static const uint32_t offsets[] = { 1, 0 };
	static void *unit[1];
	struct kgc_code code = { .start = unit, .end = unit + 1, .offsets = offsets };
	uint64_t unsealed;

	rig_set(rig, KGC_OPT_VERIFY, 0);
	unit[0] = rig_cell(rig, 7);
	ASSERT_EQ(0, kgc_add_code(rig->heap, &code));
	rig_tenure(rig);
	unsealed = rig_work(rig, KGC_PHASE_METADATA_ROOTS);
	ASSERT_EQ(0, kgc_remove_code(rig->heap, unit));

	unit[0] = rig_cell(rig, 8);
	code.flags = KGC_UNIT_SEALED;
	ASSERT_EQ(0, kgc_add_code(rig->heap, &code));
	rig_tenure(rig);
	rig_young(rig);
	EXPECT_LT(rig_work(rig, KGC_PHASE_METADATA_ROOTS), unsealed);
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, unit[0], 8));
}

TEST_RIG(old_self_contained_objects_are_traced_only_when_written)
{
	struct cell **table = table_of(rig, self_contained(rig));

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_tenure(rig);
	if (!rig_status(rig, tracked))
		SKIP(return, "needs dirty bits");
	rig->traced = 0;
	rig_young(rig);
	EXPECT_EQ(0, rig->traced);

	table[COUNT / 2]->other = rig_cell(rig, 7);
	rig_young(rig);
	EXPECT_LT(rig->traced, COUNT / 4);
	rig_tenure(rig);
	EXPECT_TRUE(rig_holds(rig, table[COUNT / 2]->other, 7));
}

TEST_RIG(only_a_callback_kind_can_be_self_contained)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_CONSERVATIVE,
				     .flags = KGC_KIND_SELF_CONTAINED };

	EXPECT_EQ(-EINVAL, kgc_add_kind(rig->heap, &layout));
}

TEST_RIG(list_that_only_grows_is_mostly_kept_without_tracing)
{
	unsigned int pauses = 0, blind = 0;
	uint64_t seen = 0;
	size_t length = 0;

	kgc_enable(rig->heap);
	rig_set(rig, KGC_OPT_NURSERY, 256 * KIB);
	while (pauses < 16) {
		struct cell *cell = rig_cell(rig, 0);

		cell->next = rig->roots[0];
		rig->roots[0] = cell;
		length++;
		if (rig_status(rig, collections) == seen)
			continue;
		seen = rig_status(rig, collections);
		kgc_heap_report(rig->heap, &rig->report, sizeof(rig->report));
		pauses++;
		blind += rig->report.tenured_bytes && !rig_work(rig, KGC_PHASE_TRACE);
	}
	EXPECT_GE(blind, pauses / 2);
	for (const struct cell *cell = rig->roots[0]; cell; cell = cell->next)
		length -= rig_is_live(rig, cell);
	EXPECT_EQ(0, length);
}

TEST_HARNESS_MAIN
