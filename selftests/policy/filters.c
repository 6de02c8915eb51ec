// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The vector filter and the scalar one keep the same words, and those are the right ones. */
#include "gc/base/filter.h"
#include "gc/heap/object.h"

/* Second, because it defines only those of the kernel's macros that the shim has not. */
#include <kselftest_harness.h>

#include "lib/system.h"

#define ROUNDS 2000

static uint64_t seed = 1;

static u64 below(u64 limit)
{
	return (next_random(&seed) >> 8) % limit;
}

/* Most lie at an edge of the heap or of the zones, where a comparison can go wrong. */
static u64 random_word(const struct kgc_filter *filter, const struct kgc_zones *zones)
{
	const u64 bytes = (u64)KGC_ZONES << zones->shift;
	const u64 edges[] = { 0,
			      filter->base,
			      filter->base + filter->top,
			      zones->start,
			      zones->start + bytes,
			      1ULL << 63 };

	switch (below(5)) {
	case 0:
		return edges[below(ARRAY_SIZE(edges))] + below(5) - 2;
	case 1:
		return zones->start + below(bytes);
	case 2:
		return (zones->start + below(bytes)) ^ 1ULL << below(64);
	case 3:
		return filter->base + below(filter->top);
	default:
		return next_random(&seed);
	}
}

static bool has(const u64 *bits, u64 index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static bool is_kept(const struct kgc_filter *filter, u32 i)
{
	const struct kgc_zones *zones = filter->zones;
	u64 word = filter->words[i], zone = zones ? (word - zones->start) >> zones->shift : U64_MAX;

	return has(filter->keep, i) && word >= filter->base && word < filter->base + filter->top &&
	       !(zone < KGC_ZONES && has(zones->dull, zone));
}

static void expect_right(struct __test_metadata *_metadata, void (*fn)(struct kgc_filter *filter))
{
	/* The words end at a page that cannot be read. */
	u64 *end = anonymous(2 * getpagesize()) + getpagesize();
	struct kgc_zones zones;

	ASSERT_EQ(0, mprotect(end, getpagesize(), PROT_NONE));
	for (int round = 0; round < ROUNDS; round++) {
		u32 lines = 1 + below(KGC_PAGE_WORDS / KGC_LINE_WORDS);
		u64 *words = end - lines * KGC_LINE_WORDS;
		struct kgc_filter filter = {
			.words = words,
			.ahead = end,
			.base = (1 + below(1 << 25)) << KGC_CHUNK_SHIFT,
			.top = (1 + below(1 << 19)) << KGC_CHUNK_SHIFT,
			.zones = round % 2 ? &zones : NULL,
		}, result;

		zones.start = filter.base + (below(filter.top) & -KGC_PAGE_SIZE);
		zones.shift = 4 + below(2) * below(32);
		for (u32 i = 0; i < ARRAY_SIZE(zones.dull); i++)
			zones.dull[i] = next_random(&seed);
		for (u32 line = 0; line < lines; line++)
			filter.keep[line / 8] |= (below(4) ? below(256) : 0) << line % 8 * 8;
		for (u64 *word = words; word < end; word++)
			*word = random_word(&filter, &zones);
		result = filter;
		fn(&result);
		for (u32 i = 0; i < KGC_PAGE_WORDS; i++)
			ASSERT_EQ(words + i < end && is_kept(&filter, i), has(result.keep, i));
	}
}

TEST(scalar_filter_keeps_what_may_lead_away)
{
	expect_right(_metadata, kgc_filter_scalar);
}

TEST(vector_filter_keeps_the_same)
{
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2"))
		SKIP(return, "this CPU has no AVX2");
#endif
	expect_right(_metadata, kgc_filter_vector);
}

TEST(granules_are_those_of_the_objects_in_a_state)
{
	static u8 states[KGC_MAX_BLOCK_PAGES * KGC_PAGE_SLOTS] __attribute__((aligned(8)));

	for (int round = 0; round < ROUNDS; round++) {
		u32 size_class = 1 + below(KGC_CLASS_LARGE), change = 2 + below(40);
		bool large = size_class == KGC_CLASS_LARGE;
		struct kgc_span span = {
			.offset = below(1000) * KGC_PAGE_SIZE,
			.size = large ? 9 * KGC_PAGE_SIZE : kgc_classes[size_class].size,
			.slots = large ? 1 : kgc_classes[size_class].slots,
			.pages = large ? 9 : kgc_classes[size_class].pages,
			.size_class = size_class,
			.state = states,
		};
		u64 skew = below(span.pages) * KGC_PAGE_SIZE, granules[KGC_PAGE_SLOTS / 64];

		for (u32 i = 0; i < sizeof(states); i++)
			states[i] = i && below(change) ? states[i - 1] : below(256);
		kgc_span_granules(&span, kgc_page_of(span.offset + skew), KGC_STATE_OLD, granules);
		for (u32 i = 0; i < KGC_PAGE_SLOTS; i++) {
			u64 slot = (skew + i * KGC_GRANULE) / span.size;

			ASSERT_EQ(slot < span.slots && states[slot] & KGC_STATE_OLD,
				  has(granules, i));
		}
	}
}

TEST_HARNESS_MAIN
