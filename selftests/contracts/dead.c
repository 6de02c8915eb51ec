// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Nothing is read through an object that the program has finished with. */
#include "lib/contract.h"

#include <gc/gc_gcj.h>

#define BITMAP(word) (1UL << (63 - (word)) | GC_DS_BITMAP)

/* What objects share outside the heap. It has a gcj vtable's layout. */
struct class
{
	GC_word traced_word;
	GC_word descr;
};

static void **volatile kept[MANY], **volatile neighbours[MANY];
static struct class lasting = { 2, BITMAP(2) };
static int kind, visits_after_end;

static struct GC_ms_entry *mark_by_class(GC_word *object, struct GC_ms_entry *top,
					 struct GC_ms_entry *limit, GC_word env)
{
	/* On a free list, only the first word is set. */
	if (!object[1])
		return top;
	visits_after_end += object[3];
	object += ((struct class *)object[0])->traced_word;
	return GC_MARK_AND_PUSH((void *)*object, top, limit, (void **)object);
}

static void **instance(struct class *class)
{
	void **object = kind ? GC_generic_malloc(40, kind) : GC_gcj_malloc(40, class);

	object[0] = class;
	object[1] = (void *)1;
	return object;
}

static void use_procedure(void)
{
	kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_by_class), 0), 0, 1);
}

static void use_gcj(void)
{
	GC_init_gcj_malloc(0, NULL);
}

static void use_own_indirection(void)
{
	GC_word descr = -(offsetof(struct class, descr) + GC_INDIR_PER_OBJ_BIAS);

	kind = GC_new_kind(GC_new_free_list(), descr | GC_DS_PER_OBJECT, 0, 1);
}

/* clang-format off */
STATELESS_FIXTURE(objects);
FIXTURE_VARIANT(objects) { void (*choose)(void); };
FIXTURE_VARIANT_ADD(objects, with_procedure) { use_procedure };
FIXTURE_VARIANT_ADD(objects, of_gcj) { use_gcj };
FIXTURE_VARIANT_ADD(objects, with_indirect_descriptor) { use_own_indirection };
/* clang-format on */

FIXTURE_SETUP(objects)
{
	GC_INIT();
	variant->choose();
}

static NOINLINE void make_old_instances(struct class *class)
{
	for (int i = 0; i < MANY; i++) {
		kept[i] = instance(class);
		neighbours[i] = instance(&lasting);
	}
	churn(3);
}

static bool neighbours_keep_new_objects(void)
{
	for (int i = 0; i < MANY; i++)
		neighbours[i][2] = blob();
	churn(3);
	for (int i = 0; i < MANY; i++)
		if (!blob_intact(neighbours[i][2]))
			return false;
	return true;
}

static void *make_and_drop_instances(void *class)
{
	make_old_instances(class);
	memset((void *)kept, 0, sizeof(kept));
	return NULL;
}

/* A thread that has ended leaves no stale word, which would crash any conservative collector. */
TEST_F(objects, may_lose_their_class_once_unreachable)
{
	struct class *class = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*class = lasting;
	run_thread(make_and_drop_instances, class);
	ASSERT_EQ(0, mprotect(class, 1, PROT_NONE));
	EXPECT_TRUE(neighbours_keep_new_objects());
}

TEST_F(objects, follow_a_change_of_their_class)
{
	static struct class class = { 1, GC_DS_LENGTH };
	void *volatile held[MANY];

	make_old_instances(&class);
	for (int i = 0; i < MANY; i++)
		held[i] = kept[i][2] = blob();
	churn(1);
	class = lasting;
	memset((void *)held, 0, sizeof(held));
	EXPECT_EQ(MANY, survivors());
}

static void end(void *object, void *unused)
{
	((GC_word *)object)[3] = 1;
}

