/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What each option can be. kgcctl reads this too, for the heaps that no module guards. */
#ifndef KGC_OPTIONS_H
#define KGC_OPTIONS_H

#include <kgc/ioctl.h>

enum kgc_unit {
	KGC_UNIT_COUNT,
	KGC_UNIT_BYTES,
	KGC_UNIT_MICROSECONDS,
	KGC_UNIT_CONCURRENCY,
	KGC_UNIT_SWITCH,
	/* A switch that the program sets to say something of itself, and nobody else may. */
	KGC_UNIT_PROMISE,
};

static const struct {
	__u64 min;
	__u64 max;
	__u64 initial;
	enum kgc_unit unit;
} kgc_options[] = {
	[KGC_OPT_WORKERS] = { 1, KGC_MAX_WORKERS, 1, KGC_UNIT_COUNT },
	[KGC_OPT_MAX_HEAP] = { 0, ~0ULL >> 1, 0, KGC_UNIT_BYTES },
	[KGC_OPT_MIN_HEAP] = { 0, ~0ULL >> 1, 0, KGC_UNIT_BYTES },
	[KGC_OPT_PAUSE_GOAL_US] = { 1, ~0U, 2000, KGC_UNIT_MICROSECONDS },
	[KGC_OPT_SOFT_MS_PER_MIB] = { 0, ~0U, 1000, KGC_UNIT_COUNT },
	[KGC_OPT_VERIFY] = { 0, KGC_VERIFY_STRICT, 0, KGC_UNIT_SWITCH },
	[KGC_OPT_CONCURRENT] = { 0, KGC_CONCURRENT_ALWAYS, KGC_CONCURRENT_AUTO,
				 KGC_UNIT_CONCURRENCY },
	[KGC_OPT_NURSERY] = { 0, KGC_MAX_RESERVED, 0, KGC_UNIT_BYTES },
	[KGC_OPT_GROWTH_PERCENT] = { 1, 10000, 50, KGC_UNIT_COUNT },
	[KGC_OPT_MARK_STACK] = { 4, 1 << 20, 8 << 10, KGC_UNIT_COUNT },
	[KGC_OPT_UNLOADING] = { 0, 1, 0, KGC_UNIT_PROMISE },
	[KGC_OPT_ATTACHED] = { 0, 1, 0, KGC_UNIT_PROMISE },
	[KGC_OPT_PROFILE] = { 0, 1 << 30, 0, KGC_UNIT_BYTES },
	[KGC_OPT_TEST] = { 0, KGC_TEST_ALL, 0, KGC_UNIT_COUNT },
};

#endif
