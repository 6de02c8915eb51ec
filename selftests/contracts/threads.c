// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Registering threads, their stacks, their ends, and suspending them. */
#include "lib/contract.h"
#include "libgc/lib/companion.h"

#include <gc/javaxfc.h>
#include <ucontext.h>

/* How long a thread is given to do what it must not. A busy machine can only make it miss that. */
#define OPPORTUNITY_US 20000

static pthread_t thread;
static long progress;
static bool done;

static void prepare(void)
{
	GC_INIT();
	GC_allow_register_threads();
}

static void start(void *(*fn)(void *arg), void *arg)
{
	prepare();
	CHECK(!pthread_create(&thread, NULL, fn, arg));
	baton_take(ready);
}

static void await_end(pid_t ended)
{
	while (!tgkill(getpid(), ended, 0))
		usleep(200);
}

static void must_stand_still(void)
{
	long before = load(&progress);

	usleep(OPPORTUNITY_US);
	collect();
	CHECK_OP(load(&progress), ==, before);
}

static void *advance(void *unused)
{
	__atomic_add_fetch(&progress, 1, __ATOMIC_SEQ_CST);
	return NULL;
}

static void *spin_but_for_pauses(void *unused)
{
	struct tree *held = tree(5);
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, GC_get_suspend_signal());
	CHECK(!sigprocmask(SIG_BLOCK, &all, NULL));
	announce();
	while (!load(&done))
		advance(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

SCENARIO(suspension_is_not_counted_and_needs_no_restart_signal)
{
	start(spin_but_for_pauses, NULL);
	CHECK(!GC_is_thread_suspended(thread));
	GC_suspend_thread(thread);
	GC_suspend_thread(thread);
	CHECK(GC_is_thread_suspended(thread));
	must_stand_still();
	churn(2);
	GC_resume_thread(thread);
	CHECK(!GC_is_thread_suspended(thread));
	store(&done, true);
	CHECK(!pthread_join(thread, NULL));
}

static int pipes[2];

static void *poll_once(void *then_active)
{
	announce();
	CHECK_OP(poll(&(struct pollfd){ .fd = pipes[0], .events = POLLIN }, 1, -1), ==, 1);
	sem_post(ready);
	return then_active ? GC_call_with_gc_active(advance, NULL) : NULL;
}

static void *block_then_advance(void *then_active)
{
	GC_do_blocking(poll_once, then_active);
	return advance(NULL);
}

static void suspend_a_blocking_thread(void *then_active)
{
	CHECK(!pipe(pipes));
	start(block_then_advance, then_active);
	await_sleep_of(tid);
	GC_suspend_thread(thread);
	CHECK(GC_is_thread_suspended(thread));
	CHECK(write(pipes[1], "", 1) == 1);
	baton_take(ready);
	must_stand_still();
	CHECK(!load(&progress));
	GC_resume_thread(thread);
	CHECK(!pthread_join(thread, NULL) && progress);
}

SCENARIO(blocking_thread_is_not_interrupted_and_is_suspended_when_it_returns)
{
	suspend_a_blocking_thread(NULL);
}

SCENARIO(blocking_thread_is_suspended_when_it_becomes_active)
{
	suspend_a_blocking_thread(&done);
}

static bool delays_signal;

/* Lets the thread start to block between the library's decision to signal it and the signal. */
__attribute__((visibility("default"))) int pthread_kill(pthread_t target, int signal)
{
	int (*real)(pthread_t target, int signal) = dlsym(RTLD_NEXT, "pthread_kill");

	if (__atomic_exchange_n(&delays_signal, false, __ATOMIC_SEQ_CST)) {
		store(&done, true);
		usleep(OPPORTUNITY_US);
	}
	return real(target, signal);
}

static void *block_when_told(void *unused)
{
	announce();
	while (!load(&done))
		;
	return block_then_advance(NULL);
}

SCENARIO(signal_of_a_suspension_does_not_follow_a_thread_into_blocking)
{
	CHECK(!pipe(pipes));
	start(block_when_told, NULL);
	delays_signal = true;
	GC_suspend_thread(thread);
	CHECK(done);
	GC_resume_thread(thread);
	CHECK(write(pipes[1], "", 1) == 1);
	CHECK(!pthread_join(thread, NULL));
}

SCENARIO(suspensions_in_a_row_take_no_more_stack_than_one)
{
	pthread_attr_t small;
	cpu_set_t one = {};

	/* So the thread does not run between a resumption and the next request. */
	CPU_SET(sched_getcpu(), &one);
	CHECK(!sched_setaffinity(0, sizeof(one), &one));
	prepare();
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 * KIB);
	CHECK(!pthread_create(&thread, &small, spin_but_for_pauses, NULL));
	baton_take(ready);
	CHECK(!pthread_setschedparam(thread, SCHED_BATCH, &(struct sched_param){}));
	for (int i = 0; i < 200; i++) {
		GC_suspend_thread(thread);
		GC_resume_thread(thread);
	}
	store(&done, true);
	CHECK(!pthread_join(thread, NULL));
}

