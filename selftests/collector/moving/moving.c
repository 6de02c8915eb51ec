// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Evacuation in young pauses: what moves, what follows it, and what stays. */
#include "collector/lib/rig_test.h"

static void note_address(void *object, void *data)
{
	*(void **)data = object;
}

TEST_MOVING(every_kind_of_pointer_follows_a_move)
{
	struct kgc_layout tagged = {
		.scan = KGC_SCAN_LAYOUT, .element_words = 1, .element = 1, .tag_mask = 7, .tag = 5
	};
	void **array = rig_alloc(rig, rig->array, MIB), **table = rig_alloc(rig, rig->table, 16);
	char **words = rig_alloc(rig, rig_kind(rig, &tagged), 16);
	struct cell *cell = rig_cell(rig, 7), *holder = rig_cell(rig, 0);
	void *const *weak_handle = kgc_weak_handle_new(rig->heap, cell, 0);
	void **handle = kgc_handle_new(rig->heap, cell);
	void *link = cell, *finalized = NULL;
	struct kgc_finalizer finalizer = { .fn = note_address, .data = &finalized };

	rig->roots[0] = array;
	rig->roots[1] = &cell->value;
	array[0] = table;
	array[1] = words;
	array[2] = holder;
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		array[3 + type] = rig_ref(rig, type, cell, type == KGC_REF_EPHEMERON ? cell : NULL);
	table[1] = cell;
	words[1] = (char *)cell + 5;
	holder->other = &cell->other;
	holder->untraced = cell;
	ASSERT_EQ(0, kgc_link(rig->heap, &holder->untraced, cell, 0));
	ASSERT_EQ(0, kgc_link(rig->heap, &link, cell, 0));
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, cell, &finalizer, NULL));

	for (int pause = 0; pause < 2; pause++) {
		rig_young(rig);
		EXPECT_NE(cell, *handle);
		cell = *handle;
		holder = array[2];
		EXPECT_TRUE(rig_holds(rig, cell, 7));
		EXPECT_EQ(&cell->value, rig->roots[1]);
		EXPECT_EQ(cell, *weak_handle);
		EXPECT_EQ(cell, link);
		EXPECT_EQ(cell, ((void **)array[0])[1]);
		EXPECT_EQ((char *)cell + 5, ((char **)array[1])[1]);
		EXPECT_EQ(&cell->other, holder->other);
		EXPECT_EQ(cell, holder->untraced);
		for (int type = 0; type < KGC_NR_REF_TYPES; type++)
			EXPECT_EQ(cell, ((struct ref *)array[3 + type])->referent);
		EXPECT_EQ(cell, kgc_ref_value(array[3 + KGC_REF_EPHEMERON]));
	}

	*handle = NULL;
	memset(rig->roots, 0, sizeof(rig->roots));
	rig_full(rig);
	EXPECT_EQ(1, kgc_run_finalizers(rig->thread, SIZE_MAX));
	EXPECT_TRUE(rig_holds(rig, finalized, 7));
	EXPECT_EQ(NULL, link);
}

TEST_MOVING(integer_that_looks_like_a_pointer_is_left_alone)
{
	struct cell *cell = rig_cell(rig, 0);

	cell->untraced = cell;
	rig->roots[0] = cell;
	rig_young(rig);
	EXPECT_NE(cell, rig->roots[0]);
	EXPECT_EQ(cell, ((struct cell *)rig->roots[0])->untraced);
}

