// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Marking under strain: tiny stacks, many roots, callbacks, and pauses that fail half-way. */
#include "collector/lib/rig_test.h"

#define PAIR (2 * sizeof(void *))

static void **pair(struct rig *rig, void *first, void *second)
{
	void **object = rig_alloc(rig, rig->array, PAIR);

	object[0] = first;
	object[1] = second;
	return object;
}

static void **tree(struct rig *rig, unsigned int depth)
{
	return depth ? pair(rig, tree(rig, depth - 1), tree(rig, depth - 1)) : NULL;
}

TEST_RIG(list_of_ten_million_is_marked_with_a_tiny_stack)
{
	size_t length = rig_scaled(10000000, 200000);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	for (size_t i = 0; i < length; i++)
		rig->roots[0] = pair(rig, rig->roots[0], NULL);
	pair(rig, rig->roots[0], NULL);
	rig_full(rig);
	EXPECT_EQ(length * PAIR, rig->report.used_after);
}

TEST_RIG(array_of_ten_million_is_marked_with_a_tiny_stack)
{
	size_t length = rig_scaled(10000000, 200000) / 512 * 512;
	void **array = rig_alloc(rig, rig->array, length * sizeof(void *));
	size_t bytes = length * (sizeof(void *) + PAIR);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	rig->roots[0] = array;
	for (size_t i = 0; i < length; i++)
		array[i] = pair(rig, NULL, NULL);
	/* These live only if the elements that overflowed are scanned after all. */
	for (size_t i = 0; i < length; i += 101, bytes += PAIR)
		*(void **)array[i] = pair(rig, NULL, NULL);
	rig_full(rig);
	EXPECT_EQ(bytes, rig->report.used_after);
	EXPECT_GT(rig->report.overflows, 0);
}

TEST_RIG(young_pause_survives_overflow)
{
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	rig->roots[0] = tree(rig, 14);
	tree(rig, 8);
	rig_young(rig);
	EXPECT_GT(rig->report.overflows, 0);
	EXPECT_EQ((1 << 14) - 1, rig_count_objects(rig));
}

/*
 * A pause that has failed goes on until its next poll, and then puts back what it had fetched. With
 * one of these leads, that is the object at the heap's base, and the stack is full.
 */
TEST_RIG(layout_without_words_overflows_at_the_base)
{
	const struct kgc_layout no_words = { .scan = KGC_SCAN_LAYOUT };
	const size_t page = sysconf(_SC_PAGESIZE);
	char *range = anonymous(2 * page);
	void *first = rig_alloc(rig, rig_kind(rig, &no_words), 64 * KIB);
	void **wide = rig_alloc(rig, rig->array, KGC_PAGE_SIZE);
	void **root = (void **)(range + page) - 1;

	if (strcmp(kgc_heap_backend(rig->heap), "kernel"))
		SKIP(return, "only the module survives a root that cannot be read");
	ASSERT_EQ(0, mprotect(range + page, page, PROT_NONE));
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, 1);
	rig_set(rig, KGC_OPT_MARK_STACK, 4);
	for (size_t i = 0; i < 8; i++)
		wide[i] = pair(rig, NULL, NULL);
	*root = pair(rig, first, wide);
	for (size_t lead = 0; lead < 600; lead++)
		*root = pair(rig, *root, NULL);
	ASSERT_EQ(0, kgc_add_roots(rig->heap, root, root + 2, 0));
	for (; *root != first; *root = *(void **)*root)
		ASSERT_EQ(-EFAULT, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	ASSERT_EQ(0, mprotect(range + page, page, PROT_READ));
	rig_full(rig);
	EXPECT_TRUE(rig_is_live(rig, first));
	ASSERT_EQ(0, kgc_remove_roots(rig->heap, root));
	munmap(range, 2 * page);
}

/* On a busy machine a helper may turn up too late for any one pause, but not for all of them. */
TEST_RIG(several_workers_mark_a_large_heap)
{
	const struct kgc_phase_report *trace = &rig->report.phases[KGC_PHASE_TRACE];

	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, 4);
	rig->roots[0] = tree(rig, 19);
	for (int tries = 0; tries < 200 && trace->max_work == trace->work; tries++) {
		rig_full(rig);
		ASSERT_EQ(((1 << 19) - 1) * PAIR, rig->report.used_after);
	}
	EXPECT_GT(trace->workers, 1);
	EXPECT_LT(trace->max_work, trace->work);
}

