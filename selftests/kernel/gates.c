// SPDX-License-Identifier: GPL-2.0 OR MIT
/* KGC_IOC_HOLD on threads that sleep in awkward system calls. */
#include <kselftest_harness.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>

#include "lib/uring.h"
#include "lib/client.h"
#include "lib/seccomp.h"

#define OTHERS_BLOCKED 2

static pid_t sleeper;
static char program[256];

STATELESS_FIXTURE(gate);

FIXTURE_SETUP(gate)
{
	if (!can_hold_threads())
		SKIP(return, "the module cannot hold threads on this kernel");
}

static void announce(void)
{
	__atomic_store_n(&sleeper, gettid(), __ATOMIC_SEQ_CST);
}

static bool sleeps_in(long number)
{
	pid_t tid = __atomic_load_n(&sleeper, __ATOMIC_SEQ_CST);

	return tid && task_number(tid, "syscall", "") == number;
}

static void start_sleeper(void *(*fn)(void *), long number)
{
	pthread_t id;

	CHECK(!pthread_create(&id, NULL, fn, NULL) && EVENTUALLY(sleeps_in(number)));
}

static enum kgc_hold_result hold_sleeper(void)
{
	static __u32 busy;
	struct kgc_held_thread thread = { .busy = (uintptr_t)&busy, .tid = sleeper };
	struct kgc_ioc_hold arg = { sizeof(arg), SIGUSR1, (uintptr_t)&thread };
	struct heap heap;

	CHECK(!heap_create(&heap, GIB, 0) && !call(heap.fd, KGC_IOC_HOLD, &arg));
	return thread.out_result;
}

/* Starts a thread, and tries to hold it once it is asleep in that system call. */
static enum kgc_hold_result hold_asleep(void *(*fn)(void *), long number)
{
	start_sleeper(fn, number);
	return hold_sleeper();
}

/* No call is ever referred to this listener. */
static void *wait_in_ioctl(void *unused)
{
	int listener = filter_call(SYS_ioctl, SECCOMP_RET_ALLOW, SECCOMP_FILTER_FLAG_NEW_LISTENER);

	CHECK(listener >= 0);
	announce();
	ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &(struct seccomp_notif){});
	return NULL;
}

/* The ioctl might have lent its vector registers to a virtual machine. */
TEST_F(gate, thread_in_an_ioctl_is_left_to_the_signal)
{
	EXPECT_EQ(KGC_HOLD_REFUSED, hold_asleep(wait_in_ioctl, SYS_ioctl));
}

static void *exec_program(void *unused)
{
	announce();
	execl(program, "true", NULL);
	_exit(1);
}

/* A lease keeps whoever opens the file asleep until it is given up. */
static int lease_program(void)
{
	int from = open("/bin/true", O_RDONLY), fd;

	snprintf(program, sizeof(program), "%s/true", getenv("TMPDIR") ?: "/tmp");
	fd = creat(program, 0700);
	CHECK(sendfile(fd, from, NULL, GIB) > 0 && !close(fd));
	signal(SIGIO, SIG_IGN);
	fd = open(program, O_RDONLY);
	CHECK(!fcntl(fd, F_SETLEASE, F_WRLCK));
	return fd;
}

TEST_F(gate, held_thread_finishes_an_exec_that_kills_its_holder)
{
	pid_t child = spawn();
	int status = -1;

	if (!child) {
		int lease = lease_program();

		CHECK(hold_asleep(exec_program, SYS_execve) == KGC_HOLD_HELD);
		close(lease);
		for (;;)
			pause();
	}
	EXPECT_TRUE(EVENTUALLY(waitpid(child, &status, WNOHANG) == child));
	EXPECT_EQ(0, status);
}

/* What the sleeper had blocked before its call, in the handler, and afterwards. */
static sigset_t before, within, after;
static int handled, wake[2];
static bool done;

static void note_signal(int signal)
{
	pthread_sigmask(SIG_BLOCK, NULL, &within);
	__atomic_add_fetch(&handled, 1, __ATOMIC_SEQ_CST);
}