TEST_MOVING(ambiguous_roots_pins_and_large_objects_stay_in_place)
{
	struct cell *rooted = rig_list(rig, 2), *pinned = rig_list(rig, 2), *child = pinned->next;
	void *large = rig_alloc(rig, rig->array, KGC_MAX_SMALL + 1), *word = &rooted->value;
	void **pin = kgc_pin(rig->heap, pinned);
	void *roots[] = { rooted, pinned, large };

	ASSERT_EQ(0, kgc_add_roots(rig->heap, &word, &word + 1, 0));
	memcpy(rig->roots, roots, sizeof(roots));
	rig_young(rig);
	EXPECT_EQ(0, memcmp(rig->roots, roots, sizeof(roots)));
	EXPECT_EQ(2 * sizeof(struct cell), rig->report.copied_bytes);
	EXPECT_NE(child, pinned->next);
	EXPECT_TRUE(rig_list_is_whole(rig, pinned, 2));

	kgc_unpin(rig->heap, pin);
	rig_young(rig);
	EXPECT_NE(pinned, rig->roots[1]);
	EXPECT_EQ(rooted, rig->roots[0]);
	EXPECT_EQ(large, rig->roots[2]);
	EXPECT_TRUE(rig_list_is_whole(rig, rooted, 2));
}

static unsigned int ambiguous_kind(struct rig *rig)
{
	return rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_LAYOUT,
						   .flags = KGC_KIND_AMBIGUOUS,
						   .fixed_words = 2,
						   .fixed = { 0x3 } });
}

TEST_MOVING(what_an_ambiguous_or_callback_object_points_at_stays_and_the_rest_moves)
{
	unsigned int kinds[] = { KGC_KIND_CONSERVATIVE, ambiguous_kind(rig), rig->callback };

	for (int i = 0; i < 3; i++) {
		struct cell *holder = rig_alloc(rig, kinds[i], sizeof(*holder));
		struct cell *held = rig_list(rig, 2), *child = held->next;

		holder->other = &held->value;
		rig->roots[0] = holder;
		rig->roots[1] = held;
		rig_young(rig);
		EXPECT_NE(holder, rig->roots[0]);
		EXPECT_EQ(held, rig->roots[1]);
		EXPECT_NE(child, held->next);
		EXPECT_TRUE(rig_list_is_whole(rig, held, 2));
		holder = rig->roots[0];
		EXPECT_EQ(&held->value, holder->other);

		holder->other = NULL;
		rig_young(rig);
		EXPECT_NE(held, rig->roots[1]);
	}
}

static void trace_words(struct kgc_visitor *visitor, void *object, size_t size, void *flags)
{
	kgc_visit_range(visitor, object, object + size, (uintptr_t)flags);
}

TEST_MOVING(old_ambiguous_or_callback_object_pins_until_its_target_is_old)
{
	struct kgc_layout words = { .scan = KGC_SCAN_CALLBACK,
				    .flags = KGC_KIND_SELF_CONTAINED,
				    .trace = trace_words };
	unsigned int kinds[5] = { KGC_KIND_CONSERVATIVE, ambiguous_kind(rig), rig->callback,
				  rig_kind(rig, &words) };
	struct cell *held[5];

	words.data = (void *)KGC_RANGE_PRECISE;
	kinds[4] = rig_kind(rig, &words);
	for (int i = 0; i < 5; i++)
		rig->roots[i] = rig_alloc(rig, kinds[i], sizeof(struct cell));
	rig_tenure(rig);
	for (int i = 0; i < 5; i++)
		((struct cell *)rig->roots[i])->next = held[i] = rig_cell(rig, i);
	rig_tenure(rig);
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(held[i], ((struct cell *)rig->roots[i])->next);
		EXPECT_TRUE(rig_holds(rig, held[i], i));
	}
}

TEST_MOVING(word_that_a_callback_does_not_report_is_left_alone)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder)),
		    *cell = rig_cell(rig, 0);

	holder->untraced = cell;
	rig->roots[0] = holder;
	rig->roots[1] = cell;
	rig_young(rig);
	EXPECT_NE(cell, rig->roots[1]);
	EXPECT_EQ(cell, ((struct cell *)rig->roots[0])->untraced);
}

static void trace_badly(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	kgc_visit_range(visitor, object + size, object, 0);
}

