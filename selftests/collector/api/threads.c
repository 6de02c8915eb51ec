// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Stopping threads wherever they are, and finding their stacks. */
#include "api.h"

#include <ucontext.h>

#define NR_THREADS 3

static struct rig rig;
static bool finished;
static sem_t arrived, released;

static void *wait_on(void *semaphore)
{
	baton_take(semaphore);
	return NULL;
}

static void *wait_for_release(void *arg)
{
	sem_post(&arrived);
	return wait_on(&released);
}

static bool going(void)
{
	return !__atomic_load_n(&finished, __ATOMIC_RELAXED);
}

static void finish(const pthread_t *threads, int count)
{
	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	while (count--)
		join_blocking(&rig, threads[count]);
}

/* Builds short lists and checks them. A slot handed out twice, or lost, breaks one. */
static void *churn(void *flags)
{
	struct kgc_thread *thread = kgc_attach(rig.heap, (uintptr_t)flags);
	struct node *on_stack, **list = &on_stack;

	if ((uintptr_t)flags == KGC_THREAD_PRECISE)
		list = (struct node **)kgc_handle_new(rig.heap, NULL);
	sem_post(&arrived);
	while (going()) {
		uintptr_t count = (uintptr_t)&on_stack;

		*list = NULL;
		for (int i = 0; i < 64; i++) {
			struct node *node = kgc_alloc(thread, rig.node_kind, sizeof(*node));

			CHECK(node && !node->next && !node->value);
			*node = (struct node){ *list, ++count };
			*list = node;
		}
		for (struct node *node = *list; node; node = node->next)
			CHECK(node->value == count--);
		CHECK(count == (uintptr_t)&on_stack);
	}
	/* Exiting detaches it. */
	return NULL;
}

FIXTURE(threads){};

FIXTURE_VARIANT(threads)
{
	unsigned int heap_flags;
	uintptr_t thread_flags;
};

FIXTURE_VARIANT_ADD(threads, signalled){ 0, 0 };
FIXTURE_VARIANT_ADD(threads, signalled_moving){ KGC_HEAP_MOVING, 0 };
FIXTURE_VARIANT_ADD(threads, polling){ 0, KGC_THREAD_POLLS };
FIXTURE_VARIANT_ADD(threads, precise_moving){ KGC_HEAP_MOVING, KGC_THREAD_PRECISE };

FIXTURE_SETUP(threads)
{
	rig_up(&rig, variant->heap_flags, variant->thread_flags);
}

FIXTURE_TEARDOWN(threads)
{
	rig_close(&rig);
}

static void *nap(void *arg)
{
	usleep(200);
	return NULL;
}

TEST_F(threads, pauses_land_anywhere_in_allocation)
{
	pthread_t threads[NR_THREADS];

	for (int i = 0; i < NR_THREADS; i++) {
		threads[i] = start_thread(churn, (void *)variant->thread_flags);
		kgc_blocking(rig.thread, wait_on, &arrived);
	}
	for (int i = 0; i < 150; i++) {
		ASSERT_OK(kgc_collect(rig.thread, i % 8 ? KGC_PAUSE_YOUNG : KGC_PAUSE_FULL, 0));
		kgc_blocking(rig.thread, nap, NULL);
	}
	finish(threads, NR_THREADS);
	ASSERT_OK(kgc_heap_verify(rig.thread));
}

static pid_t other_tid;

/* A line of that thread's status, read with none of the locks that a stopped thread may hold. */
static const char *status_of_other(const char *field)
{
	static char text[4096];
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", other_tid);
	CHECK(read_file(path, text, sizeof(text)));
	return strstr(text, field) + strlen(field);
}

/* Whatever it was going to do by itself, it has done by then. The module holds it as idle. */
static void wait_until_other_sleeps(void)
{
	while (!strchr("SI", *status_of_other("State:\t")))
		sched_yield();
}

static bool handled, handled_in_pause;

static void note_signal(int signal)
{
	__atomic_store_n(&handled, true, __ATOMIC_RELAXED);
}

static void signal_thread(struct kgc_visitor *visitor, void *thread)
{
	pthread_kill(*(pthread_t *)thread, SIGUSR1);
	wait_until_other_sleeps();
	handled_in_pause = __atomic_load_n(&handled, __ATOMIC_RELAXED);
}

static void *poll_until_finished(void *flags)
{
	struct kgc_thread *thread = kgc_attach(rig.heap, (uintptr_t)flags);

	other_tid = gettid();
	sem_post(&arrived);
	while (going()) {
		kgc_safepoint(thread);
		usleep(100);
	}
	return NULL;
}

