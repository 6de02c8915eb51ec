/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_KINDS_H
#define LIBGC_OBJECTS_KINDS_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

#define LGC_UNCOLLECTABLE 2
#define LGC_ATOMIC_UNCOLLECTABLE 3
#define LGC_MAX_KINDS 64

/**
 * struct lgc_kind - one of Boehm's kinds; it owns the native kinds that its objects have
 * @descr: its descriptor
 * @add_size: whether an object's size is to be added to that
 * @uncleared: whether new objects may hold garbage
 * @disclaim: asked before an object is reclaimed, or NULL
 * @disclaim_order: when
 * @self_contained: its native kind is KGC_KIND_SELF_CONTAINED
 * @native: the native kind for any size that has none of its own
 * @plain: whether to allocate is just to take an object of @native
 */
struct lgc_kind {
	GC_word descr;
	bool add_size;
	bool uncleared;
	bool plain;
	bool self_contained;
	unsigned int native;
	int (*disclaim)(void *object);
	enum kgc_finalizer_order disclaim_order;
};

extern struct lgc_kind lgc_kinds[LGC_MAX_KINDS];
/* The index in lgc_kinds of each native kind's owner. */
extern unsigned char lgc_owners[KGC_MAX_KINDS];

void lgc_kinds_init(void);
struct lgc_kind *lgc_kind(int kind, const char *caller);
int lgc_add_native(int owner, const struct kgc_layout *layout);
/* The native kind for a descriptor that repeats every @stride words, or 0 times; -1 if none fits. */
int lgc_native_for(int owner, GC_word descr, size_t stride);

static inline bool lgc_needs_disclaimer(int kind)
{
	return lgc_kinds[kind].disclaim ||
	       (GC_find_leak && kind != LGC_UNCOLLECTABLE && kind != LGC_ATOMIC_UNCOLLECTABLE);
}

static inline size_t lgc_add(size_t a, size_t b)
{
	return a + b < a ? SIZE_MAX : a + b;
}

/* The size of the object that a request for @bytes gets. */
static inline size_t lgc_round_size(size_t bytes)
{
	if (bytes > KGC_MAX_SMALL)
		return lgc_add(bytes, KGC_PAGE_SIZE - 1) & -KGC_PAGE_SIZE;
	return KGC_CLASS_SIZE(kgc_size_class(bytes ?: 1));
}

#pragma GCC visibility pop

#endif
