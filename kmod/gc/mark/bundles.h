/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A bundle is a code unit or a metadata group: roots that can be unloaded together. */
#ifndef KGC_GC_BUNDLES_H
#define KGC_GC_BUNDLES_H

#include "gc/work/collector.h"

/*
 * A pointer of a unit or group, read when the pause began: @tagged as it was, and @word without its
 * tag. A group's holder has no @address.
 */
struct kgc_bundle_slot {
	u64 address;
	u64 word;
	u64 tagged;
};

struct kgc_bundle {
	u64 start;
	u64 end;
	u64 holder;
	u32 id;
	u32 first_slot;
	u32 nr_slots;
	bool unit;
	bool read_only;
	bool overlaps; /* another unit */
	bool held; /* its holder has been reached */
	bool dead;
	atomic_t claimed;
};

struct kgc_bundles {
	KGC_VEC(struct kgc_bundle) all; /* with unloading on, the units come first, by address */
	KGC_VEC(struct kgc_bundle_slot) slots;
	size_t nr_units;
	u64 code_start;
	u64 code_size; /* 0 unless it matters which units are running */
};

int kgc_bundles_gather(struct kgc_gc *gc, bool unloading);
void kgc_bundles_destroy(struct kgc_gc *gc);
void kgc_bundles_scan_running(struct kgc_worker *worker, u64 word);
void kgc_bundles_scan_strong(struct kgc_worker *worker);
void kgc_bundles_scan_weak(struct kgc_worker *worker);
bool kgc_bundles_settle(struct kgc_gc *gc);
void kgc_bundles_unload(struct kgc_gc *gc);

#endif