TEST_F(threads, stopped_thread_runs_no_signal_handler)
{
	pthread_t thread = start_thread(poll_until_finished, (void *)variant->thread_flags);

	signal(SIGUSR1, note_signal);
	wait_on(&arrived);
	kgc_on_roots(rig.heap, signal_thread, &thread);
	collect(&rig, KGC_PAUSE_YOUNG);
	EXPECT_FALSE(handled_in_pause);
	finish(&thread, 1);
	EXPECT_TRUE(handled);
}

/* Just enough to get a block of its own, which it leaves nearly unused. */
static void *allocate_a_little(void *flags)
{
	struct kgc_thread *thread = kgc_attach(rig.heap, (uintptr_t)flags);

	CHECK(thread);
	for (size_t bytes = 0; bytes <= 4 * KIB; bytes += 64)
		CHECK(kgc_alloc(thread, KGC_KIND_POINTER_FREE, 64));
	return NULL;
}

TEST_F(threads, short_lived_threads_still_cause_pauses)
{
	ASSERT_OK(kgc_heap_set(rig.heap, KGC_OPT_NURSERY, 256 * KIB));
	collect(&rig, KGC_PAUSE_FULL);
	for (int i = 0; i < 64; i++)
		join_blocking(&rig, start_thread(allocate_a_little, (void *)variant->thread_flags));
	EXPECT_GT(rig.status->collections, 2);
}

static NOINLINE void scrub_stack(void)
{
	char below[8 * KIB];

	explicit_bzero(below, sizeof(below));
}

/* Runs @fn with enough nodes to fill the registers that it must preserve, and checks them after. */
static NOINLINE void holding_nodes(void (*fn)(void))
{
	struct node *a = new_node(&rig, 0), *b = new_node(&rig, 0), *c = new_node(&rig, 0);
	struct node *d = new_node(&rig, 0), *e = new_node(&rig, 0), *f = new_node(&rig, 0);

	scrub_stack();
	fn();
	CHECK(rig_is_live(&rig, a) && rig_is_live(&rig, b) && rig_is_live(&rig, c) &&
	      rig_is_live(&rig, d) && rig_is_live(&rig, e) && rig_is_live(&rig, f));
}

static void *run_attached(void *fn)
{
	CHECK(kgc_attach(rig.heap, 0));
	holding_nodes(fn);
	return NULL;
}

/* Collects while another thread, inside @fn, is in wait_for_release(). */
static void collect_during(void (*fn)(void))
{
	pthread_t thread;

	rig_up(&rig, 0, 0);
	thread = start_thread(run_attached, fn);
	wait_on(&arrived);
	collect(&rig, KGC_PAUSE_FULL);
	sem_post(&released);
	join_blocking(&rig, thread);
}

static void mask_all_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *take_the_lock_masked(void *arg)
{
	CHECK(kgc_attach(rig.heap, 0));
	mask_all_signals();
	sem_post(&arrived);
	while (going())
		kgc_handle_free(rig.heap, kgc_handle_new(rig.heap, NULL));
	return NULL;
}

TEST(thread_that_waits_for_the_lock_needs_no_signal)
{
	pthread_t thread;

	rig_up(&rig, 0, 0);
	thread = start_thread(take_the_lock_masked, NULL);
	wait_on(&arrived);
	for (int i = 0; i < 10; i++)
		collect(&rig, KGC_PAUSE_YOUNG);
	finish(&thread, 1);
	EXPECT_EQ(10, rig.status->collections);
}

static void *block_again(void *arg)
{
	new_node(&rig, 0);
	return kgc_blocking(kgc_current(rig.heap), nap, NULL);
}

static void *reenter_then_wait(void *arg)
{
	kgc_unblocked(kgc_current(rig.heap), block_again, NULL);
	return wait_for_release(NULL);
}

static void wait_blocking(void)
{
	mask_all_signals();
	kgc_blocking(kgc_current(rig.heap), reenter_then_wait, NULL);
}

TEST(blocking_thread_is_scanned_and_needs_no_signal)
{
	collect_during(wait_blocking);
	EXPECT_EQ(1, rig.status->collections);
}

static bool entered, entered_in_pause;

static void *enter(void *arg)
{
	__atomic_store_n(&entered, true, __ATOMIC_RELAXED);
	return NULL;
}

static void *block_once_asked(void *arg)
{
	struct kgc_thread *thread = kgc_attach(rig.heap, 0);

	mask_all_signals();
	other_tid = gettid();
	sem_post(&arrived);
	while (!__atomic_load_n(&thread->stop_wanted, __ATOMIC_RELAXED))
		;
	return kgc_blocking(thread, enter, NULL);
}

static void note_entry(struct kgc_visitor *visitor, void *unused)
{
	wait_until_other_sleeps();
	entered_in_pause = __atomic_load_n(&entered, __ATOMIC_RELAXED);
}

