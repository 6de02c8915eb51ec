// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heap walks report what is there, and leave no trace. */
#include "collector/lib/rig_test.h"

#define NODE_WORDS 4
#define NODE_SIZE (NODE_WORDS * sizeof(void *))
/* Enough for a walk to take several calls. */
#define NR_NODES 6000
#define MAX_RECORDS (NR_NODES * (NODE_WORDS + 2))
#define GAVE_UP 7

static struct rig rig[1];

FIXTURE(walk)
{
	void **nodes[NR_NODES];
	struct kgc_walk_record records[MAX_RECORDS];
	size_t nr_records, give_up_at;
};

/* A walk keeps its visits in the spare bit, or during a cycle in a bitmap. */
FIXTURE_VARIANT(walk)
{
	bool in_cycle;
	uint64_t test;
};

FIXTURE_VARIANT_ADD(walk, idle){};
FIXTURE_VARIANT_ADD(walk, marker_held){ .in_cycle = true, .test = KGC_TEST_HOLD_MARKER };
FIXTURE_VARIANT_ADD(walk, marker_running){ .in_cycle = true };

typedef FIXTURE_DATA(walk) fixture;
typedef const FIXTURE_VARIANT(walk) fixture_variant;

static void open_heap(fixture_variant *variant)
{
	rig_open(rig, 0);
	rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_NEVER);
	rig_set(rig, KGC_OPT_TEST, variant->test);
}

FIXTURE_SETUP(walk)
{
	open_heap(variant);
}

FIXTURE_TEARDOWN(walk)
{
	rig_close(rig);
}

static int young_pause(bool start_cycle)
{
	return rig_try_pause(rig, start_cycle ? KGC_PAUSE_CONCURRENT_START : KGC_PAUSE_YOUNG, 0);
}

static void **make(int kind)
{
	return kgc_alloc(rig->thread, kind, NODE_SIZE);
}

static int note(const struct kgc_walk_record *record, void *data)
{
	fixture *self = data;

	if (self->nr_records == MAX_RECORDS)
		return -ENOSPC;
	self->records[self->nr_records++] = *record;
	return self->nr_records == self->give_up_at ? GAVE_UP : 0;
}

static int walk(fixture *self, enum kgc_walk_mode mode, void *object)
{
	self->nr_records = 0;
	return kgc_heap_walk(rig->thread, mode, object, note, self);
}

static size_t count(const fixture *self, enum kgc_walk_record_type type)
{
	size_t found = 0;

	for (size_t i = 0; i < self->nr_records; i++)
		found += self->records[i].type == type;
	return found;
}

static size_t count_like(const fixture *self, enum kgc_walk_record_type type, int detail,
			 const void *object, const void *extra)
{
	size_t found = 0;

	for (const struct kgc_walk_record *at = self->records;
	     at < self->records + self->nr_records; at++)
		found += at->type == type && at->detail == detail &&
			 at->object == (uintptr_t)object && at->extra == (uintptr_t)extra;
	return found;
}

/* A seeded graph with old, aged and fresh nodes, and garbage of each age. */
static bool grow_graph(fixture *self, fixture_variant *variant)
{
	unsigned int seed = 1;

	if (kgc_add_roots(rig->heap, self->nodes, self->nodes + NR_NODES, 0))
		return false;
	memset(self->nodes, 0, sizeof(self->nodes));
	for (int i = 0; i < NR_NODES; i++) {
		if (i && i % (NR_NODES / 4) == 0 &&
		    young_pause(variant->in_cycle && i == NR_NODES / 4 * 3))
			return false;
		self->nodes[i] = make(i % 2 ? rig->array : KGC_KIND_CONSERVATIVE);
	}
	for (int i = 0; i < NR_NODES * 2; i++) {
		void **from = self->nodes[rand_r(&seed) % NR_NODES];

		from[rand_r(&seed) % NODE_WORDS] = self->nodes[rand_r(&seed) % NR_NODES];
	}
	memcpy(rig->roots, self->nodes, sizeof(rig->roots));
	return !kgc_remove_roots(rig->heap, self->nodes);
}