static void begin_sleep(void)
{
	sigemptyset(&before);
	sigaddset(&before, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	announce();
}

/* The signal's handler must be the first code that it runs. */
static void *end_sleep(void)
{
	CHECK(__atomic_load_n(&handled, __ATOMIC_SEQ_CST) == 1);
	pthread_sigmask(SIG_BLOCK, NULL, &after);
	__atomic_store_n(&done, true, __ATOMIC_SEQ_CST);
	return NULL;
}

static void *sleep_in_read(void *unused)
{
	char byte;

	begin_sleep();
	CHECK(read(wake[0], &byte, 1) == 1);
	return end_sleep();
}

/* With a mask of its own for the wait, which the kernel saves where hand_over() would. */
static void *sleep_in_ring(void *unused)
{
	struct uring ring;
	sigset_t none;

	sigemptyset(&none);
	CHECK(uring_open(&ring));
	begin_sleep();
	CHECK(uring_poll(&ring, wake[0], 1, &none));
	return end_sleep();
}

/* Follows the sleeper, by @request, until it has been given the signal. */
static void trace(pid_t thread, int request)
{
	int status, signal = 0;

	CHECK(!ptrace(PTRACE_INTERRUPT, thread, 0, 0));
	while (signal != SIGUSR1) {
		CHECK(waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status));
		signal = WSTOPSIG(status);
		CHECK(!ptrace(signal == SIGUSR1 ? PTRACE_DETACH : request, thread, 0,
			      signal == SIGUSR1 ? signal : 0));
	}
}

/* A debugger wants a held thread, asleep or at its gate, to stop. The holder never lets go. */
static int hand_over(void *(*fn)(void *), long number, int request)
{
	int *tid = shared(2 * sizeof(*tid)), *step = tid + 1;
	pid_t child = spawn();

	if (!child) {
		CHECK(!pipe(wake) && signal(SIGUSR1, note_signal) != SIG_ERR);
		start_sleeper(fn, number);
		*tid = sleeper;
		reach(step, 1);
		CHECK(await(step, 2) && EVENTUALLY(sleeps_in(number)));
		CHECK(hold_sleeper() == KGC_HOLD_HELD);
		/* The debugger alone is enough to cut a ring's wait short. */
		CHECK(number != SYS_read || write(wake[1], "", 1) == 1);
		usleep(50000);
		CHECK(!__atomic_load_n(&done, __ATOMIC_SEQ_CST));
		reach(step, 3);
		CHECK(EVENTUALLY(__atomic_load_n(&done, __ATOMIC_SEQ_CST)));
		for (int signal = 1; signal < SIGRTMIN; signal++)
			CHECK(sigismember(&before, signal) == sigismember(&after, signal));
		_exit(sigismember(&within, SIGTERM) ? OTHERS_BLOCKED : 0);
	}
	CHECK(await(step, 1) && !ptrace(PTRACE_SEIZE, *tid, 0, PTRACE_O_TRACESYSGOOD));
	if (request == PTRACE_SYSCALL) {
		/* The read ends, and begins again. */
		CHECK(!ptrace(PTRACE_INTERRUPT, *tid, 0, 0));
		for (int stops = 0; stops < 2; stops++)
			CHECK(waitpid(*tid, NULL, __WALL) == *tid && !ptrace(request, *tid, 0, 0));
	}
	reach(step, 2);
	CHECK(await(step, 3));
	trace(*tid, request);
	return reap(child);
}

TEST_F(gate, thread_that_a_debugger_stops_gets_the_signal_alone)
{
	EXPECT_EQ(OTHERS_BLOCKED, hand_over(sleep_in_read, SYS_read, PTRACE_CONT));
}

TEST_F(gate, thread_whose_calls_are_traced_keeps_its_mask)
{
	EXPECT_EQ(0, hand_over(sleep_in_read, SYS_read, PTRACE_SYSCALL));
}

TEST_F(gate, thread_that_waits_for_a_ring_keeps_its_mask)
{
	EXPECT_EQ(0, hand_over(sleep_in_ring, SYS_io_uring_enter, PTRACE_CONT));
}

TEST_HARNESS_MAIN