static void finalize_instances(void)
{
	GC_set_finalize_on_demand(1);
	for (int i = 0; i < MANY; i++) {
		GC_register_finalizer(kept[i], end, NULL, NULL, NULL);
		kept[i] = NULL;
	}
	collect();
	CHECK_OP(GC_invoke_finalizers(), >=, MANY - FEW);
}

TEST(finalized_objects_are_not_shown_to_their_procedure)
{
	GC_INIT();
	use_procedure();
	make_old_instances(&lasting);
	finalize_instances();
	EXPECT_TRUE(neighbours_keep_new_objects());
	EXPECT_LE(visits_after_end, 3 * FEW);
}

static void spoil_descriptor(void *object, void *unused)
{
	((GC_word *)object)[1] = GC_MAKE_PROC(GC_MAX_MARK_PROCS - 1, 0);
}

/* A stale word on this thread's stack would be fatal to any conservative collector. */
static void *finalize_objects_with_descriptors(void *unused)
{
	for (int i = 0; i < 2 * MANY; i++) {
		void **object = GC_generic_malloc(40, kind);

		object[1] = (void *)BITMAP(2);
		(i % 2 ? kept : neighbours)[i / 2] = object;
		if (i % 2)
			GC_register_finalizer(object, spoil_descriptor, NULL, NULL, NULL);
	}
	churn(3);
	memset((void *)kept, 0, sizeof(kept));
	collect();
	return NULL;
}

TEST(finalizer_may_overwrite_the_descriptor_in_its_object)
{
	GC_INIT();
	kind = GC_new_kind(GC_new_free_list(), 8 | GC_DS_PER_OBJECT, 0, 1);
	run_thread(finalize_objects_with_descriptors, NULL);
	EXPECT_TRUE(neighbours_keep_new_objects());
}

TEST(procedure_can_be_registered_before_the_collector_starts)
{
	GC_new_proc(mark_by_class);
	EXPECT_FALSE(GC_is_init_called());
}

static void (*rely)(void);
static const char *notice;

static void note_reliance(void)
{
	transcript_log_pauses();
	GC_enable_incremental();
	churn(3);
	CHECK_OP(transcript_count("relies on"), ==, 0);
	rely();
	transcript_skip();
	churn(3);
	GC_start_incremental_collection();
	CHECK_OP(transcript_count(notice), ==, 1);
	CHECK_OP(transcript_count(" full (reliance)"), >=, 3);
	CHECK_OP(transcript_count(" young ") + transcript_count("concurrent-start"), ==, 0);
}

TEST(log_says_once_why_pauses_are_full)
{
	if (!running_on_kgc())
		SKIP(return, "it is kgc's log");
	rely = use_procedure;
	notice = "relies on mark-procedures";
	EXPECT_EQ(0, scenario_run(note_reliance));
	/* Before there is any instance, since one can become old without ever being traced. */
	rely = use_gcj;
	notice = "relies on type-descriptors";
	EXPECT_EQ(0, scenario_run(note_reliance));
}

SCENARIO_IF(guile_keeps_young_pauses_until_an_object_with_a_procedure_is_finalized,
	    running_on_kgc(), "it is kgc's log")
{
	void *guile = dlopen("libguile-stand-in.so", RTLD_NOW);
	GC_word index;

	CHECK(guile);
	transcript_log_pauses();
	GC_INIT();
	*(GC_mark_proc *)dlsym(guile, "guile_target") = mark_by_class;
	index = GC_new_proc(dlsym(guile, "guile_procedure"));
	kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(index, 0), 0, 1);
	make_old_instances(&lasting);
	CHECK(neighbours_keep_new_objects());
	CHECK_OP(transcript_count("reliance"), ==, 0);
	CHECK(transcript_count(" young ") || !machine_tracks_writes());

	finalize_instances();
	CHECK(neighbours_keep_new_objects());
	CHECK_OP(visits_after_end, <=, 3 * FEW);
	CHECK_OP(transcript_count("relies on mark-procedures"), ==, 1);
}

TEST_HARNESS_MAIN
