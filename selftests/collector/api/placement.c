// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where large objects are put, against a search of the pages one by one. */
#include "collector/lib/rig_test.h"

#define PAGES (32UL * KGC_CHUNK_PAGES)
#define LEAST (KGC_MAX_SMALL / KGC_PAGE_SIZE + 1)
#define OBJECTS 64

static size_t first_fit(const bool *taken, size_t pages)
{
	size_t start = 0;

	for (size_t page = 0; page < PAGES && page - start < pages; page++)
		if (taken[page])
			start = page + 1;
	return start;
}

TEST_RIG(large_object_takes_the_lowest_pages_that_it_fits_in)
{
	unsigned int kind = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_NONE });
	size_t starts[OBJECTS] = {}, lengths[OBJECTS] = {};
	bool taken[PAGES] = {};
	uint64_t seed = 1;
	char *base, *object;

	ASSERT_EQ(0, kgc_skip_zeroing(rig->heap, kind));
	base = rig_alloc(rig, kind, PAGES * KGC_PAGE_SIZE);
	ASSERT_EQ(0, kgc_free_now(rig->heap, base));
	for (int round = 0; round < 3000; round++) {
		size_t i = next_random(&seed) % OBJECTS, most = round % 32 ? 30 : 400;

		if (lengths[i])
			ASSERT_EQ(0, kgc_free_now(rig->heap, base + starts[i] * KGC_PAGE_SIZE));
		memset(&taken[starts[i]], false, lengths[i]);
		/* The library orders several of a size that comes twice running. */
		lengths[i] = LEAST + next_random(&seed) % most * 3 + round % 3;
		starts[i] = first_fit(taken, lengths[i]);
		ASSERT_LE(starts[i] + lengths[i], PAGES);
		memset(&taken[starts[i]], true, lengths[i]);
		object = rig_alloc(rig, kind, lengths[i] * KGC_PAGE_SIZE);
		if (rig_status(rig, committed_bytes) < PAGES * KGC_PAGE_SIZE)
			SKIP(return, "this took so long that idle chunks were given back");
		ASSERT_EQ(base + starts[i] * KGC_PAGE_SIZE, object);
	}
}

TEST_HARNESS_MAIN
