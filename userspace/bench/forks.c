// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The time that fork() takes, and the time until a child that allocates and runs a command has gone. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/tree.h"

#define FORKS 7
#define GARBAGE_LEVELS 15

/* Lowers the limit of the cgroup in $BENCH_CGROUP until what it holds is @percent of it. */
static void fill_cgroup(uint64_t percent)
{
	char text[32];
	FILE *file;

	bench_check(getenv("BENCH_CGROUP") && !chdir(getenv("BENCH_CGROUP")));
	file = fopen("memory.current", "re");
	bench_check(file && fgets(text, sizeof(text), file) && !fclose(file));
	file = fopen("memory.max", "we");
	bench_check(file && fprintf(file, "%llu", strtoull(text, NULL, 10) * 100 / percent) > 0);
	bench_check(!fclose(file));
}

int main(int argc, char **argv)
{
	uint64_t fork_ns[FORKS], child_ns[FORKS];
	struct grove grove;

	bench_init(argc, argv, "[LIVE_MIB [PERCENT_OF_CGROUP]]");
	grove = grove_build(bench_live_bytes(100));
	GC_gcollect();
	if (bench_argument(2, 0))
		fill_cgroup(bench_argument(2, 0));

	for (int i = 0; i < FORKS; i++) {
		uint64_t start = bench_now();
		pid_t child = fork();
		int status;

		if (!child) {
			tree_check(tree_build(GROVE_LEVELS, i), GROVE_LEVELS, i);
			tree_check(grove.trees[i], GROVE_LEVELS, i);
			execl("/bin/true", "true", NULL);
			_exit(127);
		}
		fork_ns[i] = bench_now() - start;
		bench_check(child > 0 && waitpid(child, &status, 0) == child && !status);
		child_ns[i] = bench_now() - start;
		tree_check(tree_build(GARBAGE_LEVELS, i), GARBAGE_LEVELS, i);
	}

	bench_put_list("fork_ns", fork_ns, FORKS);
	bench_put_list("child_ns", child_ns, FORKS);
	bench_put("checksum", grove_check(grove));
	return bench_finish();
}
