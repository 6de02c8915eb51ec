// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Cards that a helper cleans between pauses. */
#include "collector/lib/rig_test.h"

#define CARDS 64
#define TRIES 50
#define REFINING_US 20000

FIXTURE(refined)
{
	struct rig rig;
	void **table;
};
RIG_TEARDOWN(refined);

FIXTURE_VARIANT(refined)
{
	bool conservative;
};

FIXTURE_VARIANT_ADD(refined, conservative){ true };
FIXTURE_VARIANT_ADD(refined, layout){ false };

FIXTURE_SETUP(refined)
{
	struct rig *rig = &self->rig;

	rig_open(rig, 0);
	rig_set(rig, KGC_OPT_WORKERS, 2);
	self->table = rig_alloc(rig, variant->conservative ? KGC_KIND_CONSERVATIVE : rig->array,
				CARDS * KGC_PAGE_SIZE);
	rig->roots[0] = self->table;
	rig_tenure(rig);
}

/* A refill starts the refiner. Nothing says when it has ended. */
static void refine(struct rig *rig)
{
	rig_switch(rig, KGC_TEST_REFINE_EAGERLY, true);
	rig_alloc(rig, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE);
	rig_switch(rig, KGC_TEST_REFINE_EAGERLY, false);
	usleep(REFINING_US);
}

/* Makes each page of the table a card, with no pointer to a young object. */
static void write_all(void **table)
{
	for (size_t card = 0; card < CARDS; card++)
		table[card * PAGE_WORDS + 1] = table;
}

/*
 * Takes the pause, and says whether the refiner was too late for it. The user back end reports each page
 * again in any case. Two more pauses tenure what is alive, and keep the table from becoming hot.
 */
static bool too_late(struct rig *rig)
{
	static int tries;
	bool late;

	rig_young(rig);
	late = rig->report.dirty_cards >= CARDS / 2 && strcmp(kgc_heap_backend(rig->heap), "user");
	rig_young(rig);
	rig_young(rig);
	CHECK(++tries < TRIES);
	return late;
}

TEST_RIG_F(refined, card_that_points_at_a_young_object_stays)
{
	do {
		write_all(self->table);
		self->table[5 * PAGE_WORDS] = rig_cell(rig, 5);
		refine(rig);
	} while (too_late(rig));
	EXPECT_TRUE(rig_holds(rig, self->table[5 * PAGE_WORDS], 5));
}

TEST_RIG_F(refined, store_to_a_cleaned_card_is_seen)
{
	do {
		write_all(self->table);
		refine(rig);
		self->table[5 * PAGE_WORDS] = rig_cell(rig, 5);
	} while (too_late(rig));
	EXPECT_TRUE(rig_holds(rig, self->table[5 * PAGE_WORDS], 5));
}

TEST_RIG_F(refined, card_of_a_callback_object_is_left_to_the_pause)
{
	const struct kgc_layout layout = {
		.scan = KGC_SCAN_CALLBACK,
		.flags = KGC_KIND_SELF_CONTAINED,
		.trace = rig_trace_cell,
		.data = rig,
	};
	struct cell *holder = rig->roots[1] = rig_alloc(rig, rig_kind(rig, &layout),
							sizeof(*holder));

	rig_tenure(rig);
	do {
		write_all(self->table);
		holder->next = rig_cell(rig, 5);
		refine(rig);
	} while (too_late(rig));
	EXPECT_TRUE(rig_holds(rig, holder->next, 5));
}

/* The store is to an object that is not old yet, so the refiner finds nothing on its page. */
TEST_RIG_F(refined, object_tenured_on_a_cleaned_card_keeps_its_young_child)
{
	unsigned int kind = variant->conservative ? KGC_KIND_CONSERVATIVE : rig->array;
	void **aged;

	do {
		rig->roots[1] = NULL;
		rig->roots[2] = NULL;
		rig_full(rig);
		rig->roots[1] = rig_alloc(rig, kind, 48);
		rig_young(rig);
		rig->roots[2] = aged = rig_alloc(rig, kind, 48);
		ASSERT_EQ((uintptr_t)rig->roots[1] / KGC_PAGE_SIZE,
			  (uintptr_t)aged / KGC_PAGE_SIZE);
		rig_young(rig);
		write_all(self->table);
		*aged = rig_cell(rig, 7);
		refine(rig);
	} while (too_late(rig));
	EXPECT_TRUE(rig_holds(rig, *aged, 7));
}

TEST_HARNESS_MAIN
