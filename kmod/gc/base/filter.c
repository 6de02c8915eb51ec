// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The filter without vectors, and the definition of what the others do. It mostly runs on emulated CPUs,
 * where a branch costs less than the instructions that would avoid it.
 */
#include "gc/base/filter.h"

static __always_inline u32 in_heap(const struct kgc_filter *filter, const u64 *line)
{
	u32 found = 0;

#pragma GCC unroll 8
	for (u32 i = 0; i < KGC_LINE_WORDS; i++)
		found |= (READ_ONCE_NOCHECK(line[i]) - filter->base < filter->top) << i;
	return found;
}

static __always_inline u32 leads_away(const struct kgc_filter *filter, const u64 *line)
{
	const struct kgc_zones *zones = filter->zones;
	u32 found = 0;

#pragma GCC unroll 8
	for (u32 i = 0; i < KGC_LINE_WORDS; i++) {
		u64 word = READ_ONCE_NOCHECK(line[i]), zone;

		if (word - filter->base >= filter->top)
			continue;
		zone = (word - zones->start) >> zones->shift;
		if (zone >= KGC_ZONES || !(zones->dull[zone / 64] >> zone % 64 & 1))
			found |= 1U << i;
	}
	return found;
}

void kgc_filter_scalar(struct kgc_filter *filter)
{
	if (filter->zones)
		kgc_filter_lines(filter, leads_away);
	else
		kgc_filter_lines(filter, in_heap);
}
