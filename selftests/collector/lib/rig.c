// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "rig.h"

void rig_trace_cell(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	const struct cell *cell = object;
	struct rig *rig = data;

	rig->traced++;
	kgc_visit(visitor, cell->next);
	kgc_visit(visitor, cell->other);
}

static void add_kinds(struct rig *rig)
{
	struct kgc_layout cell = { .scan = KGC_SCAN_LAYOUT, .fixed_words = 4, .fixed = { 0x3 } };
	struct kgc_layout array = { .scan = KGC_SCAN_LAYOUT, .element_words = 1, .element = 1 };
	struct kgc_layout callback = { .scan = KGC_SCAN_CALLBACK,
				       .trace = rig_trace_cell,
				       .data = rig };
	struct kgc_layout ref = { .scan = KGC_SCAN_REFERENCE, .fixed_words = 4, .fixed = { 0x8 } };

	rig->cell = rig_kind(rig, &cell);
	rig->array = rig_kind(rig, &array);
	array.scan = KGC_SCAN_WEAK_TABLE;
	array.tombstone = (uintptr_t)RIG_TOMBSTONE;
	rig->table = rig_kind(rig, &array);
	rig->callback = rig_kind(rig, &callback);
	for (ref.ref_type = 0; ref.ref_type < KGC_NR_REF_TYPES; ref.ref_type++)
		rig->refs[ref.ref_type] = rig_kind(rig, &ref);
}

void rig_attach(struct rig *rig, const struct kgc_config *config, unsigned int thread_flags)
{
	*rig = (struct rig){ .heap = kgc_heap_create(config) };
	CHECK(rig->heap);
	rig->thread = kgc_attach(rig->heap, thread_flags);
	CHECK(rig->thread);
	rig->status = kgc_heap_status(rig->heap);
}

void rig_open(struct rig *rig, unsigned int heap_flags)
{
	struct kgc_config config = {
		.flags = heap_flags,
		.root_last_tag = RIG_LAST_TAG,
		.root_address_mask = ~RIG_TAG_MASK,
	};

	if (heap_flags & KGC_HEAP_TAG_RANGE) {
		config.root_tag_mask = RIG_TAG_MASK;
		config.root_tag = RIG_FIRST_TAG;
	}
	rig_attach(rig, &config, KGC_THREAD_PRECISE);
	kgc_disable(rig->heap);
	kgc_scan_data_segments(rig->heap, false);
	CHECK(!kgc_add_roots(rig->heap, rig->roots, rig->roots + RIG_ROOTS, KGC_RANGE_PRECISE));
	rig_set(rig, KGC_OPT_VERIFY, 1);
	rig_set(rig, KGC_OPT_WORKERS, 2);
	add_kinds(rig);
}

void rig_close(struct rig *rig)
{
	kgc_detach(rig->thread);
	CHECK(!kgc_heap_destroy(rig->heap));
}

void rig_set(struct rig *rig, enum kgc_option option, uint64_t value)
{
	CHECK(!kgc_heap_set(rig->heap, option, value));
}

void rig_switch(struct rig *rig, uint64_t bits, bool on)
{
	uint64_t now = rig_status(rig, options[KGC_OPT_TEST]);

	rig_set(rig, KGC_OPT_TEST, on ? now | bits : now & ~bits);
}

size_t rig_scaled(size_t native, size_t guest)
{
	return getenv("KGC_GUEST") ? guest : native;
}

unsigned int rig_kind(struct rig *rig, const struct kgc_layout *layout)
{
	int kind = kgc_add_kind(rig->heap, layout);

	CHECK(kind >= 0);
	return kind;
}

unsigned int rig_boxed_kind(struct rig *rig, enum kgc_scan scan, unsigned int flags)
{
	return rig_kind(rig, &(struct kgc_layout){
				     .scan = scan,
				     .flags = flags | KGC_KIND_TAG_RANGE,
				     .element_words = 1,
				     .element = 1,
				     .tag_mask = RIG_TAG_MASK,
				     .tag = RIG_FIRST_TAG,
				     .last_tag = RIG_LAST_TAG,
				     .address_mask = ~RIG_TAG_MASK,
			     });
}

void *rig_alloc(struct rig *rig, unsigned int kind, size_t size)
{
	void *object = kgc_alloc(rig->thread, kind, size);

	CHECK(object);
	return object;
}

struct cell *rig_cell(struct rig *rig, uint64_t value)
{
	struct cell *cell = rig_alloc(rig, rig->cell, sizeof(*cell));

	cell->value = value;
	return cell;
}

struct ref *rig_ref(struct rig *rig, enum kgc_ref_type type, void *referent, void *value)
{
	struct ref *ref = kgc_ref_new(rig->thread, rig->refs[type], referent, value);