TEST_MOVING(pause_that_is_given_up_leaves_no_pin)
{
	struct kgc_layout bad = { .scan = KGC_SCAN_CALLBACK, .trace = trace_badly };
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder)),
		    *cell = rig_cell(rig, 0);

	holder->next = cell;
	cell->other = rig_alloc(rig, rig_kind(rig, &bad), 16);
	rig->roots[0] = holder;
	ASSERT_NE(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	cell->other = NULL;
	rig->roots[0] = cell;
	rig_young(rig);
	EXPECT_NE(cell, rig->roots[0]);
}

TEST_MOVING(compaction_leaves_what_old_conservative_objects_point_at)
{
	const size_t count = 12 * MIB / (4 * KIB), step = 8;
	void **all = rig_alloc(rig, rig->array, MIB),
	     **held = rig_alloc(rig, KGC_KIND_CONSERVATIVE, MIB);
	size_t moved = 0;

	rig->roots[0] = all;
	rig->roots[1] = held;
	for (size_t i = 0; i < count; i++)
		all[i] = rig_alloc(rig, KGC_KIND_POINTER_FREE, 4 * KIB);
	rig_tenure(rig);
	for (size_t i = 0; i < count; i++) {
		all[i] = i % step ? NULL : all[i];
		held[i] = i % (2 * step) ? NULL : all[i];
	}
	rig_young(rig);
	rig_full(rig);
	EXPECT_GT(rig->report.copied_bytes, 0);
	for (size_t i = 0; i < count; i += 2 * step)
		moved += held[i] != all[i];
	EXPECT_EQ(0, moved);
}

TEST_MOVING(workers_agree_on_one_copy_of_a_shared_object)
{
	const size_t shared = 500, slots = 64 * shared;
	struct cell **array = rig_alloc(rig, rig->array, slots * sizeof(*array));

	rig_set(rig, KGC_OPT_WORKERS, 4);
	rig_switch(rig, KGC_TEST_WAKE_ALWAYS, true);
	rig->roots[0] = array;
	for (int round = 0; round < 5; round++) {
		for (size_t i = 0; i < slots; i++)
			array[i] = i < shared ? rig_cell(rig, i) : array[i - shared];
		rig_young(rig);
		ASSERT_EQ(shared * sizeof(struct cell), rig->report.copied_bytes);
		ASSERT_EQ(shared, rig_work(rig, KGC_PHASE_OBJECT_COPY));
		for (size_t i = 0; i < slots; i++)
			ASSERT_TRUE(array[i] == array[i % shared] && array[i]->value == i % shared);
	}
}

TEST_MOVING(scattered_survivors_are_copied_together)
{
	for (size_t i = 20000; i--;) {
		struct cell *cell = rig_cell(rig, i / 20);

		if (i % 20 == 0) {
			cell->next = rig->roots[0];
			rig->roots[0] = cell;
		}
	}
	rig_young(rig);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], 1000));
	EXPECT_LE(rig_status(rig, block_bytes), 3 * 1000 * sizeof(struct cell));
	EXPECT_GT(rig->report.phases[KGC_PHASE_MERGE].workers, 0);
}

TEST_MOVING(updated_pointer_to_a_young_copy_is_carded)
{
	struct cell *old;

	rig->roots[0] = rig_alloc(rig, rig->cell, 64);
	rig_young(rig);
	((struct cell *)rig->roots[0])->next = rig_cell(rig, 1);
	rig_young(rig);
	old = rig->roots[0];
	ASSERT_TRUE(rig_is_old(rig, old));
	rig_tenure(rig);
	EXPECT_TRUE(rig_holds(rig, old->next, 1));
}

TEST_MOVING(pending_list_follows_its_references)
{
	for (int i = 0; i < 3; i++) {
		rig->roots[0] = rig_ref(rig, KGC_REF_FINAL, rig_cell(rig, i), NULL);
		rig_young(rig);
	}
	rig->roots[0] = NULL;
	rig_tenure(rig);
	for (int i = 3; i--;) {
		struct ref *ref = kgc_ref_take(rig->heap);

		ASSERT_TRUE(rig_is_live(rig, ref));
		EXPECT_TRUE(rig_holds(rig, ref->referent, i));
	}
	EXPECT_EQ(0, rig_drain(rig));
}

