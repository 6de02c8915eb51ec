// SPDX-License-Identifier: GPL-2.0 OR MIT
/* KGC_IOC_HOLD on threads that sleep in awkward system calls. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "lib/client.h"
#include "lib/system.h"

static pid_t sleeper;
static char program[256];

FIXTURE(gate){};

FIXTURE_SETUP(gate)
{
	if (access("/sys/module/kgc/parameters/hold_threads", F_OK))
		SKIP(return, "the module cannot hold threads on this kernel");
}

FIXTURE_TEARDOWN(gate)
{
}

static void announce(void)
{
	__atomic_store_n(&sleeper, gettid(), __ATOMIC_SEQ_CST);
}

static bool sleeps_in(long number)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall",
		 __atomic_load_n(&sleeper, __ATOMIC_SEQ_CST));
	return read_number(path, "") == number;
}

/* Starts a thread, and tries to hold it once it is asleep in that system call. */
static enum kgc_hold_result hold_asleep(void *(*fn)(void *), long number)
{
	static __u32 busy;
	struct kgc_held_thread thread = { .busy = (uintptr_t)&busy };
	struct kgc_ioc_hold arg = { sizeof(arg), SIGUSR1, (uintptr_t)&thread };
	struct heap heap;
	pthread_t id;

	CHECK(!heap_create(&heap, GIB, 0) && !pthread_create(&id, NULL, fn, NULL));
	CHECK(EVENTUALLY(sleeps_in(number)));
	thread.tid = sleeper;
	CHECK(!call(heap.fd, KGC_IOC_HOLD, &arg));
	return thread.out_result;
}

/* No call is ever referred to this listener. */
static void *wait_in_ioctl(void *unused)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			       SECCOMP_FILTER_FLAG_NEW_LISTENER, &(struct sock_fprog){ 1, &allow });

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

TEST_HARNESS_MAIN