TEST_RIG(small_pause_wakes_nobody)
{
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, 4);
	rig->roots[0] = rig_list(rig, 10);
	rig_young(rig);
	EXPECT_EQ(1, rig->report.workers);
}

TEST_RIG(hundred_thousand_root_ranges_are_scanned)
{
	const size_t count = 100000;
	void **words = calloc(2 * count, sizeof(*words));

	ASSERT_NE(NULL, words);
	for (size_t i = 0; i < 2 * count; i++)
		words[i] = rig_cell(rig, i);
	for (size_t i = 0; i < 2 * count; i += 2)
		ASSERT_EQ(0, kgc_add_roots(rig->heap, &words[i], &words[i + 1],
					   i % 4 ? KGC_RANGE_PRECISE : 0));
	rig_young(rig);
	for (size_t i = 0; i < 2 * count; i++)
		ASSERT_EQ(i % 2 == 0, rig_holds(rig, words[i], i));
	for (size_t i = 0; i < 2 * count; i += 2)
		ASSERT_EQ(0, kgc_remove_roots(rig->heap, &words[i]));
	rig_full(rig);
	EXPECT_EQ(0, rig->report.used_after);
	free(words);
}

/* Most of its pages were never touched, so a helper in the kernel has to hand them back. */
TEST_RIG(large_sparse_root_range_is_scanned_whole)
{
	const size_t size = 16 * MIB, words = size / sizeof(void *), step = 5003;
	void **range = anonymous(size);

	madvise(range, size, MADV_NOHUGEPAGE);
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_set(rig, KGC_OPT_WORKERS, 4);
	rig_switch(rig, KGC_TEST_WAKE_ALWAYS, true);
	for (size_t i = (words - 1) % step; i < words; i += step)
		range[i] = rig_cell(rig, i);
	ASSERT_EQ(0, kgc_add_roots(rig->heap, range, range + words, 0));
	rig_young(rig);
	EXPECT_GE(rig_work(rig, KGC_PHASE_OTHER_ROOTS), words);
	for (size_t i = (words - 1) % step; i < words; i += step)
		ASSERT_TRUE(rig_holds(rig, range[i], i));
}

TEST_RIG(chain_of_callback_objects_costs_one_visit_each)
{
	const size_t length = rig_scaled(100000, 10000);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (size_t i = length; i--;) {
		struct cell *cell = rig_alloc(rig, rig->callback, sizeof(*cell));

		cell->value = i;
		cell->next = rig->roots[0];
		rig->roots[0] = cell;
	}
	rig_alloc(rig, rig->callback, sizeof(struct cell));
	rig_full(rig);
	EXPECT_EQ(length, rig->traced);
	/* The library follows the chain by itself. */
	EXPECT_GE(length / 1000, rig_work(rig, KGC_PHASE_CALLBACKS));
	/* Resuming does not start over. */
	EXPECT_LE(rig_work(rig, KGC_PHASE_TRACE), 2 * length);
	EXPECT_LE(rig_work(rig, KGC_PHASE_OTHER_ROOTS), length + length / 100);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], length));
	EXPECT_EQ(length * sizeof(struct cell), rig->report.used_after);
}

