// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Threads that have masked the stop signal. */
#define GC_NO_THREAD_REDIRECTS
#include "libgc/lib/companion.h"

#include <kselftest_harness.h>

#define OWN 64

static void (*activity)(void);
static bool masks_first, done;
static long rounds;
static GC_word *own[OWN];

static void count_round(void)
{
	__atomic_add_fetch(&rounds, 1, __ATOMIC_RELAXED);
}

static void mask_all(int how)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(!pthread_sigmask(how, &all, NULL));
}

static bool is_masked(void)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return sigismember(&mask, GC_get_suspend_signal()) && sigismember(&mask, SIGUSR1);
}

static void make_own(int i, void *(*allocate)(size_t size))
{
	own[i] = allocate(LEDGER_ENTRY);
	CHECK(own[i] && !own[i][1]);
	own[i][1] = GC_HIDE_POINTER(own[i]);
}

static void check_own(int i)
{
	CHECK(own[i][1] == GC_HIDE_POINTER(own[i]));
}

static void sleep_on(void)
{
	count_round();
	baton_take(go);
}

static void spin(void)
{
	while (!load(&done))
		count_round();
}

static void wait_for_signals(void)
{
	int signal = 0;
	sigset_t all;

	sigfillset(&all);
	count_round();
	while (signal != SIGUSR1)
		CHECK(!sigwait(&all, &signal));
}

static void allocate_on(void)
{
	for (int i = 0; i < OWN / 2; i++)
		make_own(i, GC_malloc_uncollectable);
	for (int i = 0; !load(&done); i = (i + 1) % (OWN / 2)) {
		CHECK(GC_malloc(LEDGER_ENTRY) && GC_malloc_atomic(16 * i));
		check_own(i);
		GC_free(own[i]);
		make_own(i, GC_malloc_uncollectable);
		count_round();
	}
}

static void make_all_own(void)
{
	GC_disable();
	for (int i = 0; i < OWN; i++)
		make_own(i, GC_malloc);
	GC_enable();
}

static void *be_a_stranger(void *unused)
{
	struct tree *held;

	if (masks_first)
		mask_all(SIG_BLOCK);
	make_all_own();
	held = tree(6);
	if (!masks_first)
		mask_all(SIG_BLOCK);
	CHECK(is_masked());
	sem_post(ready);

	activity();
	CHECK_OP(tree_count(held), ==, TREE_NODES(6));
	for (int i = 0; i < OWN; i++)
		check_own(i);
	/* What it had in hand before those pauses must not have gone to the ledger too. */
	make_all_own();
	CHECK(is_masked());
	return NULL;
}

static void collect_beside_a_stranger(void)
{
	pthread_t thread;

	transcript_log_pauses();
	ledger_open();
	GC_allow_register_threads();
	ledger_age();
	CHECK(!pthread_create(&thread, NULL, be_a_stranger, NULL));
	baton_take(ready);
	while (!load(&rounds))
		sched_yield();

	do {
		GC_gcollect();
		ledger_exercise();
	} while (activity == allocate_on && load(&rounds) < 5000);
	ledger_rewrite();

	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	sem_post(go);
	pthread_kill(thread, SIGUSR1);
	CHECK(!pthread_join(thread, NULL));
	ledger_exercise();
	for (int i = 0; i < OWN; i++)
		check_own(i);
}

/* clang-format off */
VARYING(unregistered, activity);
FIXTURE_VARIANT_ADD(unregistered, sleeping) { sleep_on };
FIXTURE_VARIANT_ADD(unregistered, spinning) { spin };
FIXTURE_VARIANT_ADD(unregistered, in_sigwait) { wait_for_signals };
FIXTURE_VARIANT_ADD(unregistered, allocating) { allocate_on };
/* clang-format on */

TEST_F(unregistered, thread_may_mask_signals_after_it_first_allocates)
{
	EXPECT_EQ(0, scenario_run(collect_beside_a_stranger));
}

TEST_F(unregistered, thread_may_mask_signals_before_it_first_allocates)
{
	masks_first = true;
	EXPECT_EQ(0, scenario_run(collect_beside_a_stranger));
}

