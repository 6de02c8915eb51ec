// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Fork handlers, and children that are made while somebody holds the allocation lock. */
#include "lib/contract.h"
#include "libgc/lib/companion.h"

static struct tree *volatile inherited;
static pthread_t thread;
static bool done;

static void start(void *(*fn)(void *arg))
{
	GC_INIT();
	inherited = tree(6);
	CHECK(!pthread_create(&thread, NULL, fn, NULL));
	baton_take(ready);
}

static void live_as_a_child(bool collects)
{
	struct tree *volatile own = tree(collects ? 6 : 0);

	if (collects) {
		GC_word before = GC_get_gc_no();

		collect();
		CHECK_OP(GC_get_gc_no(), >, before);
		churn(2);
	}
	CHECK_OP(tree_count(own), ==, TREE_NODES(collects ? 6 : 0));
	CHECK_OP(tree_count(inherited), ==, TREE_NODES(6));
	_exit(0);
}

static void *allocate_on(void *unused)
{
	sem_post(ready);
	while (!load(&done))
		CHECK(tree(3) && GC_malloc(40 * KIB));
	return NULL;
}

static void finish(void)
{
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	sem_post(go);
	CHECK(!pthread_join(thread, NULL));
}

static void fork_beside_an_allocator(bool by_hand)
{
	start(allocate_on);
	for (int i = 0; i < 3; i++) {
		int pid;

		if (by_hand)
			GC_atfork_prepare();
		pid = fork();
		if (by_hand)
			(pid ? GC_atfork_parent : GC_atfork_child)();
		if (!pid) {
			GC_start_mark_threads();
			live_as_a_child(true);
		}
		CHECK_OP(reap(pid), ==, 0);
	}
	finish();
}

SCENARIO(handlers_are_installed_on_request)
{
	GC_set_handle_fork(1);
	fork_beside_an_allocator(false);
}

SCENARIO(handlers_can_be_called_by_hand_instead)
{
	GC_set_handle_fork(-1);
	fork_beside_an_allocator(true);
}

SCENARIO(calls_by_hand_do_no_harm_beside_installed_handlers)
{
	GC_set_handle_fork(1);
	fork_beside_an_allocator(true);
}

static void *collect_when_told(void *unused)
{
	await_turn(NULL);
	sem_post(ready);
	GC_gcollect();
	return NULL;
}

static void split_under_own_lock(int (*split)(void))
{
	int pid;

	GC_set_handle_fork(0);
	start(collect_when_told);
	tree(6);
	GC_alloc_lock();
	sem_post(go);
	baton_take(ready);
	await_sleep_of(tid);
	pid = split();
	GC_alloc_unlock();
	/* Boehm's library would wait for the parent's threads in a collection. */
	if (!pid)
		live_as_a_child(running_on_kgc());
	CHECK_OP(reap(pid), ==, 0);
	finish();
}

SCENARIO(holder_of_the_lock_may_fork_while_another_thread_waits_to_collect)
{
	split_under_own_lock(fork);
}

SCENARIO(holder_of_the_lock_may_clone_while_another_thread_waits_to_collect)
{
	split_under_own_lock(bare_clone);
}

SCENARIO(thread_that_has_stopped_the_world_may_fork)
{
	int pid;

	GC_set_handle_fork(0);
	start(allocate_on);
	GC_stop_world_external();
	pid = fork();
	if (!pid)
		_exit(tree_count(inherited) != TREE_NODES(6));
	GC_start_world_external();
	CHECK_OP(reap(pid), ==, 0);
	finish();
}

static void *hold_the_lock(void *unused)
{
	return GC_call_with_alloc_lock(await_turn, NULL);
}

SCENARIO(child_may_allocate_though_another_thread_held_the_lock)
{
	int pid;

	start(hold_the_lock);
	pid = bare_clone();
	/* Boehm's library has only what is left on this thread's free list. */
	if (!pid)
		live_as_a_child(running_on_kgc());
	CHECK_OP(reap(pid), ==, 0);
	finish();
}

static void stay_inside(GC_EventType event)
{
	if (event == GC_EVENT_START)
		await_turn(NULL);
}

static void *collect_slowly(void *unused)
{
	GC_set_on_collection_event(stay_inside);
	GC_gcollect();
	return NULL;
}

static void grow_as_a_child(void)
{
	struct tree *volatile own = tree(11);

	GC_gcollect();
	CHECK(GC_malloc(MIB) && tree(11));
	CHECK_OP(tree_count(own), ==, TREE_NODES(11));
	live_as_a_child(false);
}

SCENARIO(child_may_allocate_though_another_thread_was_inside_the_collector)
{
	start(collect_slowly);
	CHECK_CHILD(bare_clone())
		running_on_kgc() ? grow_as_a_child() : live_as_a_child(false);
	CHECK_OP(transcript_count("will not collect"), ==, running_on_kgc());
	finish();
}

/* On Boehm's library, a child that needed the lock would wait for ever. */
SCENARIO(child_may_allocate_wherever_another_thread_was)
{
	if (!running_on_kgc())
		return;
	start(allocate_on);
	for (int i = 0; i < 60; i++)
		CHECK_CHILD(bare_clone())
			grow_as_a_child();
	finish();
}

TEST_HARNESS_MAIN
