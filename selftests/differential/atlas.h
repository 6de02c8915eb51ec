/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A few objects of many pages, with a copy outside the heap. Unlike a grove, whose changes depend on
 * when collections come, they must hold the very same words on every collector.
 */
#ifndef SELFTESTS_DIFFERENTIAL_ATLAS_H
#define SELFTESTS_DIFFERENTIAL_ATLAS_H

#include "subject.h"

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

#endif
