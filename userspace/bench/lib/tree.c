// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tree.h"

/* A tree's nodes hold the consecutive numbers from its seed, in preorder. */
struct node *tree_build(int levels, uint64_t seed)
{
	struct node *node = GC_MALLOC(sizeof(*node));

	bench_check(node);
	node->value = seed;
	if (--levels) {
		node->left = tree_build(levels, seed + 1);
		node->right = tree_build(levels, seed + 1 + tree_nodes(levels));
	}
	return node;
}

struct node *tree_build_in(void *space, int levels, uint64_t seed)
{
	struct node *node = space;

	*node = (struct node){ .value = seed };
	if (--levels) {
		uint64_t right = 1 + tree_nodes(levels);

		node->left = tree_build_in(space + NODE_BYTES, levels, seed + 1);
		node->right = tree_build_in(space + right * NODE_BYTES, levels, seed + right);
	}
	return node;
}

static uint64_t tree_sum(const struct node *node)
{
	return node->value + (node->left ? tree_sum(node->left) + tree_sum(node->right) : 0);
}

uint64_t tree_check(const struct node *tree, int levels, uint64_t seed)
{
	uint64_t nodes = tree_nodes(levels), sum = tree_sum(tree);

	bench_check(sum == nodes * seed + nodes * (nodes - 1) / 2);
	return sum;
}

uint32_t grove_size(uint64_t bytes)
{
	return bytes / (tree_nodes(GROVE_LEVELS) * NODE_BYTES + sizeof(struct node *));
}

struct grove grove_build(uint64_t bytes)
{
	struct grove grove = { .count = grove_size(bytes) };

	grove.trees = bench_alloc(grove.count * sizeof(*grove.trees));
	for (uint32_t i = 0; i < grove.count; i++)
		grove.trees[i] = tree_build(GROVE_LEVELS, i);
	return grove;
}

uint64_t grove_check(struct grove grove)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < grove.count; i++)
		sum += tree_check(grove.trees[i], GROVE_LEVELS, i);
	return sum;
}