static void *handle;

static void *end_with_a_tree(void *unused)
{
	struct GC_stack_base base;

	handle = GC_get_my_stackbottom(&base);
	announce();
	return tree(5);
}

SCENARIO(thread_that_has_ended_can_be_suspended_and_its_result_lives)
{
	void *result;

	start(end_with_a_tree, NULL);
	await_end(tid);
	GC_suspend_thread(thread);
	CHECK(GC_is_thread_suspended(thread));
	collect();
	churn(2);
	GC_resume_thread(thread);
	CHECK(!GC_is_thread_suspended(thread));
	CHECK(!pthread_join(thread, &result));
	CHECK_OP(tree_count(result), ==, TREE_NODES(5));
}

static void *set_bottom(void *base)
{
	GC_set_stackbottom(handle, base);
	return NULL;
}

SCENARIO(handle_of_a_thread_that_has_ended_names_no_other)
{
	static char elsewhere[64];
	struct GC_stack_base base = { elsewhere + sizeof(elsewhere) };
	pthread_t next;

	start(end_with_a_tree, NULL);
	await_end(tid);
	GC_call_with_alloc_lock(set_bottom, &base);
	CHECK(!pthread_create(&next, NULL, hold_a_tree, NULL));
	baton_take(ready);
	GC_call_with_alloc_lock(set_bottom, &base);
	collect_and_release();
	CHECK(!pthread_join(next, NULL) && !pthread_join(thread, NULL));
}

static void *register_here(struct GC_stack_base *base, void *unused)
{
	CHECK_OP(GC_register_my_thread(base), ==, GC_SUCCESS);
	CHECK_OP(GC_register_my_thread(base), ==, GC_DUPLICATE);
	CHECK(GC_thread_is_registered());
	hold_a_tree(NULL);
	CHECK_OP(GC_unregister_my_thread(), ==, GC_SUCCESS);
	return NULL;
}

static void destroy(void *unused)
{
	GC_call_with_stack_base(register_here, NULL);
}

static void *leave_a_destructor(void *exits)
{
	pthread_key_t key;

	CHECK(!pthread_key_create(&key, destroy) && !pthread_setspecific(key, &done));
	if (exits)
		pthread_exit(NULL);
	return NULL;
}

static void collect_beside_a_destructor(void *exits)
{
	start(leave_a_destructor, exits);
	collect_and_release();
	CHECK(!pthread_join(thread, NULL));
}

SCENARIO(destructor_can_register_its_thread_after_a_return)
{
	collect_beside_a_destructor(NULL);
}

SCENARIO(destructor_can_register_its_thread_after_an_exit)
{
	collect_beside_a_destructor(&done);
}

static void wait_in_the_dark(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(!sigprocmask(SIG_BLOCK, &all, NULL));
	await_turn(NULL);
}

static void *leave_a_masked_destructor(void *unused)
{
	pthread_key_t key;

	CHECK(!pthread_key_create(&key, wait_in_the_dark) && !pthread_setspecific(key, &done));
	return NULL;
}

SCENARIO(destructor_that_masks_all_signals_holds_up_nothing)
{
	start(leave_a_masked_destructor, NULL);
	collect();
	GC_suspend_thread(thread);
	GC_resume_thread(thread);
	sem_post(go);
	CHECK(!pthread_join(thread, NULL));
}

