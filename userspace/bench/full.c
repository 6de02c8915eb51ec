// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Explicit full collections of scattered small objects: one binary tree whose nodes are linked in
 * random order, so that following a pointer nearly always misses the cache.
 */
#include <stdlib.h>

#include "lib/tree.h"

#define MAX_COLLECTIONS 1000

static struct node *root;

static void build_scattered(uint32_t count)
{
	struct node **nodes = calloc(count, sizeof(*nodes));
	uint64_t random = 1;

	bench_check(nodes);
	/* The collector cannot see the array, so a list keeps the nodes alive meanwhile. */
	for (uint32_t i = 0; i < count; i++) {
		struct node *node = bench_alloc(sizeof(*node));
		uint32_t place = bench_random(&random, i + 1);

		node->left = root;
		root = node;
		nodes[i] = nodes[place];
		nodes[place] = node;
	}
	for (uint64_t i = 0; i < count; i++) {
		*nodes[i] = (struct node){
			.left = 2 * i + 1 < count ? nodes[2 * i + 1] : NULL,
			.right = 2 * i + 2 < count ? nodes[2 * i + 2] : NULL,
			.value = i,
		};
	}
	root = nodes[0];
	free(nodes);
}

static uint64_t count_nodes(const struct node *node, uint64_t index)
{
	if (!node)
		return 0;
	bench_check(node->value == index);
	return 1 + count_nodes(node->left, 2 * index + 1) + count_nodes(node->right, 2 * index + 2);
}

int main(int argc, char **argv)
{
	static uint64_t pauses_ns[MAX_COLLECTIONS];
	uint64_t count, collections;

	bench_init(argc, argv, "[LIVE_MIB [COLLECTIONS]]");
	count = bench_live_bytes(256) / NODE_BYTES;
	collections = bench_argument(2, 5);
	bench_check(collections <= MAX_COLLECTIONS);
	build_scattered(count);
	GC_gcollect();

	bench_put("start_ns", bench_now());
	for (uint64_t i = 0; i < collections; i++) {
		uint64_t start = bench_now();

		GC_gcollect();
		pauses_ns[i] = bench_now() - start;
	}
	bench_put_list("stalls_ns", pauses_ns, collections);

	/* A node freed by mistake keeps its contents until something takes its place. */
	for (uint64_t i = 0; i < count / 16; i++)
		bench_alloc(sizeof(*root));
	bench_check(count_nodes(root, 0) == count);
	bench_put("checksum", count);
	return bench_finish();
}