	CHECK(ref);
	return ref;
}

struct cell *rig_list(struct rig *rig, size_t length)
{
	struct cell *list = NULL;

	while (length--) {
		struct cell *cell = rig_cell(rig, length);

		cell->next = list;
		list = cell;
	}
	return list;
}

bool rig_list_is_whole(const struct rig *rig, const struct cell *list, size_t length)
{
	for (size_t i = 0; i < length; i++, list = list->next)
		if (!rig_holds(rig, list, i))
			return false;
	return !list;
}

const struct kgc_report *rig_report(struct rig *rig)
{
	kgc_heap_report(rig->heap, &rig->report, sizeof(rig->report));
	return &rig->report;
}

int rig_try_pause(struct rig *rig, enum kgc_pause_kind kind, unsigned int flags)
{
	int error;

	kgc_enable(rig->heap);
	error = kgc_collect(rig->thread, kind, flags);
	kgc_disable(rig->heap);
	rig_report(rig);
	return error;
}

void rig_pause(struct rig *rig, enum kgc_pause_kind kind, unsigned int flags)
{
	CHECK(!rig_try_pause(rig, kind, flags));
	CHECK_THAT(kind == KGC_PAUSE_AUTO || rig->report.kind == kind,
		   "asked for pause %u, got %u with cause %u", kind, rig->report.kind,
		   rig->report.cause);
}

void rig_fill_nursery(struct rig *rig)
{
	uint64_t collections = rig_status(rig, collections);

	kgc_enable(rig->heap);
	while (rig_status(rig, collections) == collections)
		rig_alloc(rig, KGC_KIND_POINTER_FREE, 4 * KIB);
	kgc_disable(rig->heap);
	rig_report(rig);
}

void rig_young(struct rig *rig)
{
	rig_pause(rig, KGC_PAUSE_YOUNG, 0);
}

void rig_full(struct rig *rig)
{
	rig_pause(rig, KGC_PAUSE_FULL, 0);
}

void rig_tenure(struct rig *rig)
{
	for (int i = 0; i < 4; i++)
		rig_young(rig);
}

uint64_t rig_work(const struct rig *rig, enum kgc_phase phase)
{
	return rig->report.phases[phase].work;
}

void rig_await_cycle(struct rig *rig, enum kgc_cycle_state state)
{
	while (rig_status(rig, cycle) != state)
		usleep(200);
}

void rig_start_cycle(struct rig *rig)
{
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
	rig_pause(rig, KGC_PAUSE_CONCURRENT_START, 0);
}

static int end_walk(const struct kgc_walk_record *record, void *data)
{
	return 1;
}

/* The switch is read at the end of a safepoint, and the shortest walk changes nothing else. */
void rig_release_marker(struct rig *rig)
{
	rig_switch(rig, KGC_TEST_HOLD_MARKER, false);
	CHECK(kgc_heap_walk(rig->thread, KGC_WALK_ALL, NULL, end_walk, NULL) >= 0);
}

void rig_mark(struct rig *rig)
{
	rig_release_marker(rig);
	rig_await_cycle(rig, KGC_CYCLE_MARKED);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
}

void rig_finish_cycle(struct rig *rig)
{
	rig_pause(rig, KGC_PAUSE_REMARK, 0);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, false);
	rig_await_cycle(rig, KGC_CYCLE_IDLE);
}

void rig_cycle(struct rig *rig)
{
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_finish_cycle(rig);
}

bool rig_is_live(const struct rig *rig, const void *object)
{
	struct kgc_object found;

	return kgc_lookup(rig->heap, object, &found);
}

unsigned int rig_state(const struct rig *rig, const void *object)
{
	struct kgc_object found;

	CHECK_THAT(kgc_lookup(rig->heap, object, &found), "no object at %p", object);
	return found.state;
}

bool rig_is_old(const struct rig *rig, const void *object)
{
	return rig_state(rig, object) & KGC_STATE_OLD;
}

bool rig_holds(const struct rig *rig, const void *cell, uint64_t value)
{
	return cell && rig_is_live(rig, cell) && ((const struct cell *)cell)->value == value;
}

static int count_object(const struct kgc_walk_record *record, void *data)
{
	*(size_t *)data += record->type == KGC_WALK_OBJECT;
	return 0;
}

size_t rig_count_objects(struct rig *rig)
{
	size_t count = 0;

	CHECK(!kgc_heap_walk(rig->thread, KGC_WALK_ALL, NULL, count_object, &count));
	return count;
}

size_t rig_drain(struct rig *rig)
{
	size_t count = 0;

	while (kgc_ref_take(rig->heap))
		count++;
	return count;
}
