// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module holds threads for a pause without a signal, and leaves those asleep that are. */
#include <kgc.h>
#include <kselftest_harness.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/ptrace.h>

#include "lib/client.h"

#define SLEEPERS 24
#define PAUSES 40
#define DISGUISE 0x5555555555555555UL

static struct kgc_heap *heap;
static struct kgc_thread *own;
static long ready, cut_short, progress;
static bool stop;
static int wake[2];

#define TAG (1UL << 63)
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define COUNT(variable) __atomic_add_fetch(&(variable), 1, __ATOMIC_SEQ_CST)

static void start_heap(void)
{
	heap = kgc_heap_create(&(struct kgc_config){
		.backend = KGC_BACKEND_KERNEL,
		.flags = KGC_HEAP_TAG_RANGE,
		.root_tag_mask = TAG,
		.root_tag = TAG,
		.root_last_tag = TAG,
		.root_address_mask = ~TAG,
	});
	CHECK(heap && !pipe(wake));
	own = kgc_attach(heap, 0);
}

FIXTURE(hold){};

FIXTURE_SETUP(hold)
{
	if (!can_hold_threads())
		SKIP(return, "the module cannot hold threads on this kernel");
	start_heap();
}

FIXTURE_TEARDOWN(hold)
{
	restore_parameters();
}

static pthread_t start(void *(*fn)(void *), void *arg)
{
	long before = LOAD(ready);
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, fn, arg) && EVENTUALLY(LOAD(ready) > before));
	return thread;
}

static bool is_alive(uintptr_t disguised)
{
	struct kgc_object object;

	return kgc_lookup(heap, (void *)(disguised ^ DISGUISE), &object);
}

static __attribute__((noinline, unused)) uintptr_t new_disguised(struct kgc_thread *thread)
{
	return (uintptr_t)kgc_alloc(thread, KGC_KIND_POINTER_FREE, 64) ^ DISGUISE;
}

/* Some sleep for good, and some keep waking, so that pauses meet them at every point. */
static void *sleep_on(void *number)
{
	int epoll = epoll_create1(0), ms = (long)number % 2 ? 1 : -1;
	long *volatile object = kgc_alloc(kgc_attach(heap, 0), KGC_KIND_POINTER_FREE, 64);
	struct epoll_event event = { .events = EPOLLIN };

	CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, wake[0], &event));
	COUNT(ready);
	while (!LOAD(stop)) {
		int result;

		if ((long)number % 3 == 0)
			result = poll(&(struct pollfd){ .fd = wake[0], .events = POLLIN }, 1, ms);
		else if ((long)number % 3 == 1)
			result = epoll_wait(epoll, &event, 1, ms);
		else
			result = usleep(3000);
		if (result < 0)
			COUNT(cut_short);
	}
	CHECK(is_alive((uintptr_t)object ^ DISGUISE));
	return NULL;
}

