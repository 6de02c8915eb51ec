// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The collector never uses a descriptor that has become someone else's. */
#include "libgc/lib/client.h"
#include "lib/seccomp.h"

#include <kselftest_harness.h>

#define MAX_FD 4096

static bool taken[MAX_FD];

/* Puts a file of our own at each number in use, and returns how many that made. */
static int take_over_descriptors(void)
{
	struct stat status;
	int count = 0, own;

	for (int fd = 3; fd < MAX_FD; fd++)
		taken[fd] = !fstat(fd, &status);
	own = open("/dev/null", O_RDWR);
	for (int fd = 3; fd < MAX_FD; fd++)
		if (taken[fd])
			count += dup2(own, fd) == fd;
	return count;
}

static int forbid(int call, int fd)
{
	return filter_call_if(call, 0, ~0U, fd, SECCOMP_RET_KILL_PROCESS,
			      SECCOMP_FILTER_FLAG_TSYNC);
}

TEST(reused_numbers_see_no_ioctl_write_or_close)
{
	struct tree **holder;
	char log[PATH_MAX];
	int pid;

	snprintf(log, sizeof(log), "%s/pauses", getenv("TMPDIR") ?: "/tmp");
	setenv("KGC_LOG", log, 1);
	holder = GC_malloc(sizeof(*holder));
	churn(3);
	*holder = tree(10);
	ASSERT_GT(take_over_descriptors(), 0);
	for (int fd = 3; fd < MAX_FD; fd++)
		if (taken[fd])
			ASSERT_EQ(0, forbid(SYS_ioctl, fd) || forbid(SYS_write, fd) ||
					     forbid(SYS_close, fd));
	pid = fork();
	survivors();
	if (!pid)
		_exit(tree_count(*holder) != TREE_NODES(10));
	EXPECT_EQ(0, reap(pid));
	EXPECT_EQ(TREE_NODES(10), tree_count(*holder));
	unlink(log);
}

TEST_HARNESS_MAIN
