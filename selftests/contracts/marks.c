// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading, setting and clearing mark bits, wherever the lock is held. */
#include "lib/contract.h"
#include "libgc/lib/companion.h"

#define IN_ROOT_CALLBACK ((GC_EventType)100)

/* Boehm's library exports this, though no header declares it. */
void GC_incr_bytes_allocd(size_t bytes);

static void *volatile kept[MANY];
static GC_hidden_pointer hidden[MANY];
static GC_push_other_roots_proc other_roots;
static GC_EventType moment;
static void (*action)(void);
static int marked, wrong;

static void on_event(GC_EventType event)
{
	if (event == moment && action)
		action();
}

static void on_roots(void)
{
	on_event(IN_ROOT_CALLBACK);
	other_roots();
}

static void act_at(GC_EventType when, void (*what)(void))
{
	GC_INIT();
	moment = when;
	action = what;
	if (when != IN_ROOT_CALLBACK) {
		GC_set_on_collection_event(on_event);
	} else if (!other_roots) {
		other_roots = GC_get_push_other_roots();
		GC_set_push_other_roots(on_roots);
	}
}

static NOINLINE void hide_blobs(bool finalizable)
{
	GC_disable();
	for (int i = 0; i < MANY; i++) {
		hidden[i] = GC_HIDE_POINTER(kept[i] = blob());
		if (finalizable)
			GC_register_finalizer(kept[i], count_finalized, NULL, NULL, NULL);
	}
	GC_enable();
}

static void drop_blobs(void)
{
	memset((void *)kept, 0, sizeof(kept));
}

static bool blobs_intact(void)
{
	for (int i = 0; i < MANY; i++)
		if (!blob_intact(GC_REVEAL_POINTER(hidden[i])))
			return false;
	return true;
}

static void set_marks(void)
{
	for (int i = 0; i < MANY; i++)
		GC_set_mark_bit(GC_REVEAL_POINTER(hidden[i]));
}

static void clear_marks(void)
{
	for (int i = 0; i < MANY; i++)
		GC_clear_mark_bit(GC_REVEAL_POINTER(hidden[i]));
}

static void count_marks(void)
{
	marked = 0;
	for (int i = 0; i < MANY; i++)
		marked += GC_is_marked(GC_REVEAL_POINTER(hidden[i]));
}

static void flip_marks(void)
{
	set_marks();
	count_marks();
	wrong += marked != MANY;
	clear_marks();
	count_marks();
	wrong += marked != 0;
	set_marks();
}

static void push_eagerly(void)
{
	for (int i = 0; i < MANY; i++) {
		void *word = GC_REVEAL_POINTER(hidden[i]);

		GC_push_all_eager(&word, &word + 1);
	}
}

/* clang-format off */
VARYING(marking, moment);
FIXTURE_VARIANT_ADD(marking, before_the_stop) { GC_EVENT_PRE_STOP_WORLD };
FIXTURE_VARIANT_ADD(marking, at_mark_start) { GC_EVENT_MARK_START };
FIXTURE_VARIANT_ADD(marking, in_root_callback) { IN_ROOT_CALLBACK };
FIXTURE_VARIANT_ADD(marking, at_mark_end) { GC_EVENT_MARK_END };
FIXTURE_VARIANT_ADD(marking, at_reclaim_start) { GC_EVENT_RECLAIM_START };

VARYING(marked, moment);
FIXTURE_VARIANT_ADD(marked, at_mark_end) { GC_EVENT_MARK_END };
FIXTURE_VARIANT_ADD(marked, after_the_restart) { GC_EVENT_POST_START_WORLD };
FIXTURE_VARIANT_ADD(marked, at_reclaim_start) { GC_EVENT_RECLAIM_START };
/* clang-format on */

TEST_F(marking, set_bit_keeps_object_link_and_finalizer)
{
	hide_blobs(true);
	drop_blobs();
	act_at(moment, set_marks);
	EXPECT_EQ(MANY, survivors());
	EXPECT_EQ(0, nr_finalized);
	EXPECT_TRUE(blobs_intact());
	action = NULL;
	EXPECT_LE(survivors(), FEW);
}