static void end_all(const pthread_t *threads, int count)
{
	__atomic_store_n(&stop, true, __ATOMIC_SEQ_CST);
	CHECK(write(wake[1], "", 1) == 1);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static long sleeps_cut_short(void)
{
	pthread_t threads[SLEEPERS];

	for (long i = 0; i < SLEEPERS; i++)
		threads[i] = start(sleep_on, (void *)i);
	for (int i = 0; i < PAUSES; i++)
		CHECK(!kgc_collect(own, i % 4 ? KGC_PAUSE_YOUNG : KGC_PAUSE_FULL, 0));
	end_all(threads, SLEEPERS);
	return cut_short;
}

TEST_F(hold, no_sleep_is_cut_short)
{
	EXPECT_EQ(0, sleeps_cut_short());
}

TEST_F(hold, signals_remain_when_it_is_off)
{
	ASSERT_TRUE(set_parameter("hold_threads", "N"));
	EXPECT_LT(0, sleeps_cut_short());
}

#ifdef __x86_64__
static NOINLINE void wipe_stack(void)
{
	char unused[16384];

	explicit_bzero(unused, sizeof(unused));
}

/* While it sleeps, each address is only in a register or the red zone. The fourth has a tag. */
static void *sleep_with_registers(void *arg)
{
	struct kgc_thread *thread = kgc_attach(heap, 0);
	uintptr_t *disguised = arg;
	long call = SYS_read;
	char byte;

	for (int i = 0; i < 5; i++)
		disguised[i] = new_disguised(thread);
	progress = gettid();
	wipe_stack();
	COUNT(ready);
	__asm__ volatile("mov 8(%[all]), %%r12; xor %[key], %%r12; movq %%r12, %%xmm9\n"
			 "mov 24(%[all]), %%r12; xor %[key], %%r12\n"
			 "bts $63, %%r12; movq %%r12, %%xmm10\n"
			 "mov 16(%[all]), %%r12; xor %[key], %%r12; mov %%r12, -120(%%rsp)\n"
			 "mov (%[all]), %%r12; xor %[key], %%r12; syscall"
			 : "+a"(call)
			 : [all] "b"(disguised), [key] "r"(DISGUISE), "D"(wake[0]), "S"(&byte),
			   "d"(1)
			 : "r12", "xmm9", "xmm10", "rcx", "r11", "memory");
	return NULL;
}

TEST_F(hold, registers_of_a_sleeper_are_roots)
{
	static uintptr_t disguised[5];
	pthread_t thread = start(sleep_with_registers, disguised);
	char path[64], text[256];

	snprintf(path, sizeof(path), "/proc/self/task/%ld/syscall", LOAD(progress));
	ASSERT_TRUE(EVENTUALLY(read_file(path, text, sizeof(text)) && !strncmp(text, "0 ", 2)));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, kgc_collect(own, KGC_PAUSE_FULL, 0));
	for (int i = 0; i < 4; i++)
		EXPECT_TRUE(is_alive(disguised[i]));
	EXPECT_FALSE(is_alive(disguised[4]));
	end_all(&thread, 1);
}
#endif

static void note_progress(int signal)
{
	COUNT(progress);
}

static void *read_and_run(void *unused)
{
	char byte;

	kgc_attach(heap, 0);
	COUNT(ready);
	while (read(wake[0], &byte, 1) < 0)
		;
	while (!LOAD(stop))
		COUNT(progress);
	return NULL;
}

/* Gives the threads every reason to run, and the time to. */
static void prod(struct kgc_visitor *visitor, void *threads)
{
	long before = LOAD(progress);

	CHECK(write(wake[1], "", 1) == 1);
	for (int i = 0; i < 3; i++)
		pthread_kill(((pthread_t *)threads)[i], SIGUSR1);
	usleep(250000);
	CHECK(LOAD(progress) == before);
}

TEST_F(hold, thread_runs_nothing_whether_it_wakes_is_signalled_or_was_running)
{
	pthread_t threads[3];

	signal(SIGUSR1, note_progress);
	for (int i = 0; i < 3; i++)
		threads[i] = start(read_and_run, NULL);
	ASSERT_EQ(1, write(wake[1], "", 1));
	ASSERT_TRUE(EVENTUALLY(LOAD(progress)));
	kgc_on_roots(heap, prod, threads);
	EXPECT_EQ(0, kgc_collect(own, KGC_PAUSE_YOUNG, 0));
	end_all(threads, 3);
}

static void *defer_and_sleep(void *unused)
{
	struct kgc_thread *thread = kgc_attach(heap, 0);

	kgc_defer_begin(thread);
	COUNT(ready);
	while (!LOAD(thread->stop_wanted))
		usleep(1000);
	usleep(50000);
	COUNT(progress);
	kgc_defer_end(thread, NULL);
	return NULL;
}

static void expect_progress(struct kgc_visitor *visitor, void *unused)
{
	CHECK(LOAD(progress));
}

TEST_F(hold, thread_that_defers_stops_is_not_held)
{
	pthread_t thread = start(defer_and_sleep, NULL);

	kgc_on_roots(heap, expect_progress, NULL);
	EXPECT_EQ(0, kgc_collect(own, KGC_PAUSE_YOUNG, 0));
	pthread_join(thread, NULL);
}

struct meeting {
	pid_t runner;
	int step;
};

static void *run(void *arg)
{
	kgc_attach(heap, 0);
	((struct meeting *)arg)->runner = gettid();
	COUNT(ready);
	for (;;)
		COUNT(progress);
	return NULL;
}

