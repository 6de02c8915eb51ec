// SPDX-License-Identifier: GPL-2.0 OR MIT
/* GC_do_blocking() and GC_call_with_gc_active(), with signal handlers in and around them. */
#include "lib/contract.h"
#include "libgc/lib/companion.h"

#include <setjmp.h>

static sigjmp_buf escape;
static pthread_t thread;
static bool done;

static void collect_at_its_wait(void)
{
	baton_take(ready);
	collect_and_release();
}

static NOINLINE void *hold_while_active(void *result)
{
	struct tree *volatile held = tree(5);
	GC_hidden_pointer link = GC_HIDE_POINTER(held);

	CHECK(!GC_general_register_disappearing_link((void **)&link, held));
	await_turn(NULL);
	CHECK(GC_unregister_disappearing_link((void **)&link));
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return result;
}

static NOINLINE void *hold_while_blocking(void *result)
{
	struct tree *volatile held = tree(5);

	CHECK(GC_do_blocking(await_turn, &done) == &done);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return result;
}

static void be_active(int signal)
{
	CHECK(GC_call_with_gc_active(hold_while_active, &done) == &done);
	CHECK(GC_call_with_gc_active(hold_while_blocking, &done) == &done);
}

static void *take_a_signal(void *unused)
{
	raise(SIGUSR1);
	return await_turn(NULL);
}

static void *block_for_a_signal(void *unused)
{
	struct tree *volatile held = tree(5);

	GC_do_blocking(take_a_signal, NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

SCENARIO(handler_inside_a_region_may_become_active_and_block_again)
{
	signal(SIGUSR1, be_active);
	GC_INIT();
	thread = start_thread(block_for_a_signal, NULL);
	for (int i = 0; i < 3; i++)
		collect_at_its_wait();
	CHECK(!pthread_join(thread, NULL));
}

static void jump_out(int signal)
{
	siglongjmp(escape, 1);
}

static NOINLINE void *go_deep(void *(*fn)(void *arg))
{
	volatile char padding[4096] = {};

	return fn(NULL) + padding[0];
}

static void *jump_and_go_on(void *unused)
{
	if (!sigsetjmp(escape, true))
		GC_do_blocking(take_a_signal, NULL);
	go_deep(hold_while_blocking);
	return go_deep(hold_while_active);
}

SCENARIO(next_region_mends_one_that_a_handler_left_by_longjmp)
{
	signal(SIGUSR1, jump_out);
	GC_INIT();
	thread = start_thread(jump_and_go_on, NULL);
	collect_at_its_wait();
	collect_at_its_wait();
	CHECK(!pthread_join(thread, NULL));
}

static void *collect_inside(void *unused)
{
	struct tree *volatile held = tree(5);

	collect();
	churn(2);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

static void *alternate(void *depth);

static void *turn_active(void *depth)
{
	return GC_call_with_gc_active(alternate, depth);
}

static void *alternate(void *depth)
{
	struct tree *volatile held = tree(4);

	if (depth)
		GC_do_blocking(turn_active, (char *)depth - 1);
	else
		collect_inside(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(4));
	return NULL;
}

SCENARIO(every_active_frame_of_nested_regions_is_a_root)
{
	GC_INIT();
	alternate((void *)5);
}

static void *allocate_unannounced(void *unused)
{
	await_turn(NULL);
	CHECK(GC_malloc(24));
	store(&done, true);
	return NULL;
}

static void *block_with_a_run_in_hand(void *unused)
{
	CHECK(GC_malloc(24));
	return GC_do_blocking(allocate_unannounced, NULL);
}

/* Boehm's library lets it use its free list. Here the pause is taking that back. */
SCENARIO(allocation_inside_a_region_waits_for_the_restart)
{
	GC_INIT();
	thread = start_thread(block_with_a_run_in_hand, NULL);
	baton_take(ready);
	GC_stop_world_external();
	sem_post(go);
	usleep(20000);
	CHECK(!load(&done) || !running_on_kgc());
	GC_start_world_external();
	CHECK(!pthread_join(thread, NULL) && done);
}

#ifdef __x86_64__
#define TRAP_FLAG 0x100

static long steps, chosen_step;

static void *hold_in_a_handler(void *unused)
{
	return go_deep(hold_while_active);
}

static void *same(void *result)
{
	return result;
}

static void *block_briefly(void *unused)
{
	return GC_do_blocking(same, NULL);
}

/* Runs after each instruction, and asks to be active after one of them. */
static void on_step(int signal, siginfo_t *info, void *context)
{
	if (++steps < chosen_step)
		return;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	GC_call_with_gc_active(hold_in_a_handler, NULL);
	GC_call_with_gc_active(block_briefly, NULL);
}

static void *be_active_twice(void *unused)
{
	GC_call_with_gc_active(same, NULL);
	return steps < chosen_step ? NULL : GC_call_with_gc_active(hold_in_a_handler, NULL);
}

static void *step_through_regions(void *unused)
{
	for (chosen_step = 1; !load(&done); chosen_step += running_in_guest() ? 7 : 1) {
		steps = 0;
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
		GC_do_blocking(be_active_twice, NULL);
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~TRAP_FLAG);
		store(&done, steps < chosen_step);
	}
	sem_post(ready);
	return NULL;
}

/* Boehm's library holds its lock on the way in and out, so there such a handler would deadlock. */
SCENARIO(handler_may_become_active_after_any_instruction_of_a_region)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	if (!running_on_kgc())
		return;
	CHECK(!sigaction(SIGTRAP, &action, NULL));
	GC_INIT();
	thread = start_thread(step_through_regions, NULL);
	for (baton_take(ready); !load(&done); baton_take(ready)) {
		GC_gcollect();
		sem_post(go);
	}
	CHECK(!pthread_join(thread, NULL));
	CHECK_OP(chosen_step, >, 50);
}
#endif

TEST_HARNESS_MAIN
