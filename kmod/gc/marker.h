/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a walk has visited. The collector's marks are neither read nor written, so a marker is good
 * at any safepoint. There is one at a time, and it ends before an object is made, moved or freed.
 */
#ifndef KGC_GC_MARKER_H
#define KGC_GC_MARKER_H

#include "object.h"

/**
 * struct kgc_marker - a set of objects
 * @gc: their heap
 * @ops: how the set is kept
 * @nr_places: the length of the heap in chunks
 * @bitmaps: beside the heap: by chunk, a bit for each granule, or NULL
 * @touched: in the spare bit: the chunks where it is set somewhere
 */
struct kgc_marker {
	struct kgc_gc *gc;
	const struct kgc_marker_ops *ops;
	u32 nr_places;
	union {
		unsigned long **bitmaps;
		unsigned long *touched;
	};
};

int kgc_marker_begin(struct kgc_marker *marker, struct kgc_gc *gc);
int kgc_marker_mark(struct kgc_marker *marker, const struct kgc_object *object);
bool kgc_marker_test(const struct kgc_marker *marker, const struct kgc_object *object);
/* Also for a zeroed marker, and one that failed to begin. */
void kgc_marker_end(struct kgc_marker *marker);
bool kgc_marker_is_bitmap(const struct kgc_marker *marker);

/* Marks an object that is not marked yet, and adds its address to @queue. */
int kgc_marker_discover(struct kgc_marker *marker, const struct kgc_object *object,
			struct kgc_bag *queue);

#endif
