// SPDX-License-Identifier: GPL-2.0 OR MIT
/* NaN-boxed values with several pointer tags, in objects and in roots. */
#include "collector/lib/rig_test.h"

#define TEST_BOXED(name) TEST_ON_HEAP(name, KGC_HEAP_MOVING | KGC_HEAP_TAG_RANGE)
#define NR_WORDS 6

/* The tags just below and just above the pointers' are at the two ends. */
static void fill(struct rig *rig, void **words, struct cell **cells)
{
	for (int i = 0; i < NR_WORDS; i++) {
		cells[i] = rig_cell(rig, i);
		words[i] = RIG_BOX(cells[i], i - 1);
	}
}

static void expect_pointers_moved(struct __test_metadata *_metadata, struct rig *rig, void **words,
				  struct cell **cells)
{
	for (int i = 0; i < NR_WORDS; i++) {
		bool pointer = i > 0 && i < NR_WORDS - 1;
		void *address = RIG_UNBOX(words[i]);

		EXPECT_EQ(RIG_BOX(address, i - 1), words[i]);
		EXPECT_EQ(pointer, address != cells[i]);
		EXPECT_EQ(pointer, rig_holds(rig, address, i));
	}
}

TEST_BOXED(fields_keep_their_objects_and_their_tags)
{
	void **words = rig_alloc(rig, rig_boxed_kind(rig, KGC_SCAN_LAYOUT, 0), NR_WORDS * 8);
	struct cell *cells[NR_WORDS];

	fill(rig, words, cells);
	rig->roots[0] = RIG_BOX(words, 2);
	rig_young(rig);
	expect_pointers_moved(_metadata, rig, RIG_UNBOX(rig->roots[0]), cells);
}

TEST_BOXED(roots_of_each_sort_keep_their_objects_and_their_tags)
{
	static const uint32_t offsets[] = { NR_WORDS, 0, 8, 16, 24, 32, 40 };
	void *group[NR_WORDS], *unit[NR_WORDS], **places[] = { rig->roots, group, unit };
	struct kgc_metadata metadata = { .start = group, .end = group + NR_WORDS };
	struct kgc_code code = { .start = unit, .end = unit + NR_WORDS, .offsets = offsets };
	struct cell *cells[3][NR_WORDS];

	for (int i = 0; i < 3; i++)
		fill(rig, places[i], cells[i]);
	ASSERT_EQ(0, kgc_add_metadata(rig->heap, &metadata));
	ASSERT_EQ(0, kgc_add_code(rig->heap, &code));
	rig_young(rig);
	for (int i = 0; i < 3; i++)
		expect_pointers_moved(_metadata, rig, places[i], cells[i]);
}

TEST_BOXED(weak_table_follows_the_living_and_drops_the_dead)
{
	void **table = rig_alloc(rig, rig_boxed_kind(rig, KGC_SCAN_WEAK_TABLE, 0), 16);

	table[0] = RIG_BOX(rig_cell(rig, 0), 1);
	table[1] = RIG_BOX(rig_cell(rig, 1), 3);
	rig->roots[0] = RIG_BOX(table, 0);
	rig->roots[1] = table[1];
	rig_young(rig);
	table = RIG_UNBOX(rig->roots[0]);
	EXPECT_EQ(NULL, table[0]);
	EXPECT_EQ(rig->roots[1], table[1]);
}

TEST_BOXED(ambiguous_words_pin_with_or_without_a_tag)
{
	void **holder = rig_alloc(rig, rig_boxed_kind(rig, KGC_SCAN_LAYOUT, KGC_KIND_AMBIGUOUS),
				  16);
	struct cell *cells[] = { rig_cell(rig, 0), rig_cell(rig, 1), rig_cell(rig, 2) };
	void *stack[] = { cells[0], RIG_BOX(cells[1], 3), holder };

	holder[0] = RIG_BOX(cells[2], 2);
	ASSERT_EQ(0, kgc_add_roots(rig->heap, stack, stack + 3, 0));
	rig_young(rig);
	EXPECT_EQ(0, rig->report.copied_bytes);
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(rig_holds(rig, cells[i], i));
}

static void trace_first_word(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	kgc_visit(visitor, *(void **)object);
}

TEST_BOXED(self_contained_callback_keeps_a_young_boxed_target)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_CALLBACK,
				     .flags = KGC_KIND_SELF_CONTAINED,
				     .trace = trace_first_word };
	struct cell *cell;

	rig->roots[0] = RIG_BOX(rig_alloc(rig, rig_kind(rig, &layout), 16), 0);
	rig_tenure(rig);
	cell = rig_cell(rig, 7);
	*(void **)RIG_UNBOX(rig->roots[0]) = RIG_BOX(cell, 1);
	rig_tenure(rig);
	EXPECT_TRUE(rig_holds(rig, cell, 7));
}

TEST_RIG(tags_that_would_lose_objects_are_refused)
{
	static const struct {
		uint64_t last_tag, address_mask;
		const char *says;
	} faults[] = {
		{ RIG_LAST_TAG | 1, ~RIG_TAG_MASK, "last_tag has bits outside" },
		{ 0, ~RIG_TAG_MASK, "last_tag is below" },
		{ RIG_LAST_TAG, ~0UL, "bits in common" },
		{ RIG_LAST_TAG, UINT32_MAX, "lacks bits" },
		{ RIG_LAST_TAG, ~RIG_TAG_MASK & ~0x1fUL, "lacks bits" },
	};

	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++) {
		struct kgc_layout layout = {
			.scan = KGC_SCAN_LAYOUT,
			.flags = KGC_KIND_TAG_RANGE,
			.tag_mask = RIG_TAG_MASK,
			.tag = RIG_FIRST_TAG,
			.last_tag = faults[i].last_tag,
			.address_mask = faults[i].address_mask,
		};
		struct kgc_config config = {
			.flags = KGC_HEAP_TAG_RANGE,
			.root_tag_mask = RIG_TAG_MASK,
			.root_tag = RIG_FIRST_TAG,
			.root_last_tag = faults[i].last_tag,
			.root_address_mask = faults[i].address_mask,
		};

		EXPECT_EQ(-EINVAL, kgc_add_kind(rig->heap, &layout));
		EXPECT_NE(NULL, strstr(kgc_error(), faults[i].says));
		EXPECT_EQ(NULL, kgc_heap_create(&config));
		EXPECT_NE(NULL, strstr(kgc_error(), faults[i].says));
	}
}

TEST(structs_are_not_read_beyond_what_their_flags_announce)
{
	size_t page = getpagesize();
	void *end = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
	struct kgc_heap *heap;

	ASSERT_EQ(0, mprotect(end, page, PROT_NONE));
	heap = kgc_heap_create(end - offsetof(struct kgc_config, root_last_tag));
	ASSERT_NE(NULL, heap);
	EXPECT_GT(kgc_add_kind(heap, end - offsetof(struct kgc_layout, last_tag)), 0);
	EXPECT_EQ(0, kgc_heap_destroy(heap));
}

TEST_HARNESS_MAIN
