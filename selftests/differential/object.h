/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Objects of every size and kind that can tell whether they are still what was allocated. */
#ifndef SELFTESTS_DIFFERENTIAL_OBJECT_H
#define SELFTESTS_DIFFERENTIAL_OBJECT_H

#include "subject.h"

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

#endif
