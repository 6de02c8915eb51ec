// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs a command several times, and writes each run's elapsed and CPU nanoseconds and peak resident
 * KiB to a file. The runner cannot do that itself: its children start out with its own, larger, peak.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void join_cgroup(const char *procs_path)
{
	FILE *procs = fopen(procs_path, "we");

	if (!procs || fputs("0", procs) < 0 || fclose(procs))
		err(125, "%s", procs_path);
}

static long long ns_of(struct timeval time)
{
	return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

/* Returns the exit status as a shell would. */
static int run(char **command, FILE *results)
{
	struct timespec start, end;
	struct rusage usage;
	int status, error;
	pid_t child;

	clock_gettime(CLOCK_MONOTONIC, &start);
	error = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
	if (error)
		errx(127, "%s: %s", command[0], strerror(error));
	if (wait4(child, &status, 0, &usage) < 0)
		err(125, "wait4");
	clock_gettime(CLOCK_MONOTONIC, &end);

	fprintf(results, "%lld %lld %ld\n",
		(end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec,
		ns_of(usage.ru_utime) + ns_of(usage.ru_stime), usage.ru_maxrss);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
	FILE *results;
	int status = 0;

	if (argc < 5)
		errx(2, "usage: launch RESULTS CGROUP_PROCS|'' TIMES COMMAND...");
	results = fopen(argv[1], "we");
	if (!results)
		err(125, "%s", argv[1]);
	if (*argv[2])
		join_cgroup(argv[2]);
	for (long times = strtol(argv[3], NULL, 10); times > 0 && !status; times--)
		status = run(argv + 4, results);
	if (fclose(results))
		err(125, "%s", argv[1]);
	return status;
}
