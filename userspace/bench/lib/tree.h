/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Complete binary trees whose sum follows from their seed, so that a lost node shows. */
#ifndef BENCH_TREE_H
#define BENCH_TREE_H

#include "bench.h"

struct node {
	struct node *left;
	struct node *right;
	uint64_t value;
};

/* What a node occupies: Boehm's API pads an object by a byte, then rounds up to 16. */
#define NODE_BYTES 32

#define tree_nodes(levels) ((1UL << (levels)) - 1)

struct node *tree_build(int levels, uint64_t seed);
/* Takes no memory from the collector: @space has room for tree_nodes(@levels). */
struct node *tree_build_in(void *space, int levels, uint64_t seed);
uint64_t tree_check(const struct node *tree, int levels, uint64_t seed);

/* An array of small trees, each seeded with its index. */
#define GROVE_LEVELS 4

struct grove {
	struct node **trees;
	uint32_t count;
};

uint32_t grove_size(uint64_t bytes);
struct grove grove_build(uint64_t bytes);
uint64_t grove_check(struct grove grove);

#endif
