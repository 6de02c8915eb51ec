// SPDX-License-Identifier: GPL-2.0 OR MIT
/* When routine pauses make their survivors old at once, and when they stop doing so. */
#include "collector/lib/rig_test.h"

#define NURSERY (256 * KIB)
#define CARDS 64
/* More than the policy tenures early before it looks again. */
#define MANY_PAUSES 20

/* Puts a new cell on each card of an old array, at the head of a list if it is to @last. */
static struct cell *store_cells(struct rig *rig, bool last)
{
	struct cell **array = rig->roots[0];

	for (size_t card = 0; card < CARDS; card++) {
		struct cell *cell = rig_alloc(rig, rig->cell, 128);

		cell->value = card;
		cell->next = last ? array[card * PAGE_WORDS] : NULL;
		array[card * PAGE_WORDS] = cell;
	}
	rig_fill_nursery(rig);
	return array[0];
}

static void start(struct rig *rig)
{
	rig_set(rig, KGC_OPT_NURSERY, NURSERY);
	rig->roots[0] = rig_alloc(rig, rig->array, CARDS * KGC_PAGE_SIZE);
	rig_tenure(rig);
}

static unsigned int count_early_pauses(struct rig *rig, bool last)
{
	unsigned int early = 0;

	for (int i = 0; i < MANY_PAUSES; i++)
		early += rig_is_old(rig, store_cells(rig, last));
	return early;
}

TEST_RIG(survivors_are_tenured_at_once_while_they_all_live_on)
{
	start(rig);
	EXPECT_FALSE(rig_is_old(rig, store_cells(rig, true)));
	EXPECT_GT(count_early_pauses(rig, true), MANY_PAUSES * 3 / 4);
	for (size_t card = 0; card < CARDS; card++) {
		size_t length = 0;

		for (struct cell *cell = ((void **)rig->roots[0])[card * PAGE_WORDS]; cell;
		     cell = cell->next)
			length += rig_holds(rig, cell, card);
		EXPECT_EQ(MANY_PAUSES + 1, length);
	}

	count_early_pauses(rig, false);
	EXPECT_EQ(0, count_early_pauses(rig, false));
}

TEST_RIG(pause_that_tenures_at_once_leaves_no_card_behind)
{
	start(rig);
	store_cells(rig, true);
	store_cells(rig, true);
	/* A page that is written in three harvests running counts as dirty. */
	rig_fill_nursery(rig);
	ASSERT_TRUE(rig_is_old(rig, store_cells(rig, true)));
	EXPECT_GE(rig->report.dirty_cards, CARDS);
	rig_fill_nursery(rig);
	EXPECT_LT(rig->report.dirty_cards, CARDS);
}

TEST_RIG(pause_that_is_asked_for_ages_as_usual)
{
	start(rig);
	store_cells(rig, true);
	store_cells(rig, true);
	ASSERT_TRUE(rig_is_old(rig, store_cells(rig, true)));
	rig->roots[1] = rig_cell(rig, 1);
	rig_young(rig);
	EXPECT_FALSE(rig_is_old(rig, rig->roots[1]));
}

TEST_RIG(routine_full_pause_keeps_its_cards)
{
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_NEVER);
	rig_set(rig, KGC_OPT_MIN_HEAP, 0);
	start(rig);
	for (int fulls = 0; fulls < 2;) {
		struct cell *ballast = rig_alloc(rig, rig->cell, NURSERY / 2), *cell;

		ballast->next = rig->roots[1];
		rig->roots[1] = ballast;
		cell = store_cells(rig, true);
		if (rig->report.kind != KGC_PAUSE_FULL)
			continue;
		fulls++;
		EXPECT_FALSE(rig_is_old(rig, cell));
		rig_young(rig);
		EXPECT_TRUE(rig_holds(rig, cell, 0));
	}
}

#define HUGE_BYTES (40 * MIB)
#define HUGE_STRIDE (16 * PAGE_WORDS)

/* Its cells lead to old ones, which only they keep alive. No pause has the patience for it. */
static struct cell **pause_with_huge_array(struct rig *rig)
{
	const size_t count = HUGE_BYTES / sizeof(void *) / HUGE_STRIDE;
	struct cell **olds = rig->roots[1] = rig_alloc(rig, rig->array, count * sizeof(void *));
	struct cell **array;

