// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kgcctl/base/base.h"

pid_t start_apart(void (*fn)(const void *data), const void *data)
{
	pid_t child;

	/* Whoever started us may have had children reaped unseen. */
	signal(SIGCHLD, SIG_DFL);
	fflush(stdout);
	child = fork();
	if (child < 0)
		say("cannot fork: %s", strerror(errno));
	if (child)
		return child;
	fn(data);
	exit(STATUS_OK);
}

enum status run_apart(void (*fn)(const void *data), const void *data)
{
	pid_t child = start_apart(fn, data);
	int status;

	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFEXITED(status))
		return STATUS_FAILED;
	return WEXITSTATUS(status);
}