static int by_address(const void *a, const void *b)
{
	return (*(uintptr_t *)a > *(uintptr_t *)b) - (*(uintptr_t *)a < *(uintptr_t *)b);
}

/* Whether the objects reported are the nodes that exist, each once. Sorts the nodes. */
static bool reported_all_nodes(fixture *self)
{
	static uintptr_t seen[MAX_RECORDS];
	size_t nr_seen = 0, matched = 0;

	for (size_t i = 0; i < self->nr_records; i++)
		if (self->records[i].type == KGC_WALK_OBJECT)
			seen[nr_seen++] = self->records[i].object;
	qsort(seen, nr_seen, sizeof(*seen), by_address);
	qsort(self->nodes, NR_NODES, sizeof(*self->nodes), by_address);
	for (int i = 0; i < NR_NODES; i++)
		if (rig_is_live(rig, self->nodes[i]) &&
		    (matched == nr_seen || seen[matched++] != (uintptr_t)self->nodes[i]))
			return false;
	return matched == nr_seen;
}

TEST_F(walk, all_objects_come_once_in_address_order)
{
	ASSERT_TRUE(grow_graph(self, variant));
	ASSERT_EQ(0, walk(self, KGC_WALK_ALL, NULL));
	ASSERT_EQ(NR_NODES, self->nr_records);
	for (size_t i = 1; i < self->nr_records; i++)
		ASSERT_LT(self->records[i - 1].object, self->records[i].object);
	EXPECT_TRUE(reported_all_nodes(self));
}

TEST_F(walk, roots_lead_to_exactly_what_a_full_pause_keeps)
{
	uintptr_t holder = 0;

	ASSERT_TRUE(grow_graph(self, variant));
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	EXPECT_EQ(RIG_ROOTS, count(self, KGC_WALK_ROOT));
	EXPECT_GT(count(self, KGC_WALK_OBJECT), NR_NODES / 2);
	EXPECT_LT(count(self, KGC_WALK_OBJECT), NR_NODES);
	for (size_t i = 0; i < self->nr_records; i++) {
		const struct kgc_walk_record *record = &self->records[i];

		if (record->type == KGC_WALK_OBJECT)
			holder = record->object;
		else
			ASSERT_EQ(record->object, *(uintptr_t *)record->extra);
		if (record->type == KGC_WALK_EDGE)
			ASSERT_LT(record->extra - holder, NODE_SIZE);
	}
	ASSERT_EQ(0, rig_try_pause(rig, KGC_PAUSE_FULL, 0));
	EXPECT_TRUE(reported_all_nodes(self));
}

/* Collects as the variant has it, and notes which nodes are left. Returns how many. */
static int find_survivors(fixture *self, fixture_variant *variant, bool *alive)
{
	int survivors = 0;

	if (rig_try_pause(rig, variant->in_cycle ? KGC_PAUSE_REMARK : KGC_PAUSE_YOUNG, 0))
		return -1;
	for (int i = 0; i < NR_NODES; i++) {
		alive[i] = rig_is_live(rig, self->nodes[i]);
		survivors += alive[i];
	}
	return survivors;
}

TEST_F(walk, collection_after_walks_frees_what_it_frees_without)
{
	static bool plain[NR_NODES], walked[NR_NODES];
	fixture_variant held = { variant->in_cycle, KGC_TEST_HOLD_MARKER };
	int survivors;

	/* How much floats depends on how far the marker gets before the graph is linked. */
	rig_set(rig, KGC_OPT_TEST, held.test);
	ASSERT_TRUE(grow_graph(self, variant));
	survivors = find_survivors(self, variant, plain);
	ASSERT_GT(survivors, 0);
	ASSERT_LT(survivors, NR_NODES);
	rig_close(rig);

	open_heap(&held);
	ASSERT_TRUE(grow_graph(self, variant));
	rig_set(rig, KGC_OPT_TEST, variant->test);
	ASSERT_EQ(0, walk(self, KGC_WALK_ALL, NULL));
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	for (int i = 0, walks = 0; i < NR_NODES && walks < 8; i++) {
		/* Garbage is what a walk could wrongly keep. */
		if (!plain[i] && i % 100 < 10 && ++walks)
			ASSERT_EQ(0, walk(self, KGC_WALK_FROM_OBJECT, self->nodes[i]));
	}
	EXPECT_EQ(survivors, find_survivors(self, variant, walked));
	EXPECT_EQ(0, memcmp(plain, walked, sizeof(plain)));
}

