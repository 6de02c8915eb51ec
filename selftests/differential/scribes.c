// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Threads that store all over the atlas while the main one forks. */
#include <stdatomic.h>

#include "events.h"

#define NR_SCRIBES 2
#define CELLS 64
#define FORKS 12

/* In each lap it adds one to each of its cells, in order. */
struct scribe {
	pthread_t handle;
	struct dice dice;
	volatile uint64_t *cells[CELLS];
	uint64_t firsts[CELLS];
	atomic_ulong laps;
	atomic_bool leaving;
};

static uint64_t count_of(const struct scribe *scribe, int cell)
{
	return *scribe->cells[cell] - scribe->firsts[cell];
}

static void *write_laps(void *argument)
{
	struct scribe *scribe = argument;
	struct ref *tree = allocate(sizeof(*tree));

	tree_grow(tree, 0, &scribe->dice);
	for (uint64_t lap = 0; !scribe->leaving; scribe->laps = ++lap) {
		for (int i = 0; i < CELLS; i++) {
			expect(count_of(scribe, i) == lap, "the store of lap %lu to %p was undone",
			       lap, scribe->cells[i]);
			++*scribe->cells[i];
		}
		if (lap % 64 == 0) {
			tree_drop(tree, &scribe->dice);
			tree_grow(tree, 0, &scribe->dice);
		}
	}
	tree_drop(tree, &scribe->dice);
	return NULL;
}

/* The cells must show one instant, and the same one as the count outside the heap. */
static void expect_one_instant(const struct scribe *scribe)
{
	uint64_t before = scribe->laps + 1;

	for (int i = 0; i < CELLS; i++) {
		uint64_t count = count_of(scribe, i);

		expect(count >= scribe->laps && count <= before,
		       "cell %d, at %p, counts %lu in lap %lu", i, scribe->cells[i], count,
		       scribe->laps);
		before = count;
	}
}

static void start(struct scribe *scribe, unsigned int number, struct dice *dice)
{
	*scribe = (struct scribe){ .dice = { roll_word(dice) } };
	for (int i = 0; i < CELLS; i++) {
		const struct stretch *sheet = atlas_sheet(roll(dice, NR_SHEETS));
		size_t word = roll(dice, sheet->nr_words / (NR_SCRIBES * CELLS)) * NR_SCRIBES *
				      CELLS +
			      number * CELLS + i;

		scribe->cells[i] = &sheet->words[word];
		scribe->firsts[i] = sheet->copy[word];
	}
	thread_create(&scribe->handle, true, write_laps, scribe);
	while (!scribe->laps)
		usleep(100);
}

static void finish(struct scribe *scribe)
{
	scribe->leaving = true;
	expect(!GC_pthread_join(scribe->handle, NULL), "a scribe could not be joined");
	for (int i = 0; i < CELLS; i++) {
		expect(count_of(scribe, i) == scribe->laps, "the last store to %p was undone",
		       scribe->cells[i]);
		*scribe->cells[i] = scribe->firsts[i];
	}
}

/* Some children end at once, so that a loan ends while the scribes' faults are being served. */
void event_stores_during_forks(struct dice *dice)
{
	static struct scribe scribes[NR_SCRIBES];
	pid_t previous = 0;

	for (int i = 0; i < NR_SCRIBES; i++)
		start(&scribes[i], i, dice);
	for (int round = 0; round < FORKS; round++) {
		bool looks = one_in(dice, 2);
		pid_t child = child_fork();

		for (int i = 0; !child && looks && i < NR_SCRIBES; i++)
			expect_one_instant(&scribes[i]);
		if (!child)
			_exit(0);
		if (previous)
			child_await(previous);
		previous = child;
		if (one_in(dice, 6))
			grove_tend(main_grove, 4 * MIB);
	}
	child_await(previous);
	for (int i = 0; i < NR_SCRIBES; i++)
		finish(&scribes[i]);
}