static pthread_t successor;
static bool has_successor;

static void *end_with_a_blob(void *unused)
{
	announce();
	return blob();
}

#undef pthread_join

/* Has a new thread take the name of the joined one, and end, before the library goes on. */
__attribute__((visibility("default"))) int pthread_join(pthread_t target, void **result)
{
	int (*real)(pthread_t target, void **result) = dlsym(RTLD_NEXT, "pthread_join");
	int error = real(target, result);

	if (__atomic_exchange_n(&has_successor, false, __ATOMIC_SEQ_CST)) {
		CHECK(!pthread_create(&successor, NULL, end_with_a_blob, NULL));
		baton_take(ready);
		await_end(tid);
	}
	return error;
}

SCENARIO(join_leaves_the_result_of_a_new_thread_with_the_same_name)
{
	void *result;

	start(end_with_a_tree, NULL);
	has_successor = true;
	CHECK(!GC_pthread_join(thread, NULL) && pthread_equal(thread, successor));
	CHECK_OP(survivors(), ==, 1);
	CHECK(!GC_pthread_join(successor, &result) && blob_intact(result));
}

static void *register_twice_over(void *unused)
{
	struct GC_stack_base base, stored;

	for (int i = 0; i < 2; i++) {
		CHECK(!GC_thread_is_registered());
		CHECK_OP(GC_get_stack_base(&base), ==, GC_SUCCESS);
		CHECK((char *)base.mem_base > (char *)&base);
		CHECK_OP(GC_register_my_thread(&base), ==, GC_SUCCESS);
		CHECK(GC_get_my_stackbottom(&stored) && stored.mem_base == base.mem_base);
		hold_a_tree(NULL);
		GC_unregister_my_thread();
	}
	return await_turn(NULL);
}

#undef pthread_create

static void *start_another_and_poll(void *unused)
{
	pthread_t other;

	CHECK(!GC_pthread_create(&other, NULL, advance, NULL) && !GC_pthread_join(other, NULL));
	return poll_once(NULL);
}

SCENARIO(foreign_thread_that_only_starts_another_is_never_interrupted)
{
	prepare();
	CHECK(!pipe(pipes) && !pthread_create(&thread, NULL, start_another_and_poll, NULL));
	baton_take(ready);
	await_sleep_of(tid);
	collect();
	CHECK(write(pipes[1], "", 1) == 1 && !pthread_join(thread, NULL));
}

SCENARIO(foreign_thread_can_come_and_go_and_is_suspended_only_while_registered)
{
	prepare();
	CHECK(!pthread_create(&thread, NULL, register_twice_over, NULL));
	for (int i = 0; i < 2; i++) {
		baton_take(ready);
		collect_and_release();
	}
	baton_take(ready);
	GC_suspend_thread(thread);
	CHECK(!GC_is_thread_suspended(thread));
	sem_post(go);
	CHECK(!pthread_join(thread, NULL));
}

static void *collect_alone(void *unused)
{
	struct tree *held = tree(5);

	await_turn(NULL);
	collect();
	churn(2);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	_exit(0);
}

SCENARIO(main_thread_may_unregister_and_end)
{
	start(collect_alone, NULL);
	CHECK_OP(GC_unregister_my_thread(), ==, GC_SUCCESS);
	CHECK(!GC_thread_is_registered());
	sem_post(go);
#undef pthread_exit
	pthread_exit(NULL);
}

static void post_ready(int signal)
{
	sem_post(ready);
}