TEST_RIG(callback_chain_may_name_a_dead_slot_a_marked_link_or_the_inside_of_one)
{
	struct cell *links[4], *dead = rig_alloc(rig, rig->callback, sizeof(*dead));

	rig_set(rig, KGC_OPT_VERIFY, 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		rig->roots[i] = links[i] = rig_alloc(rig, rig->callback, sizeof(struct cell));
	rig_full(rig);
	rig->roots[1] = rig->roots[2] = rig->roots[3] = NULL;
	*links[0] = (struct cell){ .next = links[1], .other = dead };
	*links[1] = (struct cell){ .next = links[2], .other = links[0] };
	links[2]->other = &links[3]->value;
	links[3]->next = rig_cell(rig, 7);
	rig->traced = 0;
	rig_full(rig);
	EXPECT_EQ(ARRAY_SIZE(links), rig->traced);
	EXPECT_TRUE(rig_holds(rig, links[3]->next, 7));
}

/* The library tells of such links only as traced. */
TEST_RIG(link_of_a_callback_chain_may_be_large_or_an_ephemerons_key)
{
	struct cell *links[8] = {}, *holder;
	struct ref *ephemeron;

	for (size_t i = ARRAY_SIZE(links); i--;) {
		links[i] = rig_alloc(rig, rig->callback,
				     i == 3 ? 2 * KGC_MAX_SMALL : sizeof(struct cell));
		links[i]->value = i;
		links[i]->next = rig->roots[0];
		rig->roots[0] = links[i];
	}
	rig->roots[1] = rig_ref(rig, KGC_REF_EPHEMERON, links[5], rig_cell(rig, 99));
	/* The chain comes to light only once that ephemeron waits. */
	rig->roots[0] = holder = rig_alloc(rig, rig->callback, sizeof(*holder));
	holder->next = rig_cell(rig, 0);
	rig->roots[2] = rig_ref(rig, KGC_REF_EPHEMERON, holder->next, links[0]);
	rig_young(rig);
	EXPECT_TRUE(rig_list_is_whole(rig, links[0], ARRAY_SIZE(links)));
	ephemeron = rig->roots[1];
	EXPECT_EQ(links[5], ephemeron->referent);
	EXPECT_TRUE(rig_holds(rig, ephemeron->extra, 99));
}

TEST_RIG(uncollectable_object_is_a_root_until_it_is_freed)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_CONSERVATIVE,
				     .flags = KGC_KIND_UNCOLLECTABLE };
	struct cell *holder = rig_alloc(rig, rig_kind(rig, &layout), sizeof(*holder));

	holder->next = rig_cell(rig, 1);
	rig_tenure(rig);
	holder->other = rig_cell(rig, 2);
	rig_full(rig);
	rig_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, holder->next, 1));
	EXPECT_TRUE(rig_holds(rig, holder->other, 2));
	ASSERT_EQ(0, kgc_free(rig->heap, holder));
	rig_full(rig);
	EXPECT_EQ(0, rig->report.used_after);
}

TEST_ON_HEAP(interior_words_count_only_where_they_are_allowed, KGC_HEAP_BASE_POINTERS)
{
	struct cell *holder = rig_alloc(rig, KGC_KIND_CONSERVATIVE, sizeof(*holder));
	void *plain = &rig_cell(rig, 0)->value, *interior = &rig_cell(rig, 0)->value;

	rig->roots[0] = holder;
	holder->next = rig_cell(rig, 1);
	holder->other = &rig_cell(rig, 0)->value;
	ASSERT_EQ(0, kgc_add_roots(rig->heap, &plain, &plain + 1, 0));
	ASSERT_EQ(0, kgc_add_roots(rig->heap, &interior, &interior + 1, KGC_RANGE_INTERIOR));
	rig_full(rig);
	EXPECT_TRUE(rig_holds(rig, holder->next, 1));
	EXPECT_FALSE(rig_is_live(rig, holder->other));
	EXPECT_FALSE(rig_is_live(rig, plain));
	EXPECT_TRUE(rig_is_live(rig, interior));
}

TEST_RIG(word_with_another_tag_keeps_nothing)
{
	struct kgc_layout layout = {
		.scan = KGC_SCAN_LAYOUT, .element_words = 1, .element = 1, .tag_mask = 3, .tag = 1
	};
	char **words = rig_alloc(rig, rig_kind(rig, &layout), 4 * sizeof(*words));

	rig->roots[0] = words;
	for (int tag = 0; tag < 4; tag++)
		words[tag] = (char *)rig_cell(rig, 0) + tag;
	rig_young(rig);
	for (int tag = 0; tag < 4; tag++)
		EXPECT_EQ(tag == 1, rig_is_live(rig, words[tag]));
}

TEST_HARNESS_MAIN