TEST_F(walk, abandoned_walk_leaves_nothing_behind)
{
	size_t whole;

	ASSERT_TRUE(grow_graph(self, variant));
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	whole = self->nr_records;
	for (self->give_up_at = 1; self->give_up_at < whole; self->give_up_at *= 10)
		ASSERT_EQ(GAVE_UP, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	self->give_up_at = 0;

	/* The verifier objects to a spare bit that is still set. */
	EXPECT_EQ(0, kgc_heap_verify(rig->thread));
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	EXPECT_EQ(whole, self->nr_records);
	EXPECT_EQ(variant->in_cycle, rig->status->cycle != KGC_CYCLE_IDLE);
}

static void visit_first_word(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	kgc_visit(visitor, *(void **)object);
}

static size_t count_edges(const fixture *self, enum kgc_edge_type type, void **slot)
{
	return count_like(self, KGC_WALK_EDGE, type, *slot, slot);
}

TEST_F(walk, each_edge_has_its_type)
{
	static const enum kgc_edge_type referent_types[] = {
		KGC_EDGE_SOFT,	  KGC_EDGE_WEAK,	  KGC_EDGE_FINAL,
		KGC_EDGE_PHANTOM, KGC_EDGE_EPHEMERON_KEY,
	};
	struct kgc_layout callback = { .scan = KGC_SCAN_CALLBACK, .trace = visit_first_word };
	void ***start, **ephemeron, **plain, **weak, **called;

	ASSERT_EQ(0, young_pause(variant->in_cycle));
	start = kgc_alloc(rig->thread, rig->array, 3 << 20);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		start[type] = (void **)rig_ref(rig, type, make(rig->array), NULL);
	ephemeron = start[KGC_REF_EPHEMERON];
	ephemeron[KGC_REF_EXTRA] = make(rig->array);
	plain = start[10] = make(KGC_KIND_CONSERVATIVE);
	plain[3] = start;
	weak = start[11] = make(rig->table);
	weak[1] = make(KGC_KIND_POINTER_FREE);
	/* In the second chunk of the large object. */
	called = start[300000] = make(kgc_add_kind(rig->heap, &callback));
	called[0] = make(rig->array);
	called[1] = make(rig->array);

	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_OBJECT, start));
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		EXPECT_EQ(1, count_edges(self, referent_types[type], start[type]));
	EXPECT_EQ(1, count_edges(self, KGC_EDGE_EPHEMERON_VALUE, &ephemeron[KGC_REF_EXTRA]));
	EXPECT_EQ(1, count_edges(self, KGC_EDGE_AMBIGUOUS, &plain[3]));
	EXPECT_EQ(1, count_edges(self, KGC_EDGE_WEAK_TABLE, &weak[1]));
	EXPECT_EQ(1, count_edges(self, KGC_EDGE_PRECISE, (void **)&start[300000]));
	EXPECT_EQ(1, count_like(self, KGC_WALK_EDGE, KGC_EDGE_CALLBACK, called[0], NULL));
	EXPECT_EQ(1, count_like(self, KGC_WALK_OBJECT, KGC_SCAN_LAYOUT, start, (void *)(3 << 20)));
	EXPECT_EQ(0, count(self, KGC_WALK_ROOT));
	EXPECT_EQ(17, count(self, KGC_WALK_OBJECT));
	EXPECT_EQ(17, count(self, KGC_WALK_EDGE));
}

