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
	u32 found = 0;

#pragma GCC unroll 8
	for (u32 i = 0; i < KGC_LINE_WORDS; i++) {
		u64 word = READ_ONCE_NOCHECK(line[i]), granule = word / KGC_GRANULE;
		u32 near = (word - filter->page < KGC_PAGE_SIZE) &
			   filter->granules[granule % KGC_PAGE_SLOTS / 64] >> granule % 64;

		found |= ((word - filter->base < filter->top) & ~near) << i;
	}
	return found;
}

void kgc_filter_scalar(struct kgc_filter *filter)
{
	if (filter->granules)
		kgc_filter_lines(filter, leads_away);
	else
		kgc_filter_lines(filter, in_heap);
}
