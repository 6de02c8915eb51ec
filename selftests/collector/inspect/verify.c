// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each of the verifier's checks fires on its own fault, and none on a heap that only looks odd. */
#include "collector/lib/rig_test.h"

#define OBJECT_SIZE 32

/* A store that a callback makes behind the pause's back, once. */
struct sabotage {
	void **slot;
	void *value;
};

static struct rig rig[1];

static struct sabotage sabotage;
static unsigned int other_weak, saboteur;

FIXTURE(verifier){};

static void run_sabotage(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	if (sabotage.slot)
		*sabotage.slot = sabotage.value;
	sabotage.slot = NULL;
}

static void open_heap(unsigned int flags)
{
	rig_open(rig, flags);
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_NEVER);
	other_weak = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_REFERENCE,
							 .ref_type = KGC_REF_WEAK });
	saboteur = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK,
						       .trace = run_sabotage });
}

static void **make(int kind)
{
	return kgc_alloc(rig->thread, kind, OBJECT_SIZE);
}

/* The address of an object that has just died, alone in its block. The next one goes there. */
static void *dead_address(void)
{
	void *dead = make(KGC_KIND_POINTER_FREE);

	return rig_try_pause(rig, KGC_PAUSE_YOUNG, 0) ? NULL : dead;
}

#define EXPECT_FAILURE(want_check, want_point, want_object, want_slot, want_value) \
	do {                                                                       \
		EXPECT_EQ(want_check, rig->report.failure.check);                  \
		EXPECT_EQ(want_point, rig->report.failure.point);                  \
		EXPECT_EQ((uintptr_t)(want_object), rig->report.failure.object);   \
		EXPECT_EQ((uintptr_t)(want_slot), rig->report.failure.slot);       \
		EXPECT_EQ((uintptr_t)(want_value), rig->report.failure.value);     \
	} while (0)

FIXTURE_SETUP(verifier)
{
	open_heap(0);
	/* Large, since a block that is handed out again counts as dirty. */
	rig->roots[0] = kgc_alloc(rig->thread, KGC_KIND_CONSERVATIVE, KGC_MAX_SMALL + 1);
	rig_tenure(rig);
	if (!rig->status->tracked)
		SKIP(return, "this kernel cannot track writes for the user back end");
}

FIXTURE_TEARDOWN(verifier)
{
	rig_close(rig);
}

/* Leaves a young reference pending, and an old one whose referent the next full pause finds dead. */
static void prepare_pending_list(void ***old, void ***young)
{
	rig->roots[1] = make(rig->array);
	*old = rig->roots[2] = kgc_ref_new(rig->thread, rig->refs[KGC_REF_WEAK], rig->roots[1],
					   NULL);
	rig_tenure(rig);
	*young = rig->roots[3] = kgc_ref_new(rig->thread, other_weak, make(rig->array), NULL);
	rig_young(rig);
	rig->roots[1] = NULL;
	rig->roots[3] = NULL;
}

TEST_F(verifier, pending_list_keeps_young_reference_behind_old_one)
{
	void **old, **young;

	prepare_pending_list(&old, &young);
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	ASSERT_EQ(young, old[KGC_REF_NEXT]);
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	EXPECT_TRUE(rig_is_live(rig, young));
	EXPECT_EQ(old, kgc_ref_take(rig->heap));
	EXPECT_EQ(young, kgc_ref_take(rig->heap));
}

TEST_F(verifier, pending_list_without_store_barrier_has_its_slot_named)
{
	void **old, **young;

	prepare_pending_list(&old, &young);
	rig_set(rig, KGC_OPT_TEST, KGC_TEST_NO_STORE_BARRIER);
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	EXPECT_FAILURE(KGC_CHECK_CARD, KGC_VERIFY_AFTER, old, &old[KGC_REF_NEXT], young);
	/* The heap's base is a multiple of the chunk size. */
	EXPECT_EQ((uintptr_t)old / KGC_PAGE_SIZE % KGC_CHUNK_PAGES,
		  rig->report.failure.card % KGC_CHUNK_PAGES);

	/* On the user back end the collector has no alias, so the next harvest sees its store. */
	if (strcmp(kgc_heap_backend(rig->heap), "kernel") == 0) {
		ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
		EXPECT_FAILURE(KGC_CHECK_CARD, KGC_VERIFY_BEFORE, old, &old[KGC_REF_NEXT], young);
	}
	EXPECT_TRUE(rig_is_live(rig, young));
}