static void *keep_a_tree_on_the_stack(void *unused)
{
	struct tree *volatile own_tree;

	mask_all(SIG_BLOCK);
	CHECK(GC_malloc(1));
	mask_all(SIG_UNBLOCK);
	own_tree = tree(6);
	await_turn(NULL);
	CHECK_OP(tree_count(own_tree), ==, TREE_NODES(6));
	return NULL;
}

SCENARIO(unregistered_thread_is_scanned_again_once_it_has_unmasked_the_signal)
{
	pthread_t thread;

	GC_INIT();
	collect();
	CHECK(!pthread_create(&thread, NULL, keep_a_tree_on_the_stack, NULL));
	baton_take(ready);
	collect_and_release();
	pthread_join(thread, NULL);
}

static void *build_in_the_dark(void *unused)
{
	CHECK(is_masked());
	for (int i = 0; i < 20; i++) {
		struct tree *held = tree(8);
		GC_word seen = GC_get_gc_no();

		while (GC_get_gc_no() == seen)
			usleep(100);
		churn(1);
		count_round();
		CHECK_OP(tree_count(held), ==, TREE_NODES(8));
	}
	/* glibc has every thread make this call, through the signal that stops this one. */
	CHECK(!setgid(getgid()));
	return NULL;
}

SCENARIO(unregistered_threads_born_with_all_signals_masked_keep_their_objects)
{
	pthread_t threads[3];

	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	mask_all(SIG_BLOCK);
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_create(&threads[i], NULL, build_in_the_dark, NULL));
	mask_all(SIG_UNBLOCK);
	while (load(&rounds) < 3 * 20) {
		GC_gcollect();
		usleep(100);
	}
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void *mask_behind_glibc(void *unused)
{
	struct tree *held;

	CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ ~0ULL }, NULL,
		       sizeof(uint64_t)));
	held = tree(6);
	await_turn(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(6));
	return NULL;
}

SCENARIO(unregistered_thread_may_have_masked_signals_with_a_bare_system_call)
{
	pthread_t thread;

	GC_INIT();
	CHECK(!pthread_create(&thread, NULL, mask_behind_glibc, NULL));
	baton_take(ready);
	collect_and_release();
	CHECK(!pthread_join(thread, NULL));
}

static void *queue_with_a_mask(void *unused)
{
	struct tree *held = tree(5);

	mask_all(SIG_BLOCK);
	await_turn(NULL);
	GC_alloc_lock();
	GC_alloc_unlock();
	mask_all(SIG_UNBLOCK);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

/* For longer than a waiter keeps its handlers waiting. */
static void dawdle(GC_EventType event)
{
	if (event != GC_EVENT_START)
		return;
	sem_post(go);
	usleep(200000);
}

SCENARIO(registered_thread_that_waits_long_for_the_lock_may_have_masked_signals)
{
	pthread_t thread;

	CHECK(!GC_pthread_create(&thread, NULL, queue_with_a_mask, NULL));
	baton_take(ready);
	GC_set_on_collection_event(dawdle);
	GC_gcollect();
	CHECK(!GC_pthread_join(thread, NULL));
}

static void *hold_up_the_stop(void *unused)
{
	struct tree *held = tree(5);
	char complaint[64];

	snprintf(complaint, sizeof(complaint), "waiting for thread %d", gettid());
	mask_all(SIG_BLOCK);
	sem_post(ready);
	while (!transcript_count(complaint))
		usleep(20000);
	mask_all(SIG_UNBLOCK);
	baton_take(go);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

SCENARIO(slow_stop_names_the_registered_thread_and_goes_on_waiting)
{
	pthread_t thread;

	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	CHECK(!GC_pthread_create(&thread, NULL, hold_up_the_stop, NULL));
	baton_take(ready);
	GC_gcollect();
	CHECK(transcript_count("waiting for thread"));
	churn(1);
	sem_post(go);
	CHECK(!GC_pthread_join(thread, NULL));
}

TEST_HARNESS_MAIN
