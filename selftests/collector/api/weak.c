// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The library's tables, on heaps that move objects and on those that do not. */
#include "api.h"

#include <sys/eventfd.h>

FIXTURE(tables)
{
	struct rig rig;
};
RIG_TEARDOWN(tables);

FIXTURE_VARIANT(tables)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(tables, fixed){ 0 };
FIXTURE_VARIANT_ADD(tables, moving){ KGC_HEAP_MOVING };

FIXTURE_SETUP(tables)
{
	rig_up(&self->rig, variant->flags, KGC_THREAD_PRECISE);
}

TEST_RIG_F(tables, handles_hashes_and_links_follow_their_object)
{
	void **handle = kgc_handle_new(rig->heap, new_node(rig, 5));
	void *const *weak = kgc_weak_handle_new(rig->heap, *handle, 0);
	uint64_t hash = kgc_identity_hash(rig->heap, *handle);
	void *born_at = *handle, *first = *handle, *second = *handle;

	EXPECT_NE(hash, kgc_identity_hash(rig->heap, new_node(rig, 0)));
	EXPECT_EQ(0, kgc_link(rig->heap, &first, first, 0));
	EXPECT_EQ(1, kgc_link(rig->heap, &first, first, 0));
	collect(rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ(!!variant->flags, *handle != born_at);
	EXPECT_EQ(*handle, *weak);
	EXPECT_EQ(*handle, first);
	EXPECT_EQ(hash, kgc_identity_hash(rig->heap, *handle));

	ASSERT_OK(kgc_move_link(rig->heap, &first, &second, 0));
	EXPECT_EQ(-ENOENT, kgc_unlink(rig->heap, &first, 0));
	kgc_handle_free(rig->heap, handle);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *weak);
	EXPECT_NE(NULL, first);
	EXPECT_EQ(NULL, second);
	EXPECT_EQ(-ENOENT, kgc_unlink(rig->heap, &second, 0));
}

TEST_RIG_F(tables, link_in_the_heap_follows_its_holder_and_ends_with_it)
{
	void **target = kgc_handle_new(rig->heap, new_node(rig, 0));
	void ***holder = (void ***)kgc_handle_new(rig->heap, NULL);

	*holder = kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, 16);
	**holder = *target;
	ASSERT_OK(kgc_link(rig->heap, *holder, *target, 0));
	collect(rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ(*target, **holder);
	EXPECT_EQ(1, kgc_link(rig->heap, *holder, *target, 0));

	ASSERT_OK(kgc_free(rig->heap, *holder));
	holder = (void ***)kgc_pin(rig->heap, __atomic_exchange_n(holder, NULL, __ATOMIC_RELAXED));
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(-ENOENT, kgc_unlink(rig->heap, *holder, 0));
}