TEST_F(marking, eager_push_keeps_object)
{
	hide_blobs(false);
	drop_blobs();
	act_at(moment, push_eagerly);
	churn(2);
	EXPECT_EQ(MANY, alive());
	EXPECT_TRUE(blobs_intact());
}

TEST_F(marking, bit_reads_back)
{
	hide_blobs(false);
	drop_blobs();
	act_at(moment, flip_marks);
	churn(2);
	EXPECT_EQ(0, wrong);
	EXPECT_EQ(MANY, alive());
}

TEST_F(marked, object_that_awaits_its_finalizer_has_no_mark)
{
	hide_blobs(true);
	act_at(moment, count_marks);
	churn(3);
	EXPECT_EQ(MANY, marked);
	drop_blobs();
	churn(1);
	EXPECT_LE(marked, FEW);
}

TEST_F(marked, cleared_bit_ends_a_reachable_object)
{
	hide_blobs(true);
	churn(3);
	act_at(moment, clear_marks);
	collect();
	EXPECT_EQ(0, alive());
	EXPECT_EQ(MANY, nr_finalized);
}

static void *with_lock(void *what)
{
	((void (*)(void))what)();
	return NULL;
}

TEST(bits_read_back_between_collections)
{
	hide_blobs(false);
	GC_call_with_alloc_lock(with_lock, flip_marks);
	EXPECT_EQ(0, wrong);
	drop_blobs();
	EXPECT_LE(survivors(), FEW);
}

static void push_all_and_forget(void)
{
	GC_push_all((void *)kept, (void *)(kept + MANY));
	GC_push_conditional((void *)kept, (void *)(kept + MANY), 1);
}

TEST(push_between_collections_does_no_harm)
{
	hide_blobs(false);
	GC_call_with_alloc_lock(with_lock, push_all_and_forget);
	EXPECT_EQ(MANY, survivors());
}

/* That is in a remark, which leaves old objects unswept. */
static void until_blobs_have_died(void)
{
	hide_blobs(false);
	churn(3);
	/* That ends any cycle which has marked them already. */
	collect();
	drop_blobs();
	scrub();
	GC_start_incremental_collection();
	finish_cycle();
	CHECK_OP(alive(), <=, FEW);
}

TEST(first_question_after_a_cycle_gets_the_true_answer)
{
	if (!running_on_kgc())
		SKIP(return,
			   "Boehm's collector cannot be asked about an object whose block has gone");
	GC_enable_incremental();
	until_blobs_have_died();
	GC_call_with_alloc_lock(with_lock, count_marks);
	EXPECT_LE(marked, FEW);
}

TEST(first_question_in_the_pause_after_a_cycle_gets_it_too)
{
	if (!running_on_kgc())
		SKIP(return,
			   "Boehm's collector cannot be asked about an object whose block has gone");
	setenv("KGC_NURSERY", "128K", 1);
	GC_enable_incremental();
	until_blobs_have_died();
	act_at(GC_EVENT_MARK_END, count_marks);
	marked = MANY;
	/* Allocating would sweep. */
	GC_incr_bytes_allocd(MIB);
	GC_collect_a_little();
	EXPECT_LE(marked, FEW);
}

/* The holders are pointer-free, so this is all that keeps what they point at. */
static void mark_holders_by_hand(void)
{
	for (int i = 0; i < MANY; i++) {
		void **holder = GC_REVEAL_POINTER(hidden[i]);

		if (!GC_is_marked(holder)) {
			GC_set_mark_bit(holder);
			GC_set_mark_bit(*holder);
		}
	}
}

static NOINLINE void hand_blobs_to_holders(void)
{
	for (int i = 0; i < MANY; i++) {
		hidden[i] = GC_HIDE_POINTER(kept[i]);
		*(void **)kept[i] = blob();
	}
	drop_blobs();
}