static void linger(struct kgc_visitor *visitor, void *arg)
{
	struct meeting *meeting = arg;
	long before = LOAD(progress);

	COUNT(meeting->step);
	CHECK(EVENTUALLY(LOAD(meeting->step) == 2));
	usleep(50000);
	CHECK(LOAD(progress) == before);
}

/* Returns with the child in the middle of a pause, and a thread of it at its gate. */
static pid_t spawn_pauser(struct meeting *meeting, bool in_cgroup)
{
	pid_t child = spawn();
	long before;

	if (child) {
		CHECK(EVENTUALLY(LOAD(meeting->step) == 1));
		return child;
	}
	CHECK(!in_cgroup || cgroup_enter());
	start(run, meeting);
	kgc_on_roots(heap, linger, meeting);
	CHECK(!kgc_collect(own, KGC_PAUSE_YOUNG, 0));
	before = LOAD(progress);
	_exit(!EVENTUALLY(LOAD(progress) > before));
}

TEST_F(hold, job_control_and_a_debugger_can_stop_a_held_thread)
{
	for (int traced = 0; traced < 2; traced++) {
		struct meeting *meeting = shared(sizeof(*meeting));
		pid_t child = spawn_pauser(meeting, false),
		      waited = traced ? meeting->runner : child;

		ASSERT_EQ(0, traced ? ptrace(PTRACE_ATTACH, waited, 0, 0) : kill(child, SIGSTOP));
		ASSERT_TRUE(
			EVENTUALLY(waitpid(waited, NULL, WUNTRACED | WNOHANG | __WALL) == waited));
		ASSERT_EQ(0, traced ? ptrace(PTRACE_DETACH, waited, 0, 0) : kill(child, SIGCONT));
		COUNT(meeting->step);
		EXPECT_EQ(0, reap(child));
	}
}

TEST_F(hold, cgroup_freezes_in_the_middle_of_a_pause)
{
	struct meeting *meeting = shared(sizeof(*meeting));
	pid_t child;

	if (!cgroup_create())
		SKIP(return, "cannot make a cgroup");
	child = spawn_pauser(meeting, true);
	EXPECT_TRUE(cgroup_write("cgroup.freeze", "1"));
	EXPECT_TRUE(EVENTUALLY(cgroup_read("cgroup.events", "frozen ") == 1));
	EXPECT_TRUE(cgroup_write("cgroup.freeze", "0"));
	COUNT(meeting->step);
	EXPECT_EQ(0, reap(child));
	cgroup_remove();
}

/* As if Kbuild had missed the export, which must not turn all these tests into skips. */
TEST_F(hold, module_that_could_hold_threads_and_does_not_is_a_failure)
{
	pid_t child = spawn();

	if (!child) {
		if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
		    mount("none", "/sys/module/kgc/parameters", "tmpfs", 0, NULL))
			_exit(2);
		close(STDOUT_FILENO);
		can_hold_threads();
		_exit(0);
	}
	EXPECT_EQ(1, reap(child));
}

TEST_F(hold, held_thread_can_be_killed)
{
	EXPECT_TRUE(kill_and_reap(spawn_pauser(shared(sizeof(struct meeting)), false)));
}

TEST_F(hold, only_other_threads_of_the_caller_are_held)
{
	struct kgc_held_thread threads[3] = { { .tid = getppid() }, { .tid = gettid() }, {} };
	struct kgc_ioc_hold arg = { sizeof(arg), SIGUSR1, (uintptr_t)threads };
	struct heap raw;

	ASSERT_EQ(0, heap_create(&raw, GIB, 0));
	threads[0].next = (uintptr_t)&threads[1];
	threads[1].next = (uintptr_t)&threads[2];
	EXPECT_EQ(0, call(raw.fd, KGC_IOC_HOLD, &arg));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(KGC_HOLD_REFUSED, threads[i].out_result);

	threads[2].next = 8;
	EXPECT_EQ(-EFAULT, call(raw.fd, KGC_IOC_HOLD, &arg));
	arg.signal = 0;
	EXPECT_EQ(-EINVAL, call(raw.fd, KGC_IOC_HOLD, &arg));
}

TEST_HARNESS_MAIN