TEST_F(verifier, ambiguous_word_that_changed_on_clean_card_is_named)
{
	void **old = rig->roots[0];

	/* The pause that tenures this object cleans the card, having scanned it too early. */
	old[0] = make(KGC_KIND_POINTER_FREE);
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	rig->roots[1] = make(saboteur);
	rig->roots[2] = make(rig->array);
	sabotage = (struct sabotage){ &old[1], rig->roots[2] };
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	EXPECT_FAILURE(KGC_CHECK_CARD, KGC_VERIFY_AFTER, old, &old[1], rig->roots[2]);
}

/* Leaves an old word on a clean card that hits a new object, which is returned. */
static void *collide(void)
{
	void **old = rig->roots[0], *young;

	old[1] = dead_address();
	rig_tenure(rig);
	young = make(KGC_KIND_POINTER_FREE);
	return young == old[1] ? young : NULL;
}

TEST_F(verifier, unchanged_integer_that_hits_new_object_is_no_failure)
{
	void *young = collide();

	ASSERT_NE(NULL, young);
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_VERIFY, 0));
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	EXPECT_FALSE(rig_is_live(rig, young));
}

TEST_F(verifier, unchanged_integer_stays_no_failure_while_its_target_ages)
{
	rig->roots[1] = collide();
	ASSERT_NE(NULL, rig->roots[1]);
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_CONCURRENT_START, 0));
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_REMARK, 0));
}

TEST_F(verifier, unchanged_integer_is_no_failure_at_remark)
{
	void *young;

	ASSERT_NE(NULL, collide());
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_CONCURRENT_START, 0));
	rig_await_cycle(rig, KGC_CYCLE_MARKED);
	young = make(KGC_KIND_POINTER_FREE);
	ASSERT_EQ(((void **)rig->roots[0])[1], young);
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_REMARK, 0));
	rig_await_cycle(rig, KGC_CYCLE_IDLE);
	EXPECT_FALSE(rig_is_live(rig, young));
}

TEST_F(verifier, switching_on_late_blames_no_integer)
{
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig->roots[1] = collide();
	ASSERT_NE(NULL, rig->roots[1]);
	rig_set(rig, KGC_OPT_VERIFY, 1);
	rig_tenure(rig);
}

TEST_F(verifier, interior_word_is_no_pointer_where_only_bases_count)
{
	void **old, **young;

	rig_close(rig);
	open_heap(KGC_HEAP_BASE_POINTERS);
	old = rig->roots[0] = make(KGC_KIND_CONSERVATIVE);
	rig_tenure(rig);
	young = make(rig->array);
	old[0] = young + 1;
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	EXPECT_FALSE(rig_is_live(rig, young));
}

TEST_F(verifier, dangling_precise_pointer_is_named_and_nothing_is_freed)
{
	void **holder = rig->roots[1] = make(rig->array);
	void *garbage, *dead;

	rig_tenure(rig);
	dead = dead_address();
	garbage = make(rig->array);
	holder[2] = dead;
	for (int attempt = 0; attempt < 2; attempt++) {
		ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
		EXPECT_FAILURE(KGC_CHECK_POINTER, KGC_VERIFY_BEFORE, holder, &holder[2], dead);
		EXPECT_TRUE(rig_is_live(rig, garbage));
	}
	holder[2] = NULL;
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	EXPECT_FALSE(rig_is_live(rig, garbage));
}

TEST_F(verifier, use_after_free_is_named_with_the_option_off)
{
	void **holder = rig->roots[1] = make(rig->array);

	rig_set(rig, KGC_OPT_VERIFY, 0);
	holder[0] = make(rig->array);
	ASSERT_EQ(0, kgc_heap_verify(rig->thread));
	ASSERT_EQ(0, kgc_free(rig->heap, holder[0]));
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_VERIFY, 0));
	EXPECT_FAILURE(KGC_CHECK_POINTER, KGC_VERIFY_BEFORE, holder, &holder[0], holder[0]);
}

TEST_F(verifier, dangling_pointer_far_into_a_large_object_is_named)
{
	const size_t words = 10000;
	void **holder = rig->roots[1] = kgc_alloc(rig->thread, rig->array, words * sizeof(void *));
	void *dead = dead_address();

	holder[words - 1] = dead;
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_VERIFY, 0));
	EXPECT_FAILURE(KGC_CHECK_POINTER, KGC_VERIFY_BEFORE, holder, &holder[words - 1], dead);
}

TEST_F(verifier, dangling_precise_root_is_named)
{
	void *dead = dead_address();

	rig->roots[1] = dead;
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_VERIFY, 0));
	EXPECT_FAILURE(KGC_CHECK_POINTER, KGC_VERIFY_BEFORE, NULL, &rig->roots[1], dead);
}