TEST_RIG_F(tables, pinned_object_stays_in_place)
{
	struct node *node = new_node(rig, 9);
	void **handle = kgc_handle_new(rig->heap, node);

	ASSERT_MADE(kgc_pin(rig->heap, &node->value));
	collect(rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ((void *)node, *handle);
}

TEST_RIG_F(tables, withdrawn_entries_never_reach_the_collector)
{
	void *node = *kgc_pin(rig->heap, new_node(rig, 0)), *slot;

	collect(rig, KGC_PAUSE_YOUNG);
	for (int i = 0; i < 10000; i++) {
		CHECK(!kgc_link(rig->heap, &slot, node, 0));
		CHECK(!kgc_unlink(rig->heap, &slot, 0));
	}
	ASSERT_OK(kgc_link(rig->heap, &slot, node, 0));
	collect(rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ(1, rig_report(rig)->phases[KGC_PHASE_LOG].work);
}

TEST_RIG_F(tables, changed_link_replaces_the_old_in_one_record)
{
	void **old = kgc_handle_new(rig->heap, new_node(rig, 0));
	void *node = *kgc_pin(rig->heap, new_node(rig, 1)), *slot = node;

	ASSERT_OK(kgc_link(rig->heap, &slot, *old, 0));
	collect(rig, KGC_PAUSE_FULL);
	collect(rig, KGC_PAUSE_FULL);
	*old = NULL;
	slot = node;
	ASSERT_EQ(1, kgc_link(rig->heap, &slot, node, 0));
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(1, rig_report(rig)->phases[KGC_PHASE_LOG].work);
	EXPECT_EQ(node, slot);
}

struct tally {
	struct rig *rig;
	uintptr_t sum;
};

static void add_value(void *object, void *data)
{
	struct tally *tally = data;

	/* The object has left the queue, and must outlast this. */
	collect(tally->rig, KGC_PAUSE_FULL);
	make_garbage(tally->rig, 64 * KIB);
	tally->sum += ((struct node *)object)->value;
}

TEST_RIG_F(tables, finalizer_runs_once_between_short_and_long_links)
{
	struct tally wrong = { .rig = rig }, right = { .rig = rig };
	void **handle = kgc_handle_new(rig->heap, new_node(rig, 42));
	void *const *shorter = kgc_weak_handle_new(rig->heap, *handle, 0);
	void *const *longer = kgc_weak_handle_new(rig->heap, *handle, KGC_LINK_LONG);
	struct kgc_finalizer old, finalizer = { add_value, &wrong, KGC_FINALIZE_ORDERED };

	ASSERT_OK(kgc_set_finalizer(rig->heap, *handle, &finalizer, &old));
	EXPECT_EQ(NULL, old.fn);
	collect(rig, KGC_PAUSE_YOUNG);
	finalizer.data = &right;
	ASSERT_OK(kgc_set_finalizer(rig->heap, *handle, &finalizer, &old));
	EXPECT_EQ((void *)&wrong, old.data);

	*handle = NULL;
	collect(rig, KGC_PAUSE_FULL);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *shorter);
	EXPECT_NE(NULL, *longer);
	EXPECT_EQ(1, kgc_ready_finalizers(rig->heap));
	EXPECT_EQ(1, kgc_run_finalizers(rig->thread, SIZE_MAX));
	EXPECT_EQ(42, right.sum);
	EXPECT_EQ(0, wrong.sum);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *longer);
	EXPECT_EQ(0, kgc_ready_finalizers(rig->heap));
}

TEST_RIG_F(tables, cleared_references_are_announced_and_taken_once)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_REFERENCE, .ref_type = KGC_REF_EPHEMERON };
	struct pollfd ready = { .fd = kgc_heap_eventfd(rig->heap), .events = POLLIN };
	int kind = kgc_add_kind(rig->heap, &layout), taken = 0;
	static void *keys[1000], *refs[1000];
	eventfd_t count;

	ASSERT_OK(kgc_add_roots(rig->heap, keys, keys + 1000, KGC_RANGE_PRECISE));
	ASSERT_OK(kgc_add_roots(rig->heap, refs, refs + 1000, KGC_RANGE_PRECISE));
	ASSERT_OK(kgc_heap_set(rig->heap, KGC_OPT_MAX_HEAP, 2 * MIB));
	for (int i = 0; i < 1000; i++) {
		struct node *value;

		keys[i] = new_node(rig, i);
		value = new_node(rig, i);
		refs[i] = kgc_ref_new(rig->thread, kind, keys[i], value);
	}
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(0, poll(&ready, 1, 0));

	for (int i = 1; i < 1000; i += 2)
		keys[i] = NULL;
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(1, poll(&ready, 1, 0));
	EXPECT_EQ(0, eventfd_read(ready.fd, &count));
	for (void *ref; (ref = kgc_ref_take(rig->heap)); taken++) {
		ASSERT_EQ(NULL, kgc_ref_get(rig->heap, ref));
		if (taken == 100)
			collect(rig, KGC_PAUSE_YOUNG);
	}
	EXPECT_EQ(500, taken);
	for (int i = 0; i < 1000; i += 2) {
		ASSERT_EQ(keys[i], kgc_ref_get(rig->heap, refs[i]));
		ASSERT_EQ(i, ((struct node *)kgc_ref_value(refs[i]))->value);
	}
}

