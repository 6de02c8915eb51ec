// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that start and end threads. Each does a bounded piece of work beside every step. */
#include <stdatomic.h>

#include "events.h"

#define MAX_THREADS 128
#define POOL_THREADS 60
#define STACK_SIZE (256 * KIB)

struct thread {
	const struct role *role;
	pthread_t handle;
	struct dice dice;
	sem_t ready, wake;
	atomic_bool leaving;
};

struct role {
	const char *name;
	void *(*run)(void *thread);
	/* Whether the collector starts it, and whether it sleeps through the steps. */
	bool wrapped, idle;
};

static struct thread threads[MAX_THREADS];
static size_t nr_threads;

static bool await_step(struct thread *thread)
{
	must(TEMP_FAILURE_RETRY(sem_wait(&thread->wake)));
	return !thread->leaving;
}

static void *sleep_until_joined(void *argument)
{
	struct thread *thread = argument;

	sem_post(&thread->ready);
	while (await_step(thread))
		;
	return NULL;
}

static void *work(void *argument)
{
	struct thread *thread = argument;
	struct grove *grove = grove_plant(roll_word(&thread->dice), SMALL_GROVE_TREES);

	sem_post(&thread->ready);
	while (await_step(thread)) {
		grove_tend(grove, roll(&thread->dice, MIB));
		if (one_in(&thread->dice, 10))
			GC_gcollect();
	}
	grove_fell(grove);
	return NULL;
}

static void *register_and_work(void *thread)
{
	struct GC_stack_base base = { .mem_base = __builtin_frame_address(0) };

	expect(GC_register_my_thread(&base) == GC_SUCCESS, "a thread could not register");
	work(thread);
	GC_unregister_my_thread();
	return NULL;
}

/* The collector's wrapper leaves the stop signal out. */
static void *mask_and_work(void *thread)
{
	sigset_t all;

	sigfillset(&all);
	GC_pthread_sigmask(SIG_BLOCK, &all, NULL);
	return work(thread);
}

/* Spends its time waiting for the allocation lock. */
static void *ask(void *argument)
{
	struct thread *thread = argument;
	struct ticks ticks;
	GC_word size;

	sem_post(&thread->ready);
	while (await_step(thread)) {
		ticks_start(&ticks, &thread->dice);
		for (int i = 0; i < 20000; i++)
			GC_get_heap_usage_safe(&size, NULL, NULL, NULL, NULL);
		ticks_stop(&ticks, &thread->dice);
	}
	return NULL;
}

static void *idle(void *argument)
{
	struct thread *thread = argument;
	struct ref tree;

	tree_grow(&tree, TREE_HEIGHT, &thread->dice);
	sleep_until_joined(thread);
	tree_drop(&tree, &thread->dice);
	return NULL;
}

static void *block(void *argument)
{
	struct thread *thread = argument;
	struct ref tree;

	tree_grow(&tree, TREE_HEIGHT, &thread->dice);
	GC_do_blocking(sleep_until_joined, thread);
	tree_drop(&tree, &thread->dice);
	return NULL;
}

static void *mask_and_sleep(void *thread)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	return sleep_until_joined(thread);
}

/* libgc lets a thread that it does not know allocate, but not collect or run finalizers. */
static void *allocate_unregistered(void *thread)
{
	GC_disable();
	GC_set_finalize_on_demand(1);
	allocate(16);
	GC_set_finalize_on_demand(0);
	GC_enable();
	return mask_and_sleep(thread);
}

static const struct role roles[] = {
	{ "idles", idle, .wrapped = true, .idle = true },
	{ "works", work, .wrapped = true },
	{ "registers itself and works", register_and_work, .wrapped = false },
	{ "masks signals and works", mask_and_work, .wrapped = true },
	{ "asks for the heap's size", ask, .wrapped = true },
	{ "waits in GC_do_blocking", block, .wrapped = true, .idle = true },
	{ "never registers, and masks signals", mask_and_sleep, .idle = true },
	{ "never registers, allocates, and masks signals", allocate_unregistered, .idle = true },
};

void thread_create(pthread_t *handle, bool wrapped, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	int error;

	facts |= THREADED;
	/* Not any sooner, because it also starts the markers. */
	if (!wrapped)
		GC_allow_register_threads();
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	error = (wrapped ? GC_pthread_create : pthread_create)(handle, &attributes, run, argument);
	expect(!error, "pthread_create: %s", strerror(error));
	pthread_attr_destroy(&attributes);
}

static void start(const struct role *role, struct dice *dice)
{
	struct thread *thread = &threads[nr_threads];

	if (nr_threads == MAX_THREADS)
		return;
	nr_threads++;
	*thread = (struct thread){ .role = role, .dice = { roll_word(dice) } };
	sem_init(&thread->ready, 0, 0);
	sem_init(&thread->wake, 0, 0);
	thread_create(&thread->handle, role->wrapped, role->run, thread);
	must(TEMP_FAILURE_RETRY(sem_wait(&thread->ready)));
}

void threads_wake(void)
{
	for (size_t i = 0; i < nr_threads; i++)
		if (!threads[i].role->idle)
			sem_post(&threads[i].wake);
}

void threads_join(void)
{
	while (nr_threads) {
		struct thread *thread = &threads[--nr_threads];

		thread->leaving = true;
		sem_post(&thread->wake);
		expect(!(thread->role->wrapped ? GC_pthread_join : pthread_join)(thread->handle,
										 NULL),
		       "a thread could not be joined");
	}
}

void threads_forget(void)
{
	nr_threads = 0;
}

void event_thread(struct dice *dice)
{
	const struct role *role = pick(dice, roles);

	note("  which %s", role->name);
	start(role, dice);
}

void event_thread_pool(struct dice *dice)
{
	for (int i = 0; i < POOL_THREADS; i++)
		start(&roles[0], dice);
}

void event_join(struct dice *dice)
{
	threads_join();
}

static void *take_over(void *main_thread)
{
	expect(!pthread_join((pthread_t)main_thread, NULL), "the main thread could not be joined");
	run_remaining_steps();
}

/* What is left of the first thread has no address space, and /proc/self is still its directory. */
void event_main_thread_exits(struct dice *dice)
{
	pthread_t heir;

	facts |= MAIN_THREAD_GONE;
	thread_create(&heir, true, take_over, (void *)pthread_self());
	GC_unregister_my_thread();
	pthread_exit(NULL);
}
