/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The roots one by one, for those who look at the heap and do not collect it. */
#ifndef KGC_GC_WALK_ROOTS_H
#define KGC_GC_WALK_ROOTS_H

#include "gc/mark/bundles.h"

/**
 * struct kgc_root - a root that points into the heap's range
 * @slot: where it was read, or 0
 * @word: what was read there
 * @address: its value, without any tag
 * @bundle: its code unit or metadata group, or NULL
 * @type: where it comes from
 * @precise: it has to point at an object
 * @found: it does, and keeps that object alive
 * @object: that object
 */
struct kgc_root {
	u64 slot;
	u64 word;
	u64 address;
	const struct kgc_bundle *bundle;
	enum kgc_root_type type;
	bool precise;
	bool found;
	struct kgc_obj object;
};

/**
 * struct kgc_root_walk - a visitor, for the thread that called into the collector
 * @gc: the heap
 * @visit: gets each root that is precise or found. An error ends the walk.
 * @visit_code: unless NULL, first gets the words of threads that may lie in a code unit
 * @fault: after -EFAULT, the address that could not be read
 * @words: the part of a range that is being visited
 */
struct kgc_root_walk {
	struct kgc_gc *gc;
	int (*visit)(struct kgc_root_walk *walk, const struct kgc_root *root);
	void (*visit_code)(struct kgc_root_walk *walk, u64 word);
	u64 fault;
	u64 words[KGC_PAGE_WORDS];
};

/* What kgc_roots_gather() found, then uncollectable objects and the data of finalizers. */
int kgc_walk_roots(struct kgc_root_walk *walk);
/* What kgc_bundles_gather() found. */
int kgc_walk_bundles(struct kgc_root_walk *walk);
/* What kgc_roots_gather_answers() found, as KGC_ROOT_RANGE. */
int kgc_walk_answers(struct kgc_root_walk *walk);

/* For each round of a long loop on the calling thread. */
static inline int kgc_walk_yield(void)
{
	cond_resched();
	return kgc_os_killed() ? -EINTR : 0;
}

#endif
