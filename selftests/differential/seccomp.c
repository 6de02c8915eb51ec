// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that make system calls fail from then on. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "events.h"

#define CALL(call, ...)                                          \
	{                                                        \
		.name = #call, .number = SYS_##call, __VA_ARGS__ \
	}

/* libgc does without these once it has started, except for madvise when it unmaps. */
static const struct call {
	const char *name;
	int number;
	unsigned int facts;
} calls[] = {
	CALL(userfaultfd),
	CALL(ioctl),
	CALL(openat),
	CALL(madvise),
	CALL(msync),
	CALL(clone, .facts = NO_CLONE | NO_CLONE3),
	CALL(sched_getaffinity),
	CALL(sched_setaffinity),
	CALL(sched_yield),
	CALL(membarrier),
	CALL(mremap),
	CALL(mincore),
	CALL(pread64),
	CALL(fcntl),
	CALL(eventfd2),
	CALL(getrusage),
	CALL(sysinfo),
	CALL(process_vm_readv),
};

static void deny(int number, int error, unsigned int flags)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	expect(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program), "seccomp: %m");
}

/* What Docker's default profile does to a collector. */
void event_container(struct dice *dice)
{
	deny(SYS_userfaultfd, EPERM, 0);
	deny(SYS_clone3, ENOSYS, 0);
	facts |= NO_CLONE3;
}

void event_deny(struct dice *dice)
{
	const struct call *call = pick(dice, calls);
	int error = one_in(dice, 2) ? EPERM : ENOSYS;
	unsigned int flags = one_in(dice, 2) ? SECCOMP_FILTER_FLAG_TSYNC : 0;

	note("  %s gives %s on %s", call->name, strerrorname_np(error),
	     flags ? "every thread" : "this thread");
	deny(call->number, error, flags);
	if (call->facts & NO_CLONE3)
		deny(SYS_clone3, error, flags);
	facts |= call->facts;
}
