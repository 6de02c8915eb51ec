// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Threads that start, exit and block, and stacks other than a thread's first. */
#include "libgc/lib/companion.h"

#include <gc/javaxfc.h>
#include <ucontext.h>
#include <kselftest_harness.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define STACK_SIZE (256 * KIB)

/* Calls @fn while MANY blobs are held by this frame alone, and returns how many are intact. */
static NOINLINE long holding(GC_fn_type fn)
{
	void *volatile blobs[MANY];
	long intact = 0;

	for (int i = 0; i < MANY; i++)
		blobs[i] = blob();
	fn(NULL);
	for (int i = 0; i < MANY; i++)
		intact += blob_intact(blobs[i]);
	return intact;
}

static void *collect_all(void *unused)
{
	return (void *)(long)survivors();
}

/* The survivors of collections that run while another thread is parked inside @fn. */
static int survivors_while_parked(GC_fn_type fn, void *arg)
{
	pthread_t thread;
	int count;

	GC_INIT();
	pthread_create(&thread, NULL, fn, arg);
	baton_take(ready);
	count = survivors();
	sem_post(go);
	pthread_join(thread, NULL);
	return count;
}

static void *hold(void *fn)
{
	return (void *)holding(fn);
}

static void *block(void *unused)
{
	return GC_do_blocking(await_turn, NULL);
}

static void *hold_and_block(void *unused)
{
	return hold(block);
}

static void *reactivate(void *unused)
{
	return GC_call_with_gc_active(hold_and_block, NULL);
}

static void *block_and_reactivate(void *unused)
{
	return GC_do_blocking(reactivate, NULL);
}

TEST(stack_of_a_waiting_thread_is_a_root)
{
	EXPECT_EQ(MANY, survivors_while_parked(hold, await_turn));
	EXPECT_LE(survivors(), FEW);
}

TEST(frames_around_blocking_calls_are_roots)
{
	EXPECT_EQ(2 * MANY, survivors_while_parked(hold, block_and_reactivate));
}

static void *mask_and_park(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	return await_turn(NULL);
}

TEST(thread_that_blocks_all_signals_still_stops)
{
	EXPECT_EQ(MANY, survivors_while_parked(hold, mask_and_park));
}

static void *grow_trees(void *seedling)
{
	for (int i = 0; i < 20; i++)
		if (tree_count(tree(10)) != TREE_NODES(10))
			return NULL;
	if (tree_count(seedling) != TREE_NODES(6))
		return NULL;
	pthread_exit(tree(8));
}

TEST(arguments_and_results_of_threads_survive)
{
	pthread_t threads[4];
	void *result;

	for (int round = 0; round < 10; round++) {
		for (int i = 0; i < 4; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL, grow_trees, tree(6)));
		for (int i = 0; i < 4; i++) {
			collect();
			ASSERT_EQ(0, pthread_join(threads[i], &result));
			ASSERT_EQ(TREE_NODES(8), tree_count(result));
		}
	}
}

static void *return_blob(void *unused)
{
	return blob();
}

static void wait_for_threads(long count)
{
	while (proc_status("Threads") > count)
		usleep(1000);
}

TEST(result_lives_until_joined_or_detached)
{
	pthread_t threads[40];
	long before;

	collect();
	GC_allow_register_threads();
	before = proc_status("Threads");
	for (int i = 0; i < 40; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, return_blob, NULL));
	wait_for_threads(before);
	EXPECT_EQ(40, survivors());
	for (int i = 0; i < 40; i++)
		ASSERT_EQ(0, i & 1 ? pthread_detach(threads[i]) : pthread_join(threads[i], NULL));
	EXPECT_LE(survivors(), FEW);
}

TEST(cancelled_thread_is_forgotten)
{
	pthread_t thread = start_thread(hold, await_turn);
	void *result;

	baton_take(ready);
	ASSERT_EQ(0, pthread_cancel(thread));
	ASSERT_EQ(0, pthread_join(thread, &result));
	EXPECT_EQ(PTHREAD_CANCELED, result);
	EXPECT_LE(survivors(), FEW);
}

static void *register_by_hand(struct GC_stack_base *base, void *unused)
{
	if (GC_unregister_my_thread() || GC_thread_is_registered() ||
	    GC_register_my_thread(base) != GC_SUCCESS ||
	    GC_register_my_thread(base) != GC_DUPLICATE)
		abort();
	return hold(await_turn);
}

static void *with_stack_base(void *fn)
{
	return GC_call_with_stack_base(fn, NULL);
}

