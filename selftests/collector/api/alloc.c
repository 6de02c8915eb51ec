// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Allocation, roots, lookup and walks. */
#include "api.h"

#include <stdarg.h>

static unsigned long nr_ioctls;

/* The library's calls come here. */
__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	nr_ioctls++;
	return syscall(SYS_ioctl, fd, request, arg);
}

FIXTURE(heap)
{
	struct rig rig;
};
RIG_TEARDOWN(heap);

FIXTURE_SETUP(heap)
{
	rig_up(&self->rig, 0, KGC_THREAD_PRECISE);
}

/* Every third object survives, so later rounds go through blocks that are partly in use. */
TEST_RIG_F(heap, objects_are_zeroed_and_overlap_no_survivor)
{
	enum {
		ROUNDS = 3,
		COUNT = 600
	};
	static void *kept[ROUNDS][COUNT];

	ASSERT_OK(kgc_add_roots(rig->heap, kept, kept + ROUNDS, KGC_RANGE_PRECISE));
	for (size_t size = 1; size < 100 * KIB; size += size / 2 + 15) {
		size_t count = size > KIB ? 24 : COUNT;

		for (int round = 0; round < ROUNDS; round++) {
			for (size_t i = 0; i < count; i++) {
				void *object = kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, size);

				CHECK(object && !((uintptr_t)object % 16) &&
				      is_filled(object, size, 0));
				memset(object, round + 1, size);
				kept[round][i] = i % 3 ? NULL : object;
			}
			collect(rig, KGC_PAUSE_FULL);
		}
		for (int round = 0; round < ROUNDS; round++) {
			for (size_t i = 0; i < count; i += 3)
				CHECK(is_filled(kept[round][i], size, round + 1));
		}
	}
}

TEST_RIG_F(heap, lookup_finds_live_objects_only)
{
	char *large = kgc_alloc(rig->thread, KGC_KIND_CONSERVATIVE, 5 * MIB);
	void **handle = kgc_handle_new(rig->heap, large);
	struct node *node = new_node(rig, 0);
	struct kgc_object object;

	ASSERT_TRUE(kgc_lookup(rig->heap, &node->value, &object));
	EXPECT_EQ((void *)node, object.base);
	EXPECT_EQ(sizeof(*node), object.size);
	EXPECT_EQ(rig->node_kind, object.kind);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_FALSE(kgc_lookup(rig->heap, node, &object));

	ASSERT_TRUE(kgc_lookup(rig->heap, large + 5 * MIB - 1, &object));
	EXPECT_EQ(*handle, object.base);
	EXPECT_EQ(5 * MIB, object.size);
	EXPECT_TRUE(object.state & KGC_STATE_LIVE);
	EXPECT_FALSE(kgc_lookup(rig->heap, large + 1024 * MIB, &object));
	EXPECT_FALSE(kgc_lookup(rig->heap, &object, &object));
	EXPECT_FALSE(kgc_lookup(rig->heap, NULL, &object));
}

/* What threads and pools hold but have not used is dirty memory, not objects. */
TEST_RIG_F(heap, stale_word_finds_nothing_in_unused_blocks)
{
	static uintptr_t words[8192];
	uintptr_t last = 0;

	for (int i = 0; i < 20000; i++)
		last = (uintptr_t)new_node(rig, 0);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = last + (i + 1) * sizeof(struct node);
	ASSERT_OK(kgc_add_roots(rig->heap, words, words + ARRAY_SIZE(words), 0));
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(0, rig_report(rig)->used_after);
	EXPECT_EQ(20000 * sizeof(struct node), rig->status->allocated_bytes);
}

/* Each ioctl comes with one check of the descriptor. */
TEST_RIG_F(heap, refills_are_few_and_hoard_little)
{
	size_t used = 0;

	kgc_disable(rig->heap);
	for (unsigned int i = 0; used < 32 * MIB; i++) {
		size_t size = i % 1024 ? 16 + i % 12 * 16 : 40 * KIB;

		CHECK(kgc_alloc(rig->thread, i % 5 ? KGC_KIND_POINTER_FREE : rig->node_kind, size));
		used += size;
		CHECK(i > 100 || rig->status->committed_bytes <= 2 * MIB);
	}
	EXPECT_LT(2 * nr_ioctls, 4 * used / MIB);
	EXPECT_LT(rig->status->allocated_bytes, used + 3 * MIB);
	EXPECT_EQ(0, rig->status->collections);
	EXPECT_EQ(-EAGAIN, kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));
	kgc_enable(rig->heap);
	ASSERT_OK(kgc_collect_if_due(rig->thread));
	EXPECT_EQ(1, rig->status->collections);
}

TEST_RIG_F(heap, pauses_follow_the_budget_even_with_many_size_classes)
{
	size_t used = 0;

	ASSERT_OK(kgc_heap_set(rig->heap, KGC_OPT_NURSERY, 256 * KIB));
	collect(rig, KGC_PAUSE_FULL);
	for (unsigned int i = 0; used < 8 * MIB; i++) {
		size_t size = KGC_CLASS_SIZE(1 + i % 24);

		CHECK(kgc_alloc(rig->thread, i / 24 % 2, size));
		used += size;
	}
	EXPECT_GE(rig->status->collections, 8);
	EXPECT_LE(rig->status->collections, 34);
}