TEST(old_object_has_no_mark_when_marking_starts)
{
	for (int i = 0; i < MANY; i++)
		kept[i] = GC_malloc_atomic(16);
	churn(3);
	GC_disable();
	hand_blobs_to_holders();
	GC_enable();
	act_at(IN_ROOT_CALLBACK, mark_holders_by_hand);
	churn(1);
	EXPECT_GE(alive(), MANY - FEW);
}

static void **volatile old_holder;

/* Moves the only pointers to young objects into an old one, in the middle of a collection. */
static void *move_blobs_on_request(void *unused)
{
	baton_take(go);
	for (int i = 0; i < MANY; i++)
		old_holder[i] = kept[i];
	drop_blobs();
	sem_post(ready);
	return NULL;
}

static void wait_for_other_thread(void)
{
	action = NULL;
	sem_post(go);
	baton_take(ready);
}

TEST(other_threads_run_before_reclaiming_starts)
{
	pthread_t thread;

	old_holder = GC_malloc(MANY * sizeof(void *));
	churn(3);
	hide_blobs(false);
	ASSERT_EQ(0, pthread_create(&thread, NULL, move_blobs_on_request, NULL));
	act_at(GC_EVENT_RECLAIM_START, wait_for_other_thread);
	churn(1);
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(MANY, survivors());
	EXPECT_TRUE(blobs_intact());
}

static unsigned long ticks;
static bool reclaiming, done;
static int watches;

static void *tick(void *unused)
{
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		__atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
		usleep(100);
	}
	return NULL;
}

static void note_reclaiming(void)
{
	reclaiming = true;
}

static struct GC_ms_entry *watch_ticks(GC_word *object, struct GC_ms_entry *top,
				       struct GC_ms_entry *limit, GC_word env)
{
	unsigned long before = __atomic_load_n(&ticks, __ATOMIC_RELAXED);

	if (reclaiming && watches < FEW) {
		usleep(10000);
		wrong += __atomic_load_n(&ticks, __ATOMIC_RELAXED) != before;
		watches++;
	}
	return top;
}

static NOINLINE void drop_watching_objects(void)
{
	unsigned int kind = GC_new_kind(GC_new_free_list(),
					GC_MAKE_PROC(GC_new_proc(watch_ticks), 0), 0, 1);

	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(GC_generic_malloc(32, kind), count_finalized, NULL, NULL,
				      NULL);
}

TEST(other_threads_stand_still_again_while_finalizers_are_ordered)
{
	pthread_t thread;

	if (!running_on_kgc())
		SKIP(return, "Boehm's collector lets them run");
	act_at(GC_EVENT_RECLAIM_START, note_reclaiming);
	ASSERT_EQ(0, pthread_create(&thread, NULL, tick, NULL));
	GC_disable();
	drop_watching_objects();
	GC_enable();
	collect();
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_LT(0, watches);
	EXPECT_EQ(0, wrong);
}

static void withdraw_finalizers(void)
{
	action = NULL;
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(GC_REVEAL_POINTER(hidden[i]), NULL, NULL, NULL, NULL);
}

/* Boehm's lock is not taken while there is one thread. */
TEST(finalizer_can_be_withdrawn_once_marks_are_known)
{
	hide_blobs(true);
	drop_blobs();
	act_at(GC_EVENT_RECLAIM_START, withdraw_finalizers);
	EXPECT_LE(survivors(), FEW);
	EXPECT_EQ(0, nr_finalized);
}

static void free_unmarked(void)
{
	action = NULL;
	for (int i = 0; i < MANY; i++)
		if (!GC_is_marked(GC_REVEAL_POINTER(hidden[i])))
			GC_free(GC_REVEAL_POINTER(hidden[i]));
}

TEST(freeing_an_unmarked_object_spares_its_successor)
{
	hide_blobs(false);
	drop_blobs();
	act_at(GC_EVENT_RECLAIM_START, free_unmarked);
	collect();
	hide_blobs(false);
	survivors();
	EXPECT_TRUE(blobs_intact());
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(kept[i], GC_base(kept[i]));
}

TEST_HARNESS_MAIN
