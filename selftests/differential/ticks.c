// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "subject.h"

#include <stdatomic.h>

#define TICK_NS 300000
#define TICK_STACK_SIZE (64 * KIB)

static atomic_bool enabled, world_stopped;
static __thread volatile bool collecting;
static __thread struct ticks *volatile current;

static void on_collection_event(GC_EventType event)
{
	if (event == GC_EVENT_PRE_STOP_WORLD || event == GC_EVENT_POST_START_WORLD)
		collecting = event == GC_EVENT_PRE_STOP_WORLD;
	if (event == GC_EVENT_POST_STOP_WORLD || event == GC_EVENT_PRE_START_WORLD)
		world_stopped = event == GC_EVENT_POST_STOP_WORLD;
}

/* One tick at a time, so that a slow machine still gets on between them. */
static void arm(struct ticks *ticks)
{
	must(timer_settime(ticks->timer, 0, &(struct itimerspec){ .it_value.tv_nsec = TICK_NS },
			   NULL));
}

static void on_tick(int signal)
{
	struct ticks *ticks = current;
	int saved_errno = errno;

	if (!ticks)
		return;
	/* libgc lets handlers run on the thread that collects. */
	if (!collecting) {
		expect(!world_stopped, "a handler ran while the world was stopped");
		ref_swap(ticks->refs[0], ticks->refs[1]);
	}
	arm(ticks);
	errno = saved_errno;
}

void ticks_enable(int flags)
{
	struct sigaction action = { .sa_handler = on_tick, .sa_flags = flags };

	/* libgc cannot stop a thread that is on its alternate stack. */
	if (flags & SA_ONSTACK)
		sigfillset(&action.sa_mask);
	must(sigaction(TICK_SIGNAL, &action, NULL));
	GC_set_on_collection_event(on_collection_event);
	enabled = true;
}

void ticks_start(struct ticks *ticks, struct dice *dice)
{
	struct sigevent target = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
	stack_t stack = { .ss_size = TICK_STACK_SIZE };

	ticks->running = enabled;
	if (!ticks->running)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(ticks->refs); i++) {
		ticks->refs[i] = allocate(sizeof(struct ref));
		tree_grow(ticks->refs[i], 1, dice);
	}
	must(sigaltstack(NULL, &ticks->stack));
	if (ticks->stack.ss_flags & SS_DISABLE) {
		stack.ss_sp = anonymous(stack.ss_size);
		must(sigaltstack(&stack, NULL));
	}
	target._sigev_un._tid = gettid();
	must(timer_create(CLOCK_MONOTONIC, &target, &ticks->timer));
	current = ticks;
	arm(ticks);
}

void ticks_stop(struct ticks *ticks, struct dice *dice)
{
	stack_t stack;

	if (!ticks->running)
		return;
	current = NULL;
	must(timer_delete(ticks->timer));
	if (ticks->stack.ss_flags & SS_DISABLE) {
		must(sigaltstack(&ticks->stack, &stack));
		must(munmap(stack.ss_sp, stack.ss_size));
	}
	for (size_t i = 0; i < ARRAY_SIZE(ticks->refs); i++)
		tree_drop(ticks->refs[i], dice);
}
