// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The time that fork() takes, and the time until a child that allocates once has gone. */
#include <sys/wait.h>
#include <unistd.h>

#include "lib/tree.h"

#define FORKS 5

int main(int argc, char **argv)
{
	uint64_t fork_ns[FORKS], child_ns[FORKS];
	struct grove grove;

	bench_init(argc, argv, "[LIVE_MIB]");
	grove = grove_build(bench_live_bytes(100));
	GC_gcollect();

	for (int i = 0; i < FORKS; i++) {
		uint64_t start = bench_now();
		pid_t child = fork();
		int status;

		if (!child) {
			tree_check(tree_build(GROVE_LEVELS, i), GROVE_LEVELS, i);
			tree_check(grove.trees[i], GROVE_LEVELS, i);
			_exit(0);
		}
		fork_ns[i] = bench_now() - start;
		bench_check(child > 0 && waitpid(child, &status, 0) == child && !status);
		child_ns[i] = bench_now() - start;
	}

	bench_put_list("fork_ns", fork_ns, FORKS);
	bench_put_list("child_ns", child_ns, FORKS);
	bench_put("checksum", grove_check(grove));
	return bench_finish();
}
