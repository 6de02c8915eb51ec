// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "subject.h"

#define ROUND_CHANGES 40
#define ROUND_GARBAGE (128 * KIB)
#define ROUNDS_AFTER_COLLECTION 3

struct grove *main_grove;

struct grove *grove_plant(uint64_t seed, size_t nr_trees)
{
	struct grove *grove = allocate(sizeof(*grove) + nr_trees * sizeof(struct ref));

	grove->dice.state = seed;
	grove->nr_trees = nr_trees;
	for (size_t i = 0; i < nr_trees; i++)
		tree_grow(&grove->trees[i], TREE_HEIGHT, &grove->dice);
	return grove;
}

void grove_check(const struct grove *grove)
{
	expect(grove->nr_trees && grove->nr_trees <= MAIN_GROVE_TREES, "lost the grove %p", grove);
	for (size_t i = 0; i < grove->nr_trees; i++)
		tree_check(&grove->trees[i]);
}

void grove_fell(struct grove *grove)
{
	grove_check(grove);
	for (size_t i = 0; i < grove->nr_trees; i++)
		tree_drop(&grove->trees[i], &grove->dice);
}

static struct ref *find_ref(struct grove *grove, unsigned int height)
{
	struct ref *ref = &grove->trees[roll(&grove->dice, grove->nr_trees)];

	for (unsigned int at = TREE_HEIGHT; ref && at > height; at--)
		ref = tree_branch(ref, &grove->dice);
	return ref;
}

static void change(struct grove *grove)
{
	unsigned int height = roll(&grove->dice, TREE_HEIGHT + 1);
	struct ref *ref = find_ref(grove, height), *other = find_ref(grove, height);

	if (!ref)
		return;
	if (other && one_in(&grove->dice, 2)) {
		ref_swap(ref, other);
	} else {
		tree_drop(ref, &grove->dice);
		tree_grow(ref, height, &grove->dice);
	}
}

static void make_garbage(struct dice *dice, size_t bytes)
{
	for (size_t made = 0, size; made < bytes; made += size) {
		void *garbage;

		size = 1 + roll(dice, one_in(dice, 16) ? 16 * KIB : 300);
		garbage = one_in(dice, 4) ? GC_malloc_atomic(size) : GC_malloc(size);
		expect(garbage, "no memory for %zu bytes of garbage", size);
		memset(garbage, 0xa5, size < 64 ? size : 64);
	}
}

void grove_tend(struct grove *grove, size_t garbage)
{
	size_t rounds = garbage / ROUND_GARBAGE + 1;
	GC_word collections = GC_get_gc_no();
	struct ticks ticks;

	ticks_start(&ticks, &grove->dice);
	while (rounds--) {
		for (int i = 0; i < ROUND_CHANGES; i++)
			change(grove);
		make_garbage(&grove->dice, garbage ? ROUND_GARBAGE : 0);
		if (GC_get_gc_no() != collections && rounds > ROUNDS_AFTER_COLLECTION)
			rounds = ROUNDS_AFTER_COLLECTION;
	}
	ticks_stop(&ticks, &grove->dice);
	grove_check(grove);
}

void grove_prove(struct grove *grove)
{
	grove_tend(grove, 16 * MIB);
	GC_gcollect();
	grove_tend(grove, 512 * KIB);
}
