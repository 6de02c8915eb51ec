// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The filter for a CPU with no vectors, and the definition of what the others do. */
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
		u64 word = READ_ONCE_NOCHECK(line[i]), zone = (word - zones->start) >> zones->shift;
		u32 dull = (zone < KGC_ZONES) & zones->dull[zone % KGC_ZONES / 64] >> zone % 64;

		found |= ((word - filter->base < filter->top) & ~dull) << i;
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