TEST_RIG_F(heap, exhaustion_clears_soft_references_then_returns_null)
{
	struct kgc_layout soft = { .scan = KGC_SCAN_REFERENCE, .ref_type = KGC_REF_SOFT };
	int soft_kind = kgc_add_kind(rig->heap, &soft);
	void **ref = kgc_handle_new(rig->heap, NULL), **list = kgc_handle_new(rig->heap, NULL);
	size_t count = 0;
	struct node *node;

	ASSERT_OK(kgc_heap_set(rig->heap, KGC_OPT_MAX_HEAP, 4 * MIB));
	*ref = kgc_ref_new(rig->thread, soft_kind, new_node(rig, 0), NULL);
	while ((node = kgc_alloc(rig->thread, rig->node_kind, KIB))) {
		kgc_ref_get(rig->heap, *ref);
		*node = (struct node){ *list, ++count };
		*list = node;
	}
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_SAYS("at its limit");
	EXPECT_EQ(NULL, kgc_ref_get(rig->heap, *ref));
	EXPECT_GT(count, 4000);
	for (node = *list; node; node = node->next)
		CHECK(node->value == count--);
	*list = NULL;
	EXPECT_NE(NULL, kgc_alloc(rig->thread, rig->node_kind, KIB));
}

TEST_RIG_F(heap, hundred_thousand_ranges_keep_their_objects)
{
	enum {
		COUNT = 100000
	};
	static void *slots[COUNT];

	for (int i = 0; i < COUNT; i++) {
		CHECK(!kgc_add_roots(rig->heap, &slots[i], &slots[i + 1],
				     i % 4 ? 0 : KGC_RANGE_PRECISE));
		slots[i] = new_node(rig, i);
	}
	collect(rig, KGC_PAUSE_YOUNG);
	for (int i = 1; i < COUNT; i += 2)
		CHECK(!kgc_remove_roots(rig->heap, &slots[i]));
	EXPECT_EQ(-ENOENT, kgc_remove_roots(rig->heap, &slots[1]));
	collect(rig, KGC_PAUSE_FULL);
	for (int i = 0; i < COUNT; i++)
		CHECK(rig_is_live(rig, slots[i]) == !(i % 2));
}

static void *in_data_segment;

TEST_RIG_F(heap, data_segments_are_roots_on_request)
{
	void *const *weak;

	__atomic_store_n(&in_data_segment, new_node(rig, 0), __ATOMIC_RELAXED);
	weak = kgc_weak_handle_new(rig->heap, in_data_segment, 0);
	kgc_scan_data_segments(rig->heap, true);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_NE(NULL, *weak);
	kgc_scan_data_segments(rig->heap, false);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *weak);
}

TEST_RIG_F(heap, freed_object_goes_despite_its_root)
{
	void **pin = kgc_pin(rig->heap, new_node(rig, 0));

	ASSERT_OK(kgc_free(rig->heap, *pin));
	collect(rig, KGC_PAUSE_YOUNG);
	EXPECT_FALSE(rig_is_live(rig, *pin));
}

static void trace_hidden(struct kgc_visitor *visitor, void *object, size_t size, void *calls)
{
	++*(int *)calls;
	kgc_visit(visitor, (void *)-*(uintptr_t *)object);
}

static void visit_word(struct kgc_visitor *visitor, void *word)
{
	kgc_visit_range(visitor, word, (void **)word + 1, KGC_RANGE_PRECISE);
}

static int count_record(const struct kgc_walk_record *record, void *counts)
{
	((int *)counts)[record->type]++;
	return 0;
}

static int stop_walk(const struct kgc_walk_record *record, void *data)
{
	return 7;
}

TEST_RIG_F(heap, callbacks_are_followed_by_pauses_and_walks)
{
	int calls = 0, counts[3] = {}, kind;
	void *head = NULL;

	kind = kgc_add_kind(rig->heap, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK,
							     .trace = trace_hidden,
							     .data = &calls });
	kgc_on_roots(rig->heap, visit_word, &head);
	for (int i = 0; i < 1000; i++) {
		uintptr_t *cell = kgc_alloc(rig->thread, kind, 16);

		*cell = -(uintptr_t)head;
		head = cell;
	}
	ASSERT_OK(kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));
	EXPECT_EQ(1000 * 16, rig_report(rig)->used_after);
	EXPECT_EQ(1000, calls);

	EXPECT_EQ(7, kgc_heap_walk(rig->thread, KGC_WALK_FROM_ROOTS, NULL, stop_walk, NULL));
	ASSERT_OK(kgc_heap_walk(rig->thread, KGC_WALK_FROM_ROOTS, NULL, count_record, counts));
	EXPECT_EQ(1, counts[KGC_WALK_ROOT]);
	EXPECT_EQ(1000, counts[KGC_WALK_OBJECT]);
	EXPECT_EQ(999, counts[KGC_WALK_EDGE]);
}

TEST_HARNESS_MAIN
