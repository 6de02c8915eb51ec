// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How the work of reference processing grows, and how it is shared. */
#include "collector/lib/rig_test.h"

static uint64_t total_work(const struct rig *rig)
{
	uint64_t work = 0;

	for (int phase = 0; phase < KGC_NR_PHASES; phase++)
		if (phase != KGC_PHASE_TERMINATION)
			work += rig_work(rig, phase);
	return work;
}

/* A chain cannot be traced in parallel, so its references land on few lists, mostly on one. */
static void chain_weak_references(struct rig *rig, size_t count)
{
	struct cell *garbage = rig_cell(rig, 0);

	while (count--) {
		struct ref *ref = rig_ref(rig, KGC_REF_WEAK, garbage, NULL);

		ref->field = rig->roots[0];
		rig->roots[0] = ref;
	}
}

TEST_RIG(million_references_on_one_list_are_spread_evenly)
{
	const struct kgc_phase_report *weak = &rig->report.phases[KGC_PHASE_WEAK];
	const size_t count = 1000000, workers = 4;

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, workers);
	chain_weak_references(rig, count);
	rig_full(rig);
	TH_LOG("%llu to %llu on each of %llu lists", weak->min_work, weak->max_work, weak->workers);
	EXPECT_EQ(count, rig->report.cleared[KGC_REF_WEAK]);
	EXPECT_EQ(count, weak->work);
	EXPECT_GE(weak->min_work, count / workers * 99 / 100);
	EXPECT_LE(weak->max_work, count / workers * 101 / 100);
	EXPECT_EQ(count, rig_work(rig, KGC_PHASE_ENQUEUE));
	EXPECT_EQ(count, rig_drain(rig));
}

TEST_RIG(few_references_are_processed_by_one_worker)
{
	rig_set(rig, KGC_OPT_WORKERS, 4);
	chain_weak_references(rig, 20);
	rig_full(rig);
	EXPECT_EQ(1, rig->report.phases[KGC_PHASE_WEAK].workers);
	EXPECT_EQ(20, rig->report.phases[KGC_PHASE_WEAK].max_work);
}

enum order {
	FORWARD,
	BACKWARD,
	SCATTERED
};

/* Each ephemeron's value is the next one's key, and only the first key is a root. */
static uint64_t ephemeron_chain_work(struct rig *rig, size_t length, enum order order)
{
	struct ref **table = rig_alloc(rig, rig->array, length * sizeof(*table));
	struct cell *key = rig_cell(rig, 0);

	rig->roots[0] = table;
	rig->roots[1] = key;
	for (size_t i = 0; i < length; i++) {
		size_t places[] = { i, length - 1 - i, i * 7919 % length };
		struct cell *value = rig_cell(rig, i + 1);

		table[places[order]] = rig_ref(rig, KGC_REF_EPHEMERON, key, value);
		key = value;
	}
	rig_full(rig);
	CHECK_THAT(rig_holds(rig, key, length) && !rig_drain(rig), "the chain broke");
	return rig_work(rig, KGC_PHASE_EPHEMERONS) + rig_work(rig, KGC_PHASE_TRACE);
}

TEST_RIG(ephemeron_chain_takes_linear_work_in_any_order)
{
	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (enum order order = FORWARD; order <= SCATTERED; order++) {
		uint64_t small = ephemeron_chain_work(rig, 10000, order);
		uint64_t large = ephemeron_chain_work(rig, 100000, order);

		TH_LOG("order %d: work %llu and %llu", order, (__u64)small, (__u64)large);
		EXPECT_GE(small, 10000);
		EXPECT_LE(large, 13 * small);
		EXPECT_LE(large, 8 * 100000);
	}
}

TEST_RIG(million_old_links_add_no_work_to_a_young_pause)
{
	const size_t count = rig_scaled(1000000, 100000);
	struct kgc_finalizer finalizer = { .fn = finalize_nothing };
	void **slots = rig_alloc(rig, KGC_KIND_POINTER_FREE, count * sizeof(*slots));
	struct cell *cell = rig_list(rig, 1000);
	uint64_t without;

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig->roots[0] = slots;
	rig->roots[1] = cell;
	rig_tenure(rig);
	without = total_work(rig);

	for (; cell; cell = cell->next)
		ASSERT_EQ(0, kgc_set_finalizer(rig->heap, cell, &finalizer, NULL));
	for (size_t i = 0; i < count; i++) {
		slots[i] = rig->roots[1];
		ASSERT_EQ(0, kgc_link(rig->heap, &slots[i], slots[i], 0));
	}
	rig_young(rig);
	rig_young(rig);
	EXPECT_EQ(0, rig_work(rig, KGC_PHASE_LINKS));
	EXPECT_EQ(0, rig_work(rig, KGC_PHASE_FINALIZERS));
	EXPECT_LE(total_work(rig), without + KGC_PAGE_SIZE);

	rig->roots[1] = NULL;
	rig_full(rig);
	EXPECT_EQ(count, rig->report.links_cleared);
	EXPECT_EQ(1000, rig->report.finalizers_ready);
	for (size_t i = 0; i < count; i++)
		ASSERT_EQ(NULL, slots[i]);
}

TEST_HARNESS_MAIN