static void *queue_for_the_lock(void *unused)
{
	struct tree *held = tree(5);

	await_turn(NULL);
	announce();
	GC_call_with_alloc_lock(return_null, NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

static long wakings(void)
{
	return task_number(tid, "status", "\nvoluntary_ctxt_switches:");
}

/* Thousands that each woke now and then would bring the process to a standstill. */
SCENARIO(thread_that_waits_for_the_lock_takes_signals_and_otherwise_sleeps)
{
	long before;

	signal(SIGUSR1, post_ready);
	start(queue_for_the_lock, NULL);
	GC_alloc_lock();
	sem_post(go);
	baton_take(ready);
	await_sleep_of(tid);
	CHECK(!pthread_kill(thread, SIGUSR1));
	baton_take(ready);
	await_sleep_of(tid);
	before = wakings();
	usleep(500000);
	CHECK_OP(wakings() - before, <=, 1);
	GC_alloc_unlock();
	collect();
	CHECK(!GC_pthread_join(thread, NULL));
}

static int stops, restarts;

static void count_event(GC_EventType event, void *id)
{
	CHECK((pthread_t)id == thread);
	stops += event == GC_EVENT_THREAD_SUSPENDED;
	restarts += event == GC_EVENT_THREAD_UNSUSPENDED;
}

static void *block_and_then_wait(void *unused)
{
	GC_do_blocking(await_turn, NULL);
	return await_turn(NULL);
}

SCENARIO(events_come_in_pairs_for_the_threads_that_a_stop_stops)
{
	start(block_and_then_wait, NULL);
	GC_set_on_thread_event(count_event);
	CHECK(GC_get_on_thread_event() == count_event);
	GC_gcollect();
	GC_stop_world_external();
	sem_post(go);
	usleep(OPPORTUNITY_US);
	GC_start_world_external();
	baton_take(ready);
	CHECK(!stops && !restarts);
	GC_gcollect();
	GC_stop_world_external();
	CHECK(stops == 2 && restarts == 1);
	GC_start_world_external();
	GC_suspend_thread(thread);
	GC_gcollect();
	GC_resume_thread(thread);
	CHECK(stops == 2 && restarts == 2);
	sem_post(go);
	CHECK(!GC_pthread_join(thread, NULL));
}

SCENARIO(redirected_dlopen_makes_the_library_a_root)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	void *in_its_data = library ? dlsym(library, "signgam") : NULL;

	GC_INIT();
	collect();
	CHECK(in_its_data && GC_is_tmp_root(in_its_data) && !dlopen("/nonexistent", RTLD_NOW));
}

static char fiber[256 * KIB] __attribute__((aligned(16)));
static char signal_stack[256 * KIB] __attribute__((aligned(16)));

static void collect_in_a_handler(int signal)
{
	struct tree *volatile held = tree(5);

	collect();
	churn(1);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
}

static void *set_fiber_bottom(void *unused)
{
	GC_set_stackbottom(NULL, &(struct GC_stack_base){ fiber + sizeof(fiber) });
	return NULL;
}

static void run_fiber(void)
{
	void *volatile held;

	GC_call_with_alloc_lock(set_fiber_bottom, NULL);
	held = blob();
	raise(SIGUSR1);
	/* Boehm's library scans only the alternate stack meanwhile. */
	CHECK(!running_on_kgc() || (alive() == 1 && blob_intact(held)));
	_exit(0);
}

SCENARIO(stacks_may_be_announced_before_the_start)
{
	struct sigaction action = { .sa_handler = collect_in_a_handler, .sa_flags = SA_ONSTACK };
	ucontext_t context;

	GC_register_altstack(fiber, sizeof(fiber), signal_stack, sizeof(signal_stack));
	GC_INIT();
	GC_exclude_static_roots(fiber, fiber + sizeof(fiber));
	GC_exclude_static_roots(signal_stack, signal_stack + sizeof(signal_stack));
	CHECK(!sigaltstack(&(stack_t){ signal_stack, 0, sizeof(signal_stack) }, NULL));
	CHECK(!sigaction(SIGUSR1, &action, NULL) && !getcontext(&context));
	context.uc_stack = (stack_t){ fiber, 0, sizeof(fiber) };
	makecontext(&context, run_fiber, 0);
	setcontext(&context);
}

SCENARIO(redirected_mask_leaves_out_the_suspend_signal_alone)
{
	sigset_t all, mask;

	GC_INIT();
	sigfillset(&all);
	CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL) &&
	      !pthread_sigmask(SIG_BLOCK, NULL, &mask));
	CHECK(!sigismember(&mask, GC_get_suspend_signal()));
	CHECK(sigismember(&mask, GC_get_thr_restart_signal()) && sigismember(&mask, SIGUSR1));
}

TEST_HARNESS_MAIN
