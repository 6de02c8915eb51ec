// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that make system calls fail from then on. */
#include "events.h"
#include "lib/seccomp.h"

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
	expect(!filter_call(number, SECCOMP_RET_ERRNO | error, flags), "seccomp: %m");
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