TEST(blocking_code_does_not_start_while_a_signal_may_be_on_its_way)
{
	pthread_t thread;

	rig_up(&rig, 0, 0);
	kgc_on_roots(rig.heap, note_entry, NULL);
	thread = start_thread(block_once_asked, NULL);
	wait_on(&arrived);
	collect(&rig, KGC_PAUSE_YOUNG);
	join_blocking(&rig, thread);
	EXPECT_TRUE(entered);
	EXPECT_FALSE(entered_in_pause);
}

static void use_heap_at_exit(void *unused)
{
	struct node *node = new_node(&rig, 0);

	collect(&rig, KGC_PAUSE_FULL);
	CHECK(rig_is_live(&rig, node));
	enter(NULL);
}

static void *exit_thread(void *arg)
{
	pthread_exit(NULL);
}

static void *exit_while_blocking(void *key)
{
	pthread_setspecific(*(pthread_key_t *)key, key);
	return kgc_blocking(kgc_attach(rig.heap, 0), exit_thread, NULL);
}

TEST(destructor_of_a_thread_that_exits_while_blocking_is_scanned)
{
	pthread_key_t key;

	rig_up(&rig, 0, 0);
	ASSERT_EQ(0, pthread_key_create(&key, use_heap_at_exit));
	join_blocking(&rig, start_thread(exit_while_blocking, &key));
	EXPECT_TRUE(entered);
}

static void collect_here(void)
{
	collect(&rig, KGC_PAUSE_FULL);
}

/* ThreadSanitizer holds a signal back while another's handler runs. */
#ifndef __SANITIZE_THREAD__
static void just_wait(void)
{
	wait_for_release(NULL);
}

static void wait_in_handler(int signal)
{
	holding_nodes(just_wait);
}

static void collect_in_handler(int signal)
{
	holding_nodes(collect_here);
}

static void run_on_signal_stack(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	stack_t old, stack = { .ss_sp = malloc(MIB), .ss_size = MIB };

	CHECK(!sigaltstack(&stack, &old) && !sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
	sigaltstack(&old, NULL);
	free(stack.ss_sp);
}

static void wait_on_signal_stack(void)
{
	run_on_signal_stack(wait_in_handler);
}

static void collect_on_signal_stack(void)
{
	run_on_signal_stack(collect_in_handler);
}

TEST(both_stacks_of_a_thread_on_a_signal_stack_are_scanned)
{
	collect_during(wait_on_signal_stack);
	holding_nodes(collect_on_signal_stack);
	EXPECT_EQ(2, rig.status->collections);
}
#endif

static void run_fiber(void)
{
	kgc_defer_end(rig.thread, NULL);
	holding_nodes(collect_here);
	kgc_defer_begin(rig.thread);
	kgc_set_stack(rig.thread, NULL, NULL);
}

TEST(fiber_stack_is_scanned_once_announced)
{
	char *stack = anonymous(MIB);
	ucontext_t home, fiber;

	rig_up(&rig, 0, 0);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = MIB };
	fiber.uc_link = &home;
	makecontext(&fiber, run_fiber, 0);
	kgc_defer_begin(rig.thread);
	kgc_set_stack(rig.thread, stack, stack + MIB);
	swapcontext(&home, &fiber);
	kgc_defer_end(rig.thread, NULL);
	munmap(stack, MIB);
	holding_nodes(collect_here);
	EXPECT_EQ(2, rig.status->collections);
}

static void *collect_often(void *other_heap)
{
	struct kgc_thread *mine = kgc_attach(rig.heap, 0), *other = kgc_attach(other_heap, 0);

	for (int i = 0; i < 100; i++)
		CHECK(!kgc_collect(i % 2 ? mine : other, KGC_PAUSE_YOUNG, 0));
	return NULL;
}

TEST(two_heaps_stop_each_others_threads_without_deadlock)
{
	pthread_t threads[NR_THREADS];
	struct rig other;

	ASSERT_OK(kgc_set_stop_signal(SIGUSR2));
	rig_up(&rig, 0, 0);
	rig_up(&other, 0, 0);
	EXPECT_EQ(-EBUSY, kgc_set_stop_signal(SIGPWR));
	for (int i = 0; i < NR_THREADS; i++)
		threads[i] = start_thread(collect_often, other.heap);
	finish(threads, NR_THREADS);
	EXPECT_EQ(50 * NR_THREADS, rig.status->collections);
	EXPECT_EQ(50 * NR_THREADS, other.status->collections);
}

int main(int argc, char **argv)
{
	sem_init(&arrived, 0, 0);
	sem_init(&released, 0, 0);
	return test_harness_run(argc, argv);
}
