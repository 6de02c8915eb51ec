/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a walk has visited. The collector's marks are neither read nor written, so the set is good
 * at any safepoint. There is one at a time, and it ends before an object is made, moved or freed.
 */
#ifndef KGC_GC_VISITED_H
#define KGC_GC_VISITED_H

#include "gc/work/collector.h"

/**
 * struct kgc_visited - a set of objects
 * @gc: their heap
 * @ops: how the set is kept
 * @nr_places: the length of the heap in chunks
 * @bitmaps: beside the heap: by chunk, a bit for each granule, or NULL
 * @touched: in the spare bit: the chunks where it is set somewhere
 */
struct kgc_visited {
	struct kgc_gc *gc;
	const struct kgc_visited_ops *ops;
	u32 nr_places;
	union {
		unsigned long **bitmaps;
		unsigned long *touched;
	};
};

int kgc_visited_begin(struct kgc_visited *visited, struct kgc_gc *gc);
/* Also for a zeroed set, and one that failed to begin. */
void kgc_visited_end(struct kgc_visited *visited);
bool kgc_visited_is_bitmap(const struct kgc_visited *visited);

/* Adds an object that is not in the set yet, and its address to @queue. */
int kgc_visited_discover(struct kgc_visited *visited, const struct kgc_obj *object,
			 struct kgc_bag *queue);

#endif
