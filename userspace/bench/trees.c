// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Binary trees built and dropped beside one that stays, after the Benchmarks Game's program. Every
 * second height up to the long-lived tree's gets the same number of nodes, shared among the threads.
 */
#include <pthread.h>

#include "lib/tree.h"
#include "lib/watch.h"

#define MIN_LEVELS 5
#define MAX_THREADS 64
/* Taller trees are built in pieces of this height, with a tick for each. */
#define TICK_LEVELS 9

struct builder {
	pthread_t thread;
	unsigned int index;
	uint64_t checksum;
	struct watch watch;
	uint64_t nodes_since_tick;
} __attribute__((aligned(128)));

static uint64_t nr_threads, nodes_per_height;
static int max_levels;

static void count_nodes(struct builder *builder, int levels)
{
	builder->nodes_since_tick += tree_nodes(levels);
	/* A pause stops every thread, so one of them is enough to watch for it. */
	if (builder->index || builder->nodes_since_tick < tree_nodes(TICK_LEVELS))
		return;
	builder->nodes_since_tick = 0;
	watch_tick(&builder->watch);
}

static struct node *build(struct builder *builder, int levels, uint64_t seed)
{
	struct node *node;

	if (levels <= TICK_LEVELS) {
		count_nodes(builder, levels);
		return tree_build(levels, seed);
	}
	node = bench_alloc(sizeof(*node));
	node->value = seed;
	node->left = build(builder, levels - 1, seed + 1);
	node->right = build(builder, levels - 1, seed + 1 + tree_nodes(levels - 1));
	return node;
}

static uint64_t check(struct builder *builder, const struct node *node, int levels, uint64_t seed)
{
	if (levels <= TICK_LEVELS) {
		count_nodes(builder, levels);
		return tree_check(node, levels, seed);
	}
	bench_check(node->value == seed);
	return seed + check(builder, node->left, levels - 1, seed + 1) +
	       check(builder, node->right, levels - 1, seed + 1 + tree_nodes(levels - 1));
}

static void *build_and_drop(void *argument)
{
	struct builder *builder = argument;

	for (int levels = MIN_LEVELS; levels <= max_levels; levels += 2) {
		for (uint64_t i = builder->index; i < nodes_per_height >> levels; i += nr_threads)
			builder->checksum += check(builder, build(builder, levels, i), levels, i);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct builder builders[MAX_THREADS];
	struct node *long_lived;
	uint64_t checksum;

	bench_init(argc, argv, "[LIVE_MIB [THREADS [MIB_PER_HEIGHT]]]");
	max_levels = 63 - __builtin_clzll(bench_live_bytes(16) / NODE_BYTES);
	nr_threads = bench_argument(2, 1);
	nodes_per_height = bench_argument(3, 256) * MIB / NODE_BYTES;
	bench_check(nr_threads >= 1 && nr_threads <= MAX_THREADS);
	long_lived = tree_build(max_levels, 0);

	watch_start(&builders->watch);
	for (struct builder *builder = builders + 1; builder < builders + nr_threads; builder++) {
		builder->index = builder - builders;
		bench_check(!pthread_create(&builder->thread, NULL, build_and_drop, builder));
	}
	build_and_drop(builders);
	checksum = builders->checksum;
	for (struct builder *builder = builders + 1; builder < builders + nr_threads; builder++) {
		bench_check(!pthread_join(builder->thread, NULL));
		checksum += builder->checksum;
	}
	/* Waiting for the other threads is no stall. */
	builders->watch.last_ns = bench_now();
	watch_put(&builders->watch);

	bench_put("checksum", checksum + tree_check(long_lived, max_levels, 0));
	return bench_finish();
}
