/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_CENSUS_H
#define KGC_GC_CENSUS_H

#include "gc/base/platform.h"

struct kgc_gc;

/* The objects of one kind and size class, counting those not yet found dead. */
struct kgc_census_row {
	u32 kind;
	u32 scan;
	u32 size_class;
	u64 objects;
	u64 bytes;
	u64 old_objects;
};

/* Returns the number of rows, in an array to pass to kgc_os_free(), or -ENOMEM. */
int kgc_gc_census(struct kgc_gc *gc, struct kgc_census_row **rows);

#endif