TEST_MOVING(referent_of_a_reference_that_the_marker_has_follows_its_move)
{
	struct cell *young;
	struct ref *weak;

	rig->roots[1] = rig_cell(rig, 0);
	rig->roots[0] = rig_ref(rig, KGC_REF_WEAK, rig->roots[1], NULL);
	rig_tenure(rig);
	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	weak = rig->roots[0];
	young = rig_list(rig, 3);
	weak->referent = young;
	rig_young(rig);
	EXPECT_NE(young, weak->referent);
	rig_young(rig);
	rig->roots[1] = weak->referent;
	rig_finish_cycle(rig);
	EXPECT_EQ(0, rig->report.copied_bytes);
	EXPECT_TRUE(rig_list_is_whole(rig, weak->referent, 3));
}

TEST_MOVING(objects_that_fail_to_be_copied_stay_and_are_counted)
{
	const size_t length = 10000;

	rig_switch(rig, KGC_TEST_FAIL_COPIES, true);
	rig->roots[0] = rig_list(rig, length);
	for (int pause = 0; pause < 2; pause++) {
		rig_young(rig);
		EXPECT_GT(rig->report.failed_copies, 0);
		EXPECT_EQ(rig->report.failed_copies, rig_work(rig, KGC_PHASE_EVACUATION_FAILURE));
		EXPECT_EQ(length, rig->report.failed_copies +
					  rig->report.copied_bytes / sizeof(struct cell));
		EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], length));
	}
	EXPECT_EQ(length * sizeof(struct cell), rig_status(rig, old_bytes));
}

TEST_MOVING(pause_finishes_in_a_heap_with_no_room_to_copy_into)
{
	const size_t length = 7 * MIB / 2 / sizeof(struct cell);

	rig_set(rig, KGC_OPT_MAX_HEAP, 4 * MIB);
	rig->roots[0] = rig_list(rig, length);
	rig_young(rig);
	EXPECT_GT(rig->report.failed_copies, length / 2);
	EXPECT_LE(rig_status(rig, committed_bytes), 4 * MIB);
	EXPECT_TRUE(rig_list_is_whole(rig, rig->roots[0], length));
}

static uint64_t buffer_after_copying(struct rig *rig, size_t cells)
{
	for (int pause = 0; pause < 8; pause++) {
		rig->roots[0] = rig_list(rig, cells);
		rig_young(rig);
	}
	return rig->report.buffer_bytes;
}

TEST_MOVING(buffers_grow_with_the_survivors_and_shrink_with_the_waste)
{
	uint64_t small, large;

	rig_set(rig, KGC_OPT_VERIFY, 0);
	small = buffer_after_copying(rig, 3);
	large = buffer_after_copying(rig, 50001);
	EXPECT_LE(rig->report.wasted_bytes, rig->report.copied_bytes / 10);
	EXPECT_GT(large, small);
	EXPECT_LT(buffer_after_copying(rig, 3), large);
}

TEST_MOVING(target_of_a_read_only_root_stays_in_place)
{
	void **root, *cell;

	if (strcmp(kgc_heap_backend(rig->heap), "kernel"))
		SKIP(return, "only the module survives a root that cannot be written");
	root = anonymous(sizeof(*root));
	ASSERT_NE(MAP_FAILED, root);
	cell = rig_cell(rig, 7);
	*root = cell;
	ASSERT_EQ(0, mprotect(root, sizeof(*root), PROT_READ));
	ASSERT_EQ(0, kgc_add_roots(rig->heap, root, root + 1, KGC_RANGE_PRECISE));
	rig_young(rig);
	EXPECT_TRUE(rig_holds(rig, cell, 7));
	ASSERT_EQ(0, kgc_remove_roots(rig->heap, root));
	munmap(root, sizeof(*root));
}

TEST_HARNESS_MAIN
