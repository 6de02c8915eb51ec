/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finding the words of a page that may lead somewhere. This only saves work: whoever uses the result
 * reads those words again, and trusts nothing else about them.
 */
#ifndef KGC_GC_FILTER_H
#define KGC_GC_FILTER_H

#include <kgc/map.h>
#include <linux/compiler.h>
#include <linux/types.h>

/* Words are taken or left a line at a time. */
#define KGC_LINE_WORDS 8
#define KGC_FILTER_GROUPS (KGC_PAGE_SIZE / sizeof(u64) / 64)

#define KGC_ZONES 256

/* Parts of the address space that follow one another, with a bit for each to which a pointer does not matter. */
struct kgc_zones {
	u64 start;
	u32 shift; /* of a zone's size: 4 to 48 */
	u64 dull[KGC_ZONES / 64];
};

/**
 * struct kgc_filter - up to a page of words
 * @words: the first. A line with no bit in @keep is not read.
 * @ahead: a page to fetch into the cache meanwhile, or any other address
 * @base: a word is kept only if it lies in the heap, which starts here
 * @top: and has this many bytes, less than 2^63
 * @zones: nor if it points into a dull one of these. NULL for none.
 * @keep: a bit for each word to look at; the others are then cleared
 */
struct kgc_filter {
	const u64 *words;
	const u64 *ahead;
	u64 base;
	u64 top;
	const struct kgc_zones *zones;
	u64 keep[KGC_FILTER_GROUPS];
};

void kgc_filter_scalar(struct kgc_filter *filter);
/* For AVX2 or NEON. The platform sees to it that the CPU has those, and that its registers are free. */
void kgc_filter_vector(struct kgc_filter *filter);

/* What a filter does to a line: a bit for each word to keep. @filter is a copy, for the registers. */
typedef u32 kgc_line_fn(const struct kgc_filter *filter, const u64 *line);

static __always_inline void kgc_filter_lines(struct kgc_filter *filter, kgc_line_fn *fn)
{
	const struct kgc_filter copy = {
		.base = filter->base,
		.top = filter->top,
		.zones = filter->zones,
	};

	for (u32 group = 0; group < KGC_FILTER_GROUPS; group++) {
		const u64 *words = filter->words + group * 64;
		u64 lines = filter->keep[group], found = 0;

		/* Bit 0 of each byte that is not 0. */
		lines |= lines >> 4;
		lines |= lines >> 2;
		lines = (lines | lines >> 1) & 0x0101010101010101ULL;
#pragma GCC unroll 8
		for (u32 i = 0; i < 64; i += KGC_LINE_WORDS)
			__builtin_prefetch(filter->ahead + group * 64 + i, 0, 2);
		for (; lines; lines &= lines - 1) {
			u32 i = __builtin_ctzll(lines);

			found |= (u64)fn(&copy, words + i) << i;
		}
		filter->keep[group] &= found;
	}
}

#endif
