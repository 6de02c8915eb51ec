// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that allocate and collect on a stack other than the thread's own. */
#include <ucontext.h>

#include "events.h"

#define STACK_SIZE (256 * KIB)

/* Only the thread that takes the steps travels. */
static struct {
	void *thread;
	struct GC_stack_base home, away;
	uint64_t seed;
} trip;

/* The lock is held from before each switch until the collector knows the new stack. */
static void arrive(const struct GC_stack_base *stack)
{
	GC_set_stackbottom(trip.thread, stack);
	GC_alloc_unlock();
}

static void work_away(void)
{
	struct grove *volatile grove;

	arrive(&trip.away);
	grove = grove_plant(trip.seed, SMALL_GROVE_TREES);
	grove_prove(main_grove);
	grove_fell(grove);
	GC_alloc_lock();
}

static void travel(void (*switch_to)(const stack_t *stack), struct dice *dice)
{
	stack_t stack = { .ss_sp = anonymous(STACK_SIZE), .ss_size = STACK_SIZE };
	struct ref left_behind;

	trip.thread = GC_get_my_stackbottom(&trip.home);
	trip.away.mem_base = (char *)stack.ss_sp + STACK_SIZE;
	trip.seed = roll_word(dice);
	tree_grow(&left_behind, TREE_HEIGHT, dice);

	GC_add_roots(&left_behind, trip.home.mem_base);
	GC_alloc_lock();
	switch_to(&stack);
	arrive(&trip.home);
	GC_remove_roots(&left_behind, trip.home.mem_base);

	tree_drop(&left_behind, dice);
	must(munmap(stack.ss_sp, STACK_SIZE));
}

static void switch_to_fiber(const stack_t *stack)
{
	ucontext_t home, fiber;

	must(getcontext(&fiber));
	fiber.uc_stack = *stack;
	fiber.uc_link = &home;
	makecontext(&fiber, work_away, 0);
	must(swapcontext(&home, &fiber));
}

void event_fiber(struct dice *dice)
{
	travel(switch_to_fiber, dice);
}

static void on_signal(int signal)
{
	work_away();
}

/* As a runtime does that handles the overflow of its stack. */
static void switch_by_signal(const stack_t *stack)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	stack_t before;

	must(sigaltstack(stack, &before));
	must(sigaction(SIGUSR1, &action, NULL));
	must(tgkill(getpid(), gettid(), SIGUSR1));
	must(sigaltstack(&before, NULL));
}

void event_alternate_stack(struct dice *dice)
{
	travel(switch_by_signal, dice);
}