TEST_RIG_F(tables, new_reference_keeps_its_referent_through_a_pause)
{
	struct kgc_layout layout = { .scan = KGC_SCAN_REFERENCE, .ref_type = KGC_REF_WEAK };
	int kind = kgc_add_kind(rig->heap, &layout);
	struct kgc_object object;
	struct node *node;

	kgc_disable(rig->heap);
	CHECK(kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, rig->status->budget));
	node = new_node(rig, 3);
	kgc_enable(rig->heap);
	EXPECT_EQ((void *)node, kgc_ref_get(rig->heap, kgc_ref_new(rig->thread, kind, node, NULL)));
	EXPECT_EQ(1, rig->status->collections);
	ASSERT_TRUE(kgc_lookup(rig->heap, node, &object));
	EXPECT_TRUE(object.state & KGC_STATE_LIVE);
}

static bool same_value(const void *object, const void *key)
{
	return ((const struct node *)object)->value == ((const struct node *)key)->value;
}

TEST_RIG_F(tables, weak_set_interns_and_forgets)
{
	enum {
		COUNT = 5000
	};
	struct kgc_weak_set *set = kgc_weak_set_new(rig->heap);
	static void *kept[COUNT];

	ASSERT_OK(kgc_add_roots(rig->heap, kept, kept + COUNT, KGC_RANGE_PRECISE));
	for (int i = 0; i < COUNT; i++)
		kept[i] = kgc_weak_set_add(rig->thread, set, i / 2, same_value, new_node(rig, i));
	collect(rig, KGC_PAUSE_YOUNG);
	for (int i = 0; i < COUNT; i++) {
		void *member = kgc_weak_set_add(rig->thread, set, i / 2, same_value,
						new_node(rig, i));

		ASSERT_EQ(kept[i], member);
		kept[i] = i % 2 ? member : NULL;
	}
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(COUNT / 2, rig_report(rig)->table_slots_cleared);
	for (int i = 0; i < COUNT; i++) {
		struct node key = { .value = i };

		ASSERT_EQ(kept[i], kgc_weak_set_find(rig->heap, set, i / 2, same_value, &key));
	}
}

static void count_unload(void *start, void *count)
{
	++*(int *)count;
}

TEST_RIG_F(tables, code_and_metadata_are_unloaded_with_their_objects)
{
	static const uint32_t offsets[] = { 1, 3 };
	static char text[32];
	static void *words[1];
	void **owner = kgc_handle_new(rig->heap, new_node(rig, 1));
	int unloaded = 0;
	struct kgc_code code = { text, text + 32, offsets, 0, count_unload, &unloaded };
	struct kgc_metadata group = { words, words + 1, *owner, count_unload, &unloaded };

	words[0] = new_node(rig, 2);
	memcpy(text + 3, owner, sizeof(*owner));
	ASSERT_OK(kgc_heap_set(rig->heap, KGC_OPT_UNLOADING, 1));
	ASSERT_OK(kgc_add_code(rig->heap, &code));
	EXPECT_EQ(-EEXIST, kgc_add_code(rig->heap, &code));
	ASSERT_OK(kgc_add_metadata(rig->heap, &group));
	collect(rig, KGC_PAUSE_YOUNG);
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(0, unloaded);
	EXPECT_EQ(0, memcmp(text + 3, owner, sizeof(*owner)));
	EXPECT_EQ(2, ((struct node *)words[0])->value);

	*owner = NULL;
	collect(rig, KGC_PAUSE_FULL);
	EXPECT_EQ(2, unloaded);
	EXPECT_EQ(-ENOENT, kgc_remove_code(rig->heap, text));
	EXPECT_EQ(-ENOENT, kgc_remove_metadata(rig->heap, words));
}

TEST_HARNESS_MAIN
