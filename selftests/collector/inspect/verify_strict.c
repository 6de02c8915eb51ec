// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The mistakes that an embedder makes, planted one at a time for the strict verifier. */
#include "collector/lib/rig_test.h"

FIXTURE(strict)
{
	struct rig rig;
};
RIG_TEARDOWN(strict);

FIXTURE_VARIANT(strict)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(strict, in_place){ 0 };
FIXTURE_VARIANT_ADD(strict, moving){ KGC_HEAP_MOVING };

FIXTURE_SETUP(strict)
{
	/* A sanitizer has a handler of its own. */
	signal(SIGSEGV, SIG_DFL);
	rig_open(&self->rig, variant->flags);
	rig_set(&self->rig, KGC_OPT_VERIFY, KGC_VERIFY_STRICT);
	ASSERT_EQ(0, kgc_name_kind(self->rig.heap, self->rig.cell, "cell"));
	ASSERT_EQ(0, kgc_name_kind(self->rig.heap, self->rig.array, "array"));
}

#define EXPECT_FAULT(rig, pause, expected, text)                   \
	do {                                                       \
		EXPECT_EQ(-EUCLEAN, rig_try_pause(rig, pause, 0)); \
		EXPECT_EQ(expected, (rig)->report.failure.check);  \
		EXPECT_NE(NULL, strstr(kgc_error(), text));        \
	} while (0)

TEST_RIG_F(strict, field_missing_from_a_bitmap_is_named)
{
	struct cell *holder = rig_cell(rig, 0);

	holder->untraced = rig_alloc(rig, rig->array, 16);
	rig->roots[0] = holder;
	EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_UNDESCRIBED,
		     "word 3 of kind 2 (cell), pointing at kind 3 (array)");
	EXPECT_EQ((uintptr_t)rig->roots[0], rig->report.failure.object);

	/* The pause was completed all the same. */
	((struct cell *)rig->roots[0])->untraced = NULL;
	rig_young(rig);
}

TEST_RIG_F(strict, missing_field_is_a_fault_only_once_its_target_dies_or_moves)
{
	struct cell *holder = rig_cell(rig, 0);

	rig->roots[0] = holder;
	rig->roots[1] = holder->untraced = rig_cell(rig, 1);
	if (variant->flags & KGC_HEAP_MOVING)
		EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_UNDESCRIBED, "word 3 of");
	else
		rig_tenure(rig);
}

TEST_RIG_F(strict, missing_field_of_an_old_object_is_found_by_each_kind_of_pause)
{
	static const enum kgc_pause_kind pauses[] = { KGC_PAUSE_YOUNG, KGC_PAUSE_FULL,
						      KGC_PAUSE_REMARK };

	for (int i = 0; i < 3; i++) {
		rig->roots[0] = rig_cell(rig, 0);
		rig->roots[1] = rig_alloc(rig, KGC_KIND_POINTER_FREE, MIB);
		rig_tenure(rig);
		((void **)rig->roots[1])[1000] = i ? rig->roots[0] : rig_cell(rig, 1);
		rig->roots[0] = NULL;
		if (pauses[i] == KGC_PAUSE_REMARK)
			rig_start_cycle(rig);
		EXPECT_FAULT(rig, pauses[i], KGC_CHECK_UNDESCRIBED,
			     "word 1000 of kind 0 (pointer-free)");
	}
}

TEST_RIG_F(strict, pointer_tag_that_a_kind_leaves_out_is_named)
{
	struct kgc_layout one_tag = { .scan = KGC_SCAN_LAYOUT,
				      .element_words = 1,
				      .element = 1,
				      .tag_mask = RIG_TAG_MASK,
				      .tag = RIG_FIRST_TAG };
	void **values = rig_alloc(rig, rig_kind(rig, &one_tag), 16);

	values[0] = RIG_BOX(rig_cell(rig, 0), 0);
	values[1] = RIG_BOX(rig_cell(rig, 1), 1);
	rig->roots[0] = values;
	EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_UNDESCRIBED, "word 1 of");
}

TEST_F(strict, pointer_tag_that_the_roots_leave_out_is_found)
{
	self->rig.roots[1] = RIG_BOX(rig_cell(&self->rig, 0), 1);
	EXPECT_FAULT(&self->rig, KGC_PAUSE_YOUNG, KGC_CHECK_UNDESCRIBED,
		     "a root, pointing at kind 2 (cell)");
	EXPECT_EQ((uintptr_t)&self->rig.roots[1], self->rig.report.failure.slot);
}

TEST_RIG_F(strict, field_that_a_callback_leaves_out_is_named)
{
	struct cell *holder = rig_alloc(rig, rig->callback, sizeof(*holder));

	holder->next = rig_cell(rig, 0);
	holder->untraced = rig_cell(rig, 1);
	rig->roots[0] = holder;
	EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_UNDESCRIBED, "word 3 of");
}

TEST_RIG_F(strict, links_garbage_and_numbers_are_no_fault)
{
	struct cell *holder = rig_cell(rig, 0), *dead = rig_cell(rig, 1);

	holder->value = 0x4009UL << 48 | (uintptr_t)dead;
	holder->untraced = dead;
	dead->untraced = dead;
	ASSERT_EQ(0, kgc_link(rig->heap, &holder->untraced, dead, 0));
	rig->roots[0] = holder;
	rig_tenure(rig);
	EXPECT_EQ(NULL, ((struct cell *)rig->roots[0])->untraced);
}

/* A pointer that no root held during a pause. In a moving heap its object lives on elsewhere. */
static struct cell *stale_cell(struct rig *rig, unsigned int flags)
{
	struct cell *cell = rig_list(rig, 2);