TEST_F(verifier, dead_old_object_may_point_at_freed_one_and_its_successor)
{
	void **holder = rig->roots[1] = make(rig->array);

	holder[0] = make(KGC_KIND_POINTER_FREE);
	rig_tenure(rig);
	rig->roots[1] = NULL;
	ASSERT_EQ(0, kgc_free(rig->heap, holder[0]));
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_YOUNG, 0));
	rig->roots[1] = make(KGC_KIND_POINTER_FREE);
	ASSERT_EQ(holder[0], rig->roots[1]);
	rig_tenure(rig);
}

/* The store comes after the holder was scanned, so the marking misses the object. */
static void lose_object(struct __test_metadata *_metadata, enum kgc_pause_kind kind)
{
	void **holder = rig->roots[1] = make(rig->array);
	void *lost = make(rig->array);

	holder[0] = make(saboteur);
	sabotage = (struct sabotage){ &holder[1], lost };
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, kind, 0));
	EXPECT_FAILURE(KGC_CHECK_LOST, KGC_VERIFY_MARKED, holder, &holder[1], lost);
	EXPECT_EQ(0, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	EXPECT_TRUE(rig_is_live(rig, lost));
}

TEST_F(verifier, object_that_young_pause_missed_is_named_and_kept)
{
	lose_object(_metadata, KGC_PAUSE_YOUNG);
}

TEST_F(verifier, object_that_full_pause_missed_is_named_and_kept)
{
	lose_object(_metadata, KGC_PAUSE_FULL);
}

TEST_F(verifier, object_that_remark_missed_is_named_and_kept)
{
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_CONCURRENT_START, 0));
	lose_object(_metadata, KGC_PAUSE_REMARK);
}

static void report_stack(struct kgc_visitor *visitor, void *frame)
{
	kgc_visit_range(visitor, frame, (void **)frame + 1, KGC_RANGE_THREAD);
}

TEST_F(verifier, running_unit_that_lost_its_object_is_named)
{
	const uint64_t delay = KGC_TEST_DELAY_THREAD_ROOTS | KGC_TEST_WAKE_ALWAYS;
	static const uint32_t offsets[] = { 1, 0 };
	static void *text[2], *frame = &text[1];
	struct kgc_code code = { .start = text, .end = text + 2, .offsets = offsets };
	int error = 0;

	text[0] = make(rig->array);
	ASSERT_EQ(0, kgc_add_code(rig->heap, &code));
	kgc_on_roots(rig->heap, report_stack, &frame);
	rig_set(rig, KGC_OPT_UNLOADING, 1);
	rig_tenure(rig);

	rig_set(rig, KGC_OPT_TEST, delay);
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_CONCURRENT_START, 0));
	/* The other worker has to turn up during the delay, which a busy machine may prevent. */
	rig_set(rig, KGC_OPT_TEST, delay | KGC_TEST_NO_UNIT_BARRIER);
	for (int attempt = 0; !error && attempt < 50; attempt++)
		error = rig_try_pause(rig, KGC_PAUSE_REMARK, 0) ?:
				rig_try_pause(rig, KGC_PAUSE_CONCURRENT_START, 0);
	ASSERT_EQ(-EUCLEAN, error);
	EXPECT_FAILURE(KGC_CHECK_UNIT, KGC_VERIFY_MARKED, NULL, text, text[0]);
}

/* Only on the user back end is the collector's metadata within the program's reach. */
TEST_F(verifier, block_with_an_uncounted_object_is_named)
{
	const size_t map_offset = KGC_MAP_OFFSET(0);
	struct kgc_map *map;
	size_t page;

	rig_close(rig);
	setenv("KGC_BACKEND", "user", 1);
	open_heap(0);
	rig->roots[0] = make(rig->array);
	rig_tenure(rig);
	map = (struct kgc_map *)((char *)rig->status + map_offset);
	page = (uintptr_t)rig->roots[0] % KGC_CHUNK_SIZE / KGC_PAGE_SIZE;

	map->state[page * KGC_PAGE_SLOTS + 1] = KGC_STATE_LIVE | KGC_STATE_OLD;
	ASSERT_EQ(-EUCLEAN, rig_try_pause(rig, KGC_PAUSE_VERIFY, 0));
	EXPECT_FAILURE(KGC_CHECK_ACCOUNTS, KGC_VERIFY_BEFORE, rig->roots[0], NULL, 0);
}

TEST_HARNESS_MAIN
