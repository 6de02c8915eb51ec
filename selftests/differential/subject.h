/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every part of the subject shares: the state of the process, its dice and its transcript. */
#ifndef SELFTESTS_DIFFERENTIAL_SUBJECT_H
#define SELFTESTS_DIFFERENTIAL_SUBJECT_H

#include <time.h>

#define GC_NO_THREAD_REDIRECTS
#include "libgc/lib/client.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* What earlier steps have done to the process, as far as it rules out later ones. */
enum fact {
	PRIVILEGED = 1 << 0,
	/* It has had a second thread, or has asked the collector for some. */
	THREADED = 1 << 1,
	MAIN_THREAD_GONE = 1 << 2,
	/* After a bare clone libc has the parent's thread id, so libgc cannot stop this thread. */
	STALE_TID = 1 << 3,
	NO_STOP_SIGNAL = 1 << 4,
	NO_CLONE = 1 << 5,
	NO_CLONE3 = 1 << 6,
	/* Another process uses the same descriptor table. */
	SHARED_FILES = 1 << 7,
	FILES_FULL = 1 << 8,
	MEMORY_LIMITED = 1 << 9,
	/* A thread of kgc's makes pauses, so even a lone thread is stopped by the signal. */
	ATTACHED = 1 << 10,
};

extern unsigned int facts;

struct dice {
	uint64_t state;
};

/* SplitMix64. */
static inline uint64_t scramble(uint64_t word)
{
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

static inline uint64_t roll_word(struct dice *dice)
{
	return next_random(&dice->state);
}

static inline size_t roll(struct dice *dice, size_t sides)
{
	return roll_word(dice) % sides;
}

static inline bool one_in(struct dice *dice, size_t sides)
{
	return !roll(dice, sides);
}

#define pick(dice, array) (&(array)[roll(dice, ARRAY_SIZE(array))])

/* Both write one line to standard output, without a lock or an allocation. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);
/* Makes the lines of a new child differ from its parent's. */
void transcript_enter_child(void);

#define expect(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
/* For a call that returns a negative number and sets errno. */
#define must(call) expect((call) >= 0, "%s: %m", #call)

/* Runs the steps that are left, on whichever thread, and ends the process. */
__attribute__((noreturn)) void run_remaining_steps(void);
void skip_remaining_steps(void);

/* object.c: Objects of every size and kind that can tell whether they are still what was allocated. */

/* The only reference to a tree of objects. It may point into the middle of the root. */
struct ref {
	char *pointer;
	uint64_t seal;
};

/* Allocates, and fails unless the library grants it. */
void *allocate(size_t size);
/* Makes the empty @ref refer to a new tree. A @height of 0 is one object. */
void tree_grow(struct ref *ref, unsigned int height, struct dice *dice);
void tree_check(const struct ref *ref);
/* Empties @ref. Some of the objects are freed, and the rest become garbage. */
void tree_drop(struct ref *ref, struct dice *dice);
/* One of the references in the root of a tree, or NULL if it has none. */
struct ref *tree_branch(const struct ref *ref, struct dice *dice);

static inline void ref_swap(volatile struct ref *a, volatile struct ref *b)
{
	struct ref held = *a;

	/* For a moment, one of the trees is known only to this thread's registers. */
	*a = *b;
	*b = held;
}

/* grove.c: A thread's live data, and the work that the thread does on it between and during events. */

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

/*
 * atlas.c: A few objects of many pages, with a copy outside the heap. Unlike a grove, whose changes depend on
 * when collections come, they must hold the very same words on every collector.
 */

#define NR_SHEETS 4

/* Whole pages of one object. */
struct stretch {
	uint64_t *words, *copy;
	size_t nr_words;
	bool scanned;
};

static inline size_t page_words(void)
{
	return getpagesize() / sizeof(uint64_t);
}

static inline size_t stretch_bytes(const struct stretch *stretch)
{
	return stretch->nr_words * sizeof(uint64_t);
}

const struct stretch *atlas_sheet(unsigned int index);
/* Some pages that have a page of the same object on each side. */
struct stretch atlas_pick(struct dice *dice, bool may_be_scanned);
/* Gives the copy new words, and with @store the object too. */
void stretch_redraw(const struct stretch *stretch, struct dice *dice, bool store);
void stretch_check(const struct stretch *stretch);
/* Compares every word, and notes their digest for the driver to compare with libgc's. */
void atlas_check(const char *step);

/* ticks.c: A stream of signals at one thread, whose handler moves references about. */

#define TICK_SIGNAL SIGALRM

struct ticks {
	bool running;
	timer_t timer;
	/* In the heap, each in an object of its own. */
	struct ref *refs[2];
	/* The alternate stack that the thread had before. */
	stack_t stack;
};

/* Until this is called, ticks_start() does nothing. @flags are those of sigaction(). */
void ticks_enable(int flags);
/* The calling thread must be registered, and @ticks on its stack. */
void ticks_start(struct ticks *ticks, struct dice *dice);
void ticks_stop(struct ticks *ticks, struct dice *dice);

#endif