	rig->roots[0] = rig_cell(rig, 0);
	rig->roots[1] = flags & KGC_HEAP_MOVING ? cell : NULL;
	rig_young(rig);
	/* Without the quarantine, one of these would take its place. */
	rig->roots[2] = rig_list(rig, 5000);
	return cell;
}

static const char *source(unsigned int flags)
{
	return flags & KGC_HEAP_MOVING ? "read from a moved object of kind 2 (cell)" :
					 "read from a freed object of kind 2 (cell)";
}

TEST_RIG_F(strict, unreported_root_that_is_stored_is_named)
{
	struct cell *stale = stale_cell(rig, variant->flags);

	((struct cell *)rig->roots[0])->other = stale;
	EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_POINTER, "word 1 of kind 2 (cell)");
}

TEST_RIG_F(strict, value_read_through_an_unreported_root_is_named)
{
	struct cell *stale = stale_cell(rig, variant->flags);

	((struct cell *)rig->roots[0])->value = stale->value;
	EXPECT_FAULT(rig, KGC_PAUSE_YOUNG, KGC_CHECK_POISON, source(variant->flags));
	EXPECT_NE(NULL, strstr(kgc_error(), "word 2 of kind 2 (cell)"));
}

TEST_RIG_F(strict, poison_in_a_root_or_in_garbage_is_found_without_collecting)
{
	struct cell *stale = stale_cell(rig, variant->flags);

	rig->roots[3] = stale->next;
	EXPECT_FAULT(rig, KGC_PAUSE_VERIFY, KGC_CHECK_POISON, "a root, read from");
	rig->roots[3] = NULL;
	*(void **)rig_alloc(rig, KGC_KIND_POINTER_FREE, 16) = stale->next;
	EXPECT_EQ(0, kgc_heap_verify(rig->thread));
	rig_cell(rig, 0)->next = stale->next;
	EXPECT_FAULT(rig, KGC_PAUSE_VERIFY, KGC_CHECK_POISON, "word 0 of");
}

TEST_RIG_F(strict, integer_in_an_old_conservative_object_is_no_fault)
{
	char *garbage = rig_alloc(rig, KGC_KIND_POINTER_FREE, MIB);

	rig->roots[0] = rig_alloc(rig, KGC_KIND_CONSERVATIVE, MIB);
	rig_pause(rig, KGC_PAUSE_YOUNG, KGC_PAUSE_RELEASE);
	rig_tenure(rig);
	*(void **)rig->roots[0] = garbage + MIB / 2;
	rig_tenure(rig);
	/* With no other room, the page that the integer has black-listed is used after all. */
	rig_set(rig, KGC_OPT_MAX_HEAP, 2 * MIB + MIB / 2);
	ASSERT_EQ(garbage, rig_alloc(rig, KGC_KIND_POINTER_FREE, MIB));
	rig_young(rig);
	EXPECT_FALSE(rig_is_live(rig, garbage));
}

TEST_F(strict, write_through_an_unreported_root_is_named)
{
	stale_cell(&self->rig, variant->flags)->value++;
	EXPECT_FAULT(&self->rig, KGC_PAUSE_YOUNG, KGC_CHECK_SCRIBBLE, "word 2 of kind 2 (cell)");
}

TEST_RIG_F(strict, poison_has_the_tag_of_a_pointer)
{
	void **values = rig_alloc(rig, rig_boxed_kind(rig, KGC_SCAN_LAYOUT, 0), 16);

	rig_young(rig);
	EXPECT_EQ(RIG_BOX(RIG_UNBOX(values[1]), 0), values[1]);
	EXPECT_NE(NULL, RIG_UNBOX(values[1]));
}

#ifndef __SANITIZE_THREAD__
TEST_F(strict, crash_through_an_unreported_root_is_explained)
{
	struct cell *stale = stale_cell(&self->rig, variant->flags);
	char text[512] = "";
	int ends[2];
	pid_t child;

	ASSERT_EQ(0, pipe(ends));
	child = fork();
	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		dup2(ends[1], STDERR_FILENO);
		_exit(stale->next->value);
	}
	close(ends[1]);
	EXPECT_GT(read(ends[0], text, sizeof(text) - 1), 0);
	EXPECT_NE(NULL, strstr(text, source(variant->flags)));
	EXPECT_EQ(128 + SIGSEGV, reap(child));
}
#endif

TEST_RIG_F(strict, object_that_a_lenient_pause_frees_is_no_fault_later)
{
	rig_cell(rig, 0);
	rig->roots[0] = rig_cell(rig, 1);
	rig_young(rig);
	rig->roots[0] = NULL;
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_young(rig);
	rig_set(rig, KGC_OPT_VERIFY, KGC_VERIFY_STRICT);
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
}

static int pauses_in_quarantine(struct rig *rig, size_t bytes)
{
	int pauses = 0;

	rig_alloc(rig, KGC_KIND_POINTER_FREE, bytes);
	for (rig_young(rig); rig_status(rig, block_bytes) && pauses < 100; rig_young(rig))
		pauses++;
	return pauses;
}

TEST_RIG_F(strict, quarantine_is_shorter_for_more_garbage_and_yields_to_the_limit)
{
	EXPECT_EQ(32, pauses_in_quarantine(rig, 16));
	EXPECT_EQ(1, pauses_in_quarantine(rig, 5 * MIB));

	rig_set(rig, KGC_OPT_MAX_HEAP, 2 * MIB);
	kgc_enable(rig->heap);
	for (int i = 0; i < 4; i++)
		EXPECT_NE(NULL, kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, 3 * MIB / 2));
	rig_pause(rig, KGC_PAUSE_FULL, KGC_PAUSE_NO_MEMORY);
	EXPECT_EQ(0, rig_status(rig, block_bytes));
}

TEST_HARNESS_MAIN
