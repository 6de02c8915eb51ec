// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A pause that fails half-way frees nothing, and leaves nothing behind to mislead the next. */
#include "collector/lib/rig_test.h"

/* Reports a range that is refused, by when the rest has been marked. */
static void trip(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	const bool *armed = data;

	if (*armed)
		kgc_visit_range(visitor, (char *)object + size, object, 0);
}

FIXTURE(failed_pause)
{
	struct rig rig;
	bool armed;
};
RIG_TEARDOWN(failed_pause);

FIXTURE_VARIANT(failed_pause)
{
	enum kgc_pause_kind kind;
	bool in_cycle;
};

FIXTURE_VARIANT_ADD(failed_pause, young){ KGC_PAUSE_YOUNG };
FIXTURE_VARIANT_ADD(failed_pause, full){ KGC_PAUSE_FULL };
FIXTURE_VARIANT_ADD(failed_pause, concurrent_start){ KGC_PAUSE_CONCURRENT_START };
FIXTURE_VARIANT_ADD(failed_pause, young_in_cycle){ KGC_PAUSE_YOUNG, true };
FIXTURE_VARIANT_ADD(failed_pause, full_in_cycle){ KGC_PAUSE_FULL, true };
FIXTURE_VARIANT_ADD(failed_pause, remark){ KGC_PAUSE_REMARK, true };

FIXTURE_SETUP(failed_pause)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_CALLBACK,
				     .trace = trip,
				     .data = &self->armed };
	struct rig *rig = &self->rig;

	rig_open(rig, 0);
	rig->roots[0] = rig_alloc(rig, rig->array, MIB);
	rig->roots[1] = rig_list(rig, 100);
	rig->roots[2] = rig_alloc(rig, rig_kind(rig, &layout), 16);
	rig_tenure(rig);
	if (variant->in_cycle)
		rig_start_cycle(rig);
}

static int fail_pause(FIXTURE_DATA(failed_pause) * self, enum kgc_pause_kind kind)
{
	int error;

	self->armed = true;
	error = rig_try_pause(&self->rig, kind, 0);
	self->armed = false;
	return error;
}

/* A failure may have ended the cycle. If not, what the marker has must still be right. */
static void finish_any_cycle(struct rig *rig)
{
	if (rig_status(rig, cycle) == KGC_CYCLE_IDLE)
		return;
	rig_mark(rig);
	rig_finish_cycle(rig);
}

TEST_RIG_F(failed_pause, frees_and_clears_nothing)
{
	struct cell *garbage = rig_cell(rig, 1);
	struct ref *weak = rig_ref(rig, KGC_REF_WEAK, garbage, NULL);
	void *const *handle = kgc_weak_handle_new(rig->heap, garbage, 0);

	rig->roots[3] = weak;
	ASSERT_EQ(-EINVAL, fail_pause(self, variant->kind));
	EXPECT_TRUE(rig_holds(rig, garbage, 1));
	EXPECT_EQ(garbage, weak->referent);
	EXPECT_EQ(garbage, *handle);
	EXPECT_EQ(0, rig_drain(rig));

	rig_young(rig);
	EXPECT_FALSE(rig_is_live(rig, garbage));
	EXPECT_EQ(NULL, *handle);
	EXPECT_EQ(weak, kgc_ref_take(rig->heap));
}

TEST_RIG_F(failed_pause, keeps_the_cards_that_it_took)
{
	void **array = rig->roots[0];

	/* The pause would have tenured this target, and so have left its card clean. */
	array[0] = rig_cell(rig, 1);
	rig_young(rig);
	array[4096] = rig_cell(rig, 2);
	ASSERT_EQ(-EINVAL, fail_pause(self, variant->kind));
	rig_tenure(rig);
	finish_any_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, array[0], 1));
	EXPECT_TRUE(rig_holds(rig, array[4096], 2));
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[1], 100));
}

TEST_RIG_F(failed_pause, leaves_no_mark_that_would_stop_the_next_trace)
{
	struct cell *young = rig_cell(rig, 0), *old = rig->roots[1];

	rig->roots[3] = young;
	ASSERT_EQ(-EINVAL, fail_pause(self, variant->kind));
	young->next = rig_cell(rig, 1);
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, young->next, 1));
	finish_any_cycle(rig);
	old->other = rig_cell(rig, 2);
	rig->roots[3] = NULL;
	old->next = NULL;
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, old->other, 2));
	EXPECT_EQ(4, rig_count_objects(rig));
}

TEST_RIG_F(failed_pause, leaves_an_old_reference_discoverable)
{
	struct ref *weak = rig_ref(rig, KGC_REF_WEAK, rig->roots[1], NULL);

	rig->roots[3] = weak;
	rig_tenure(rig);
	weak->referent = rig_cell(rig, 1);
	ASSERT_EQ(-EINVAL, fail_pause(self, variant->kind));
	rig_young(rig);
	rig_full(rig);
	EXPECT_EQ(NULL, weak->referent);
	EXPECT_EQ(1, rig_drain(rig));
}

/* The callback fails while the finalizers are put in order, by when the link has been broken. */
TEST(pause_that_fails_in_finalization_puts_linked_slots_back)
{
	bool armed = true;
	struct kgc_layout layout = { .scan = KGC_SCAN_CALLBACK, .trace = trip, .data = &armed };
	struct kgc_finalizer ordered = { .fn = finalize_nothing, .order = KGC_FINALIZE_ORDERED };
	struct cell *holder, *target;
	struct rig rig;

	rig_open(&rig, 0);
	target = rig_cell(&rig, 1);
	holder = rig_cell(&rig, 2);
	holder->next = target;
	holder->other = rig_alloc(&rig, rig_kind(&rig, &layout), 16);
	ASSERT_EQ(0, kgc_link(rig.heap, (void **)&holder->next, target, 0));
	ASSERT_EQ(0, kgc_set_finalizer(rig.heap, holder, &ordered, NULL));

	ASSERT_EQ(-EINVAL, rig_try_pause(&rig, KGC_PAUSE_FULL, 0));
	EXPECT_EQ(target, holder->next);
	armed = false;
	rig.roots[0] = holder;
	rig_full(&rig);
	EXPECT_EQ(target, holder->next);
	rig.roots[0] = NULL;
	rig_full(&rig);
	EXPECT_EQ(NULL, holder->next);
	EXPECT_FALSE(rig_is_live(&rig, target));
	rig_close(&rig);
}

TEST_RIG_F(failed_pause, leaves_ephemerons_as_they_were)
{
	struct cell *key = rig_cell(rig, 1), *value = rig_cell(rig, 2);

	rig->roots[3] = rig_ref(rig, KGC_REF_EPHEMERON, key, value);
	ASSERT_EQ(-EINVAL, fail_pause(self, variant->kind));
	rig->roots[4] = rig_ref(rig, KGC_REF_EPHEMERON, rig->roots[0], key);
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, value, 2));
	EXPECT_EQ(0, rig_drain(rig));
}

TEST_HARNESS_MAIN
