// SPDX-License-Identifier: GPL-2.0 OR MIT
/* None of the program's handlers runs while the world is stopped, however a thread came to stop. */
#define GC_NO_THREAD_REDIRECTS
#include "libgc/lib/companion.h"

#include <kselftest_harness.h>

/* How long a handler is given to run too early. A busy machine can only make it miss that. */
#define OPPORTUNITY_NS (20 * 1000 * 1000)

struct plan {
	/* What the victim does. Without it, the thread that stops the world is the victim. */
	void *(*activity)(void *unused);
	/* It is let into the collector just before the stop, or during it. */
	bool queues, returns;
	bool cancelled, external;
};

static struct plan plan;
static pthread_t victim;
static sem_t *handled;
static bool armed, stopped, intruded, done;

static void handle(int signal)
{
	if (load(&stopped))
		intruded = true;
	sem_post(handled);
}

static void *take_a_turn(void *unused)
{
	await_turn(NULL);
	sem_post(ready);
	return NULL;
}

static void *spin(void *unused)
{
	sem_post(ready);
	while (!load(&done))
		;
	return NULL;
}

static void *spin_cancellably(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	return spin(NULL);
}

static void *take_the_lock(void *unused)
{
	take_a_turn(NULL);
	return GC_call_with_alloc_lock(return_null, NULL);
}

static void *allocate(void *unused)
{
	take_a_turn(NULL);
	return GC_malloc_atomic(64 * KIB);
}

static void *collect_too(void *unused)
{
	take_a_turn(NULL);
	GC_gcollect();
	return NULL;
}

static void *leave_blocking(void *unused)
{
	return GC_do_blocking(take_a_turn, NULL);
}

static void *become_active(void *unused)
{
	take_a_turn(NULL);
	return GC_call_with_gc_active(return_null, NULL);
}

static void *call_from_blocking(void *unused)
{
	return GC_do_blocking(become_active, NULL);
}

static void clean_up(void *unused)
{
	handle(0);
}

static void *be_victim(void *unused)
{
	tid = gettid();
	pthread_cleanup_push(clean_up, NULL);
	plan.activity(NULL);
	baton_take(go);
	pthread_cleanup_pop(0);
	return NULL;
}

static void let_victim_in(void)
{
	sem_post(go);
	baton_take(ready);
	await_sleep_of(tid);
}

static void provoke(void)
{
	struct timespec opportunity = { .tv_nsec = OPPORTUNITY_NS };

	__atomic_store_n(&stopped, true, __ATOMIC_SEQ_CST);
	if (plan.returns)
		let_victim_in();
	CHECK(!(plan.cancelled ? pthread_cancel(victim) : pthread_kill(victim, SIGUSR1)));
	nanosleep(&opportunity, NULL);
}

static void on_event(GC_EventType event)
{
	if (!armed)
		return;
	if (event == GC_EVENT_PRE_STOP_WORLD && plan.queues)
		let_victim_in();
	if (event == GC_EVENT_POST_STOP_WORLD)
		provoke();
	if (event == GC_EVENT_PRE_START_WORLD) {
		armed = false;
		__atomic_store_n(&stopped, false, __ATOMIC_SEQ_CST);
	}
}

static void start(void)
{
	handled = baton_new();
	signal(SIGUSR1, handle);
	GC_INIT();
	GC_set_on_collection_event(on_event);
	victim = pthread_self();
	if (!plan.activity)
		return;
	CHECK(!GC_pthread_create(&victim, NULL, be_victim, NULL));
	baton_take(ready);
	if (plan.activity == take_a_turn)
		await_sleep_of(tid);
}

static void finish(void)
{
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	sem_post(go);
	sem_post(go);
	CHECK(!plan.activity || !GC_pthread_join(victim, NULL));
	GC_gcollect();
}

/* clang-format off */
VARYING(thread, plan);
FIXTURE_VARIANT_ADD(thread, sleeping) { { take_a_turn } };
FIXTURE_VARIANT_ADD(thread, spinning) { { spin } };
FIXTURE_VARIANT_ADD(thread, waiting_for_the_lock) { { take_the_lock, .queues = true } };
FIXTURE_VARIANT_ADD(thread, waiting_to_allocate) { { allocate, .queues = true } };
FIXTURE_VARIANT_ADD(thread, waiting_to_collect) { { collect_too, .queues = true } };
FIXTURE_VARIANT_ADD(thread, collecting) { { NULL } };
FIXTURE_VARIANT_ADD(thread, leaving_blocking) { { leave_blocking, .returns = true } };
FIXTURE_VARIANT_ADD(thread, becoming_active) { { call_from_blocking, .returns = true } };
FIXTURE_VARIANT_ADD(thread, cancelled_asleep) { { take_a_turn, .cancelled = true } };
FIXTURE_VARIANT_ADD(thread, cancelled_spinning) { { spin_cancellably, .cancelled = true } };
FIXTURE_VARIANT_ADD(thread, stopped_externally) { { take_a_turn, .external = true } };
FIXTURE_VARIANT_ADD(thread, stopping_externally) { { NULL, .external = true } };
FIXTURE_VARIANT_ADD(thread, leaving_blocking_in_an_external_stop) {
	{ leave_blocking, .returns = true, .external = true }
};
/* clang-format on */

SCENARIO_F(thread, runs_its_handler_only_after_the_restart)
{
	start();
	if (plan.external) {
		GC_stop_world_external();
		provoke();
		__atomic_store_n(&stopped, false, __ATOMIC_SEQ_CST);
		GC_start_world_external();
	} else {
		armed = true;
		GC_gcollect();
	}
	baton_take(handled);
	CHECK(!intruded);
	finish();
}

SCENARIO(blocking_function_still_takes_its_signals)
{
	plan.activity = leave_blocking;
	start();
	GC_stop_world_external();
	CHECK(!pthread_kill(victim, SIGUSR1));
	baton_take(handled);
	GC_start_world_external();
	finish();
}

SCENARIO(thread_that_stops_the_world_gets_its_mask_back)
{
	sigset_t before, after;

	GC_INIT();
	sigemptyset(&before);
	sigaddset(&before, SIGUSR2);
	sigaddset(&before, SIGRTMIN + 1);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	GC_gcollect();
	GC_do_blocking(return_null, NULL);
	GC_stop_world_external();
	GC_start_world_external();
	pthread_sigmask(SIG_SETMASK, NULL, &after);
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		CHECK_OP(sigismember(&after, signal), ==, sigismember(&before, signal));
}

TEST_HARNESS_MAIN
