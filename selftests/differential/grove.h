/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A thread's live data, and the work that the thread does on it between and during events. */
#ifndef SELFTESTS_DIFFERENTIAL_GROVE_H
#define SELFTESTS_DIFFERENTIAL_GROVE_H

#include "object.h"

#define TREE_HEIGHT 2
#define MAIN_GROVE_TREES 300
#define SMALL_GROVE_TREES 20

struct grove {
	struct dice dice;
	size_t nr_trees;
	struct ref trees[];
};

extern struct grove *main_grove;

struct grove *grove_plant(uint64_t seed, size_t nr_trees);
void grove_check(const struct grove *grove);
/*
 * Stores young objects into old ones and moves references about, among up to @garbage bytes of
 * garbage, and checks the result. It stops soon after a collection.
 */
void grove_tend(struct grove *grove, size_t garbage);
/* Tends it through collections of both sorts, so that what was lost earlier gets reused. */
void grove_prove(struct grove *grove);
/* Frees the uncollectable objects, which would otherwise outlive the grove. */
void grove_fell(struct grove *grove);

#endif