TEST(thread_can_register_by_hand)
{
	EXPECT_EQ(MANY, survivors_while_parked(with_stack_base, register_by_hand));
}

static void *count_up(void *counter)
{
	sem_post(ready);
	while (sem_trywait(go))
		++*(volatile long *)counter;
	return NULL;
}

static bool advances(volatile long *counter, int ms)
{
	long before = *counter;

	while (ms-- && *counter == before)
		usleep(1000);
	return *counter != before;
}

TEST(threads_can_be_stopped_from_outside)
{
	pthread_t thread;
	long counter = 0;

	pthread_create(&thread, NULL, count_up, &counter);
	baton_take(ready);
	GC_stop_world_external();
	EXPECT_FALSE(advances(&counter, 50));
	GC_start_world_external();
	EXPECT_TRUE(advances(&counter, 20000));
	GC_suspend_thread(thread);
	collect();
	EXPECT_TRUE(GC_is_thread_suspended(thread));
	EXPECT_FALSE(advances(&counter, 50));
	GC_resume_thread(thread);
	EXPECT_FALSE(GC_is_thread_suspended(thread));
	EXPECT_TRUE(advances(&counter, 20000));
	sem_post(go);
	pthread_join(thread, NULL);
}

static char *new_stack(void)
{
	char *area = mmap(NULL, 3 * STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(area + STACK_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE);
	return area + STACK_SIZE;
}

static GC_fn_type inner;
static long inner_intact;

static void run_inner(int unused)
{
	inner_intact = holding(inner);
}

static void *raise_on_altstack(void *unused)
{
	struct sigaction action = { .sa_handler = run_inner, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = new_stack(), .ss_size = STACK_SIZE };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	return NULL;
}

TEST(thread_stopped_on_an_alternate_stack_keeps_both)
{
	inner = await_turn;
	EXPECT_EQ(2 * MANY, survivors_while_parked(hold, raise_on_altstack));
}

TEST(thread_collecting_on_an_alternate_stack_keeps_both)
{
	inner = collect_all;
	EXPECT_EQ(MANY, holding(raise_on_altstack));
	EXPECT_EQ(MANY, inner_intact);
}

static void *set_bottom(void *bottom)
{
	GC_set_stackbottom(NULL, bottom);
	return NULL;
}

static void switch_to(char *stack)
{
	ucontext_t caller, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	fiber.uc_link = &caller;
	makecontext(&fiber, (void (*)(void))run_inner, 1, 0);
	swapcontext(&caller, &fiber);
}

static void *run_fiber(void *unused)
{
	char *stack = new_stack();
	struct GC_stack_base own, fiber = { stack + STACK_SIZE };

	GC_get_my_stackbottom(&own);
	GC_call_with_alloc_lock(set_bottom, &fiber);
	switch_to(stack);
	return GC_call_with_alloc_lock(set_bottom, &own);
}

TEST(thread_can_be_stopped_on_a_fiber)
{
	inner = await_turn;
	EXPECT_EQ(MANY, survivors_while_parked(run_fiber, NULL));
}

TEST(main_thread_can_assign_its_stack_bottom)
{
	char *stack = new_stack(), *own;

	GC_INIT();
	inner = collect_all;
	own = GC_stackbottom;
	GC_stackbottom = stack + STACK_SIZE;
	switch_to(stack);
	GC_stackbottom = own;
	EXPECT_EQ(MANY, inner_intact);
}

static void *run_unannounced_fiber(void *unused)
{
	char *stack = new_stack();

	GC_add_roots(stack, stack + STACK_SIZE);
	switch_to(stack);
	return NULL;
}

TEST(fiber_that_is_only_a_root_keeps_the_stack_it_left)
{
	inner = collect_all;
	EXPECT_EQ(MANY, holding(run_unannounced_fiber));
	EXPECT_EQ(MANY, inner_intact);
}

TEST(fault_signals_are_left_to_the_program)
{
	struct sigaction action;

	GC_enable_incremental();
	churn(3);
	sigaction(SIGSEGV, NULL, &action);
	EXPECT_EQ(SIG_DFL, action.sa_handler);
	sigaction(SIGBUS, NULL, &action);
	EXPECT_EQ(SIG_DFL, action.sa_handler);
	EXPECT_EQ(SIGPWR, GC_get_suspend_signal());
	EXPECT_EQ(SIGXCPU, GC_get_thr_restart_signal());
}

TEST(stop_signals_can_be_chosen)
{
	GC_set_suspend_signal(SIGRTMIN + 2);
	GC_set_thr_restart_signal(SIGRTMIN + 3);
	EXPECT_EQ(MANY, survivors_while_parked(hold, await_turn));
	EXPECT_EQ(SIGRTMIN + 2, GC_get_suspend_signal());
	EXPECT_EQ(SIG_DFL, signal(SIGPWR, SIG_DFL));
}

static void *register_deep_down(struct GC_stack_base *base, void *unused)
{
	GC_unregister_my_thread();
	GC_register_my_thread(base);
	return NULL;
}

static NOINLINE void *hold_above_the_registered_base(void *unused)
{
	void *volatile padding[4 * MANY] = {};

	GC_call_with_stack_base(register_deep_down, NULL);
	return padding[0];
}

static void *register_then_hold(void *unused)
{
	hold_above_the_registered_base(NULL);
	return hold(await_turn);
}

TEST(frames_above_a_registered_base_are_roots)
{
	EXPECT_EQ(MANY, survivors_while_parked(register_then_hold, NULL));
}

static void *unregister_then_hold(void *unused)
{
	GC_unregister_my_thread();
	return hold(await_turn);
}

TEST(thread_that_allocates_without_registering_is_scanned)
{
	EXPECT_EQ(MANY, survivors_while_parked(unregister_then_hold, NULL));
}

static int thread_events[2];

static void note_thread(GC_EventType event, void *thread)
{
	thread_events[event - GC_EVENT_THREAD_SUSPENDED]++;
}

TEST(stopping_a_thread_is_announced)
{
	GC_set_on_thread_event(note_thread);
	survivors_while_parked(await_turn, NULL);
	EXPECT_GE(thread_events[0], 5);
	EXPECT_EQ(thread_events[0], thread_events[1]);
}

static void *allocate_until_told(void *unused)
{
	sem_post(ready);
	while (sem_trywait(go))
		tree(4);
	return NULL;
}

TEST(suspending_an_allocating_thread_holds_up_no_collection)
{
	pthread_t thread = start_thread(allocate_until_told, NULL);

	baton_take(ready);
	for (int i = 0; i < 100; i++) {
		usleep(200);
		GC_suspend_thread(thread);
		ASSERT_TRUE(GC_is_thread_suspended(thread));
		GC_gcollect();
		GC_resume_thread(thread);
	}
	sem_post(go);
	pthread_join(thread, NULL);
}

static void note_registered(void *registered)
{
	*(int *)registered = GC_thread_is_registered();
}

static void *leave_a_destructor(void *registered)
{
	pthread_key_t key;

	pthread_key_create(&key, note_registered);
	pthread_setspecific(key, registered);
	return NULL;
}

TEST(thread_is_still_registered_in_its_destructors)
{
	int registered = 0;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, leave_a_destructor, &registered));
	pthread_join(thread, NULL);
	EXPECT_TRUE(registered);
}

