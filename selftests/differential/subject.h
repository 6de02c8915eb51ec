/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every part of the subject shares: the state of the process, its dice and its transcript. */
#ifndef SELFTESTS_DIFFERENTIAL_SUBJECT_H
#define SELFTESTS_DIFFERENTIAL_SUBJECT_H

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
	return scramble(dice->state += 0x9e3779b97f4a7c15);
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

static inline void *map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(memory != MAP_FAILED, "mmap: %m");
	return memory;
}

/* Runs the steps that are left, on whichever thread, and ends the process. */
__attribute__((noreturn)) void run_remaining_steps(void);
void skip_remaining_steps(void);

#endif
