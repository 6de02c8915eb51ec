// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events by which a process gives up rights or resources. */
#include "events.h"

#define NOBODY 65534

void event_setuid(struct dice *dice)
{
	must(setgid(NOBODY));
	must(setuid(NOBODY));
	facts &= ~PRIVILEGED;
}

/* The driver starts the subject in an empty directory. */
void event_chroot(struct dice *dice)
{
	must(chroot("."));
}

void event_undumpable(struct dice *dice)
{
	must(prctl(PR_SET_DUMPABLE, 0));
}

void event_user_namespace(struct dice *dice)
{
	/* This does nothing, but like the next call it is refused to a process with threads. */
	expect(!unshare(CLONE_THREAD) || errno != EINVAL, "the process has a second thread");
	if (!unshare(CLONE_NEWUSER))
		facts &= ~PRIVILEGED;
	else
		note("  refused: %m");
}

void event_one_cpu(struct dice *dice)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		note("  refused: %m");
}

void event_no_huge_pages(struct dice *dice)
{
	must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
}
