// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The filter with AVX2 and with NEON. The compiler may use vector registers anywhere in this file, so
 * nothing else belongs here. The kernel has no intrinsics, hence the compilers' own vector types.
 */
#include "gc/base/filter.h"

/* Sparse knows no vector types. */
#ifndef __CHECKER__

/* The marker reads words that mutators are writing, by design. */
#define UNCHECKED __attribute__((__no_sanitize__("thread")))

#if defined(__x86_64__)
#define VECTORS __attribute__((__target__("avx2,bmi"))) UNCHECKED

typedef u64 words_t __attribute__((__vector_size__(32))) __aligned(8);
typedef s64 signed_t __attribute__((__vector_size__(32)));
typedef s32 halves_t __attribute__((__vector_size__(32)));

/* Each lane's top bit is the one of @bits that it gives the number of, if that is below 256. */
static VECTORS __always_inline words_t look_up(const u64 *bits, words_t numbers)
{
	halves_t map = (halves_t)((const words_t *)bits)[0];
	words_t part = (words_t)__builtin_ia32_permvarsi256(map, (halves_t)(numbers >> 5));

	return part << (~numbers & 31) << 32;
}

static VECTORS __always_inline u32 top_bits(words_t words)
{
	return __builtin_ia32_movmskpd256((double __attribute__((__vector_size__(32))))words);
}
#elif defined(__aarch64__)
#define VECTORS UNCHECKED

typedef u64 words_t __attribute__((__vector_size__(16))) __aligned(8);
typedef s64 signed_t __attribute__((__vector_size__(16)));

static VECTORS __always_inline words_t look_up(const u64 *bits, words_t numbers)
{
	const words_t *map = (const words_t *)bits;
	words_t index = numbers >> 3 & 31, part;

	/* An index past a table's 16 bytes gives 0 in the first, and changes nothing in the second. */
	__asm__("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(part) : "w"(map[0]), "w"(index));
	__asm__("tbx %0.16b, {%1.16b}, %2.16b" : "+w"(part) : "w"(map[1]), "w"(index ^ 16));
	return part << (~numbers & 7) << 56;
}

static VECTORS __always_inline u32 top_bits(words_t words)
{
	words >>= 63;
	return words[0] | words[1] << 1;
}
#endif

#define LANES (sizeof(words_t) / sizeof(u64))

/* Only signed lanes can be compared in one step, so both sides are moved by 2^63. */
static VECTORS __always_inline words_t in_range(words_t words, u64 start, u64 bytes)
{
	return (words_t)((signed_t)(words - (start ^ 1ULL << 63)) < (s64)(bytes ^ 1ULL << 63));
}

static VECTORS __always_inline u32 in_heap(const struct kgc_filter *filter, const u64 *line)
{
	u32 found = 0;

#pragma GCC unroll 4
	for (u32 i = 0; i < KGC_LINE_WORDS; i += LANES)
		found |= top_bits(in_range(*(const words_t *)&line[i], filter->base, filter->top))
			 << i;
	return found;
}

static VECTORS __always_inline u32 leads_away(const struct kgc_filter *filter, const u64 *line)
{
	u32 found = 0;

#pragma GCC unroll 4
	for (u32 i = 0; i < KGC_LINE_WORDS; i += LANES) {
		words_t words = *(const words_t *)&line[i];
		words_t zone = (words - filter->zones->start) >> filter->zones->shift;
		words_t dull = (words_t)((signed_t)zone < KGC_ZONES) &
			       look_up(filter->zones->dull, zone);

		found |= top_bits(in_range(words, filter->base, filter->top) & ~dull) << i;
	}
	return found;
}

VECTORS void kgc_filter_vector(struct kgc_filter *filter)
{
	if (filter->zones)
		kgc_filter_lines(filter, leads_away);
	else
		kgc_filter_lines(filter, in_heap);
}

#endif