	for (size_t i = 0; i < count; i++)
		olds[i] = rig_cell(rig, i);
	rig_tenure(rig);
	array = rig->roots[0] = rig_alloc(rig, rig->array, HUGE_BYTES);
	for (size_t i = 0; i < count; i++) {
		array[i * HUGE_STRIDE] = rig_cell(rig, count + i);
		array[i * HUGE_STRIDE]->next = olds[i];
		olds[i] = NULL;
	}
	rig_set(rig, KGC_OPT_NURSERY, NURSERY);
	rig_set(rig, KGC_OPT_MIN_HEAP, 0);
	rig_set(rig, KGC_OPT_PAUSE_GOAL_US, 1);
	rig_fill_nursery(rig);
	return array;
}

static bool huge_array_is_whole(struct rig *rig, struct cell **array)
{
	const size_t count = HUGE_BYTES / sizeof(void *) / HUGE_STRIDE;

	for (size_t i = 0; i < count; i++) {
		if (!rig_holds(rig, array[i * HUGE_STRIDE], count + i) ||
		    !rig_holds(rig, array[i * HUGE_STRIDE]->next, i))
			return false;
	}
	return true;
}

TEST_RIG(young_pause_keeps_everything_rather_than_read_a_huge_array)
{
	struct cell **array = pause_with_huge_array(rig);

	EXPECT_EQ(KGC_PAUSE_YOUNG, rig->report.kind);
	EXPECT_LT(rig->report.phases[KGC_PHASE_TRACE].work, HUGE_BYTES / KGC_PAGE_SIZE / 2);
	EXPECT_TRUE(rig_is_old(rig, array));
	rig_young(rig);
	EXPECT_TRUE(huge_array_is_whole(rig, array));
}

TEST_RIG(such_a_pause_watches_what_it_has_kept)
{
	struct cell **array = pause_with_huge_array(rig);

	EXPECT_LE(rig->report.written_cards, rig->report.dirty_cards);
	array[1] = rig_cell(rig, 1);
	rig_young(rig);
	EXPECT_LT(rig->report.dirty_cards, HUGE_BYTES / KGC_PAGE_SIZE / 8);
	EXPECT_TRUE(rig_holds(rig, array[1], 1));
}

TEST_RIG(cycle_that_starts_with_such_a_pause_loses_nothing)
{
	struct cell **array;

	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_ALWAYS);
	array = pause_with_huge_array(rig);
	EXPECT_EQ(KGC_PAUSE_CONCURRENT_START, rig->report.kind);
	EXPECT_TRUE(rig_is_old(rig, array));
	rig_finish_cycle(rig);
	rig_full(rig);
	EXPECT_TRUE(huge_array_is_whole(rig, array));
}

/* Only the owner's answer says what such an object leads to, and no later pause asks again. */
TEST_RIG(pause_that_gives_up_among_the_roots_still_takes_the_answers_of_callbacks)
{
	unsigned int kind = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK,
								.flags = KGC_KIND_SELF_CONTAINED,
								.trace = rig_trace_cell,
								.data = rig });
	struct cell *holder = rig->roots[0] = rig_alloc(rig, kind, sizeof(*holder));
	char *roots = anonymous(HUGE_BYTES / 8);

	holder->next = rig_cell(rig, 7);
	rig_tenure(rig);
	ASSERT_EQ(0, kgc_add_roots(rig->heap, roots, roots + HUGE_BYTES / 8, 0));
	rig->roots[1] = rig_alloc(rig, rig->array, HUGE_BYTES);
	rig_set(rig, KGC_OPT_WORKERS, 1);
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_ALWAYS);
	rig_set(rig, KGC_OPT_NURSERY, NURSERY);
	rig_set(rig, KGC_OPT_PAUSE_GOAL_US, 1);
	rig_fill_nursery(rig);
	ASSERT_EQ(KGC_PAUSE_CONCURRENT_START, rig->report.kind);
	EXPECT_LT(rig_work(rig, KGC_PHASE_OTHER_ROOTS), HUGE_BYTES / 8 / sizeof(void *));
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, holder->next, 7));
}

/* Its copies are sorted by age. */
TEST_MOVING(moving_heap_ages_as_usual)
{
	start(rig);
	EXPECT_EQ(0, count_early_pauses(rig, true));
}

TEST_HARNESS_MAIN
