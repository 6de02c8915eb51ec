// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Garbage and writes at a fixed ratio, whatever the size of the old data, and then full collections
 * of the same heap. The collector's log shows how its pauses grow with that size.
 */
#include <sys/resource.h>

#include "lib/tree.h"

#define GARBAGE_LEVELS 11
#define WARM_UP_ROUNDS 512
#define FULL_COLLECTIONS 3

static uint64_t page_faults(void)
{
	struct rusage usage;

	bench_check(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_minflt + usage.ru_majflt;
}

/* Each round drops 64 KiB and stores a new leaf in an old tree. Returns those stores' faults. */
static uint64_t run_rounds(struct grove grove, uint64_t rounds)
{
	static uint64_t random = 1;
	uint64_t faults = 0;

	while (rounds--) {
		uint32_t index = bench_random(&random, grove.count);
		struct node *leaf = tree_build(1, index + GROVE_LEVELS - 1);
		struct node *parent = grove.trees[index];
		uint64_t before;

		while (parent->left->left)
			parent = parent->left;
		before = page_faults();
		parent->left = leaf;
		faults += page_faults() - before;
		tree_check(tree_build(GARBAGE_LEVELS, index), GARBAGE_LEVELS, index);
	}
	return faults;
}

int main(int argc, char **argv)
{
	struct grove grove;
	uint64_t rounds;

	bench_init(argc, argv, "[LIVE_MIB [ROUNDS]]");
	rounds = bench_argument(2, 2048);
	grove = grove_build(bench_live_bytes(64));
	GC_gcollect();
	run_rounds(grove, WARM_UP_ROUNDS);

	bench_put("start_ns", bench_now());
	bench_put("writes", rounds);
	bench_put("write_faults", run_rounds(grove, rounds));
	for (int i = 0; i < FULL_COLLECTIONS; i++)
		GC_gcollect();

	bench_put("checksum", grove_check(grove));
	return bench_finish();
}