/* Spends nearly all its time in the bump, where a stop must wait. */
static void *allocate_flat_out(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
		void *objects[64];

		for (int i = 0; i < 64; i++)
			objects[i] = GC_malloc_atomic(1);
		if (!GC_base(objects[63]))
			return stop;
	}
	return NULL;
}

TEST(stop_in_mid_allocation_loses_no_object)
{
	pthread_t thread;
	bool stop = false;
	void *lost;

	ASSERT_EQ(0, pthread_create(&thread, NULL, allocate_flat_out, &stop));
	for (int i = 0; i < (on_module() ? 50 : 300); i++) {
		usleep(50);
		GC_gcollect();
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, &lost);
	EXPECT_EQ(NULL, lost);
}

#define CROWD 256

static void *wait_in_a_crowd(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

/* Each pause has to stop them all, so with a fixed nursery the cost would grow as their square. */
TEST(crowd_of_threads_makes_pauses_rarer)
{
	pthread_t threads[CROWD];
	pthread_barrier_t barrier;
	pthread_attr_t small;
	GC_word before;

	setenv("KGC_NURSERY", "128K", 1);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 * KIB);
	pthread_barrier_init(&barrier, NULL, CROWD + 1);
	for (int i = 0; i < CROWD; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], &small, wait_in_a_crowd, &barrier));
	before = GC_get_gc_no();
	for (size_t bytes = 0; bytes < 5 * MIB; bytes += 64)
		ASSERT_NE(NULL, GC_malloc(63));
	EXPECT_GE(GC_get_gc_no() - before, 2);
	EXPECT_LE(GC_get_gc_no() - before, 5);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < CROWD; i++)
		EXPECT_EQ(0, pthread_join(threads[i], NULL));
}

TEST_HARNESS_MAIN