static void report_ranges(struct kgc_visitor *visitor, void *data)
{
	void **words = data;

	kgc_visit_range(visitor, words, words + 1, KGC_RANGE_THREAD);
	kgc_visit_range(visitor, words + 1, words + 2, 0);
}

TEST_F(walk, each_root_has_its_type)
{
	static const uint32_t offsets[] = { 1, 0 };
	static void *words[4];
	struct kgc_layout immortal = { .flags = KGC_KIND_UNCOLLECTABLE };
	struct kgc_code code = { .start = words + 2, .end = words + 3, .offsets = offsets };
	struct kgc_metadata group = { .start = words + 3, .end = words + 4 };
	struct kgc_finalizer finalizer = { .fn = finalize_nothing };
	void *uncollectable;

	ASSERT_EQ(0, young_pause(variant->in_cycle));
	for (int i = 0; i < 4; i++)
		words[i] = make(rig->array);
	rig->roots[0] = make(rig->array);
	uncollectable = make(kgc_add_kind(rig->heap, &immortal));
	finalizer.data = make(rig->array);
	kgc_on_roots(rig->heap, report_ranges, words);
	ASSERT_EQ(0, kgc_add_code(rig->heap, &code));
	ASSERT_EQ(0, kgc_add_metadata(rig->heap, &group));
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, make(rig->array), &finalizer, NULL));

	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	EXPECT_EQ(1, count_like(self, KGC_WALK_ROOT, KGC_ROOT_THREAD, words[0], &words[0]));
	EXPECT_EQ(1, count_like(self, KGC_WALK_ROOT, KGC_ROOT_RANGE, words[1], &words[1]));
	EXPECT_EQ(1, count_like(self, KGC_WALK_ROOT, KGC_ROOT_UNIT, words[2], &words[2]));
	EXPECT_EQ(1, count_like(self, KGC_WALK_ROOT, KGC_ROOT_GROUP, words[3], &words[3]));
	EXPECT_EQ(1,
		  count_like(self, KGC_WALK_ROOT, KGC_ROOT_REGISTERED, rig->roots[0], rig->roots));
	EXPECT_EQ(1, count_like(self, KGC_WALK_ROOT, KGC_ROOT_UNCOLLECTABLE, uncollectable, NULL));
	EXPECT_EQ(1,
		  count_like(self, KGC_WALK_ROOT, KGC_ROOT_FINALIZER_DATA, finalizer.data, NULL));
	EXPECT_EQ(7, count(self, KGC_WALK_ROOT));
	EXPECT_EQ(7, count(self, KGC_WALK_OBJECT));
}

TEST_F(walk, large_object_has_edges_on_every_page)
{
	const size_t page = KGC_PAGE_SIZE / sizeof(void *), pages = 40;
	void **large = kgc_alloc(rig->thread, rig->array, pages * KGC_PAGE_SIZE);

	for (size_t i = 0; i < pages; i += 3) {
		large[i * page] = make(KGC_KIND_POINTER_FREE);
		large[i * page + page - 1] = make(KGC_KIND_POINTER_FREE);
	}
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_OBJECT, large));
	EXPECT_EQ(2 * (pages + 2) / 3, count(self, KGC_WALK_EDGE));
}

TEST_F(walk, freed_object_is_not_reported)
{
	void **holder = rig->roots[0] = make(KGC_KIND_CONSERVATIVE);

	holder[0] = make(rig->array);
	ASSERT_EQ(0, young_pause(variant->in_cycle));
	ASSERT_EQ(0, kgc_free(rig->heap, holder[0]));
	ASSERT_EQ(0, walk(self, KGC_WALK_ALL, NULL));
	EXPECT_EQ(1, self->nr_records);
	ASSERT_EQ(0, walk(self, KGC_WALK_FROM_ROOTS, NULL));
	EXPECT_EQ(0, count(self, KGC_WALK_EDGE));
}

TEST_HARNESS_MAIN
