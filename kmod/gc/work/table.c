// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/work/events.h"
#include "gc/work/table.h"

static_assert(sizeof(struct kgc_shelf) <= SZ_16K);

static const u32 limits[KGC_NR_TABLES] = {
	[KGC_TABLE_ROOTS] = KGC_MAX_ROOTS,
	[KGC_TABLE_LINKS] = KGC_MAX_LINKS,
	[KGC_TABLE_FINALIZERS] = KGC_MAX_FINALIZERS,
	[KGC_TABLE_OWNERS] = KGC_MAX_OWNERS,
};

static struct kgc_shelf_ref *make_shelf(struct kgc_gc *gc, struct kgc_table *table, u32 nr)
{
	struct kgc_shelf_ref *ref;

	if (!kgc_vec_reserve(gc->os, &table->shelves, nr + 1))
		return NULL;
	table->shelves.len = max_t(size_t, table->shelves.len, nr + 1);
	ref = &table->shelves.items[array_index_nospec(nr, table->shelves.len)];
	if (!ref->shelf)
		ref->shelf = kgc_os_alloc(gc->os, sizeof(*ref->shelf));
	return ref->shelf ? ref : NULL;
}

int kgc_table_add(struct kgc_gc *gc, enum kgc_table_id table, const struct kgc_log_record *record,
		  bool young)
{
	u32 index = record->id % KGC_SHELF_ENTRIES;
	struct kgc_shelf_ref *ref;

	if (record->id >= limits[table])
		return -ENOSPC;
	ref = make_shelf(gc, &gc->tables[table], record->id / KGC_SHELF_ENTRIES);
	if (!ref)
		return -ENOMEM;
	if (test_bit(index, ref->shelf->used))
		return -EEXIST;
	__set_bit(index, ref->shelf->used);
	if (young)
		__set_bit(index, ref->shelf->young);
	ref->young |= young;
	gc->tables[table].count++;
	ref->shelf->entries[index] = (struct kgc_entry){
		.words = { record->a, record->b, record->c },
		.flags = record->flags,
		.op = record->op,
	};
	return 0;
}

static void take_out(struct kgc_shelf *shelf, u32 index)
{
	__clear_bit(index, shelf->used);
	__clear_bit(index, shelf->young);
}

int kgc_table_remove(struct kgc_gc *gc, enum kgc_table_id table, u32 id)
{
	size_t shelves = gc->tables[table].shelves.len, nr = id / KGC_SHELF_ENTRIES;
	struct kgc_shelf *shelf;

	if (nr >= shelves)
		return -ENOENT;
	shelf = gc->tables[table].shelves.items[array_index_nospec(nr, shelves)].shelf;
	if (!shelf || !test_bit(id % KGC_SHELF_ENTRIES, shelf->used))
		return -ENOENT;
	take_out(shelf, id % KGC_SHELF_ENTRIES);
	gc->tables[table].count--;
	return 0;
}

bool kgc_table_next(struct kgc_table *table, u32 *id, struct kgc_entry_ref *at)
{
	u32 index = *id % KGC_SHELF_ENTRIES;

	for (u32 nr = *id / KGC_SHELF_ENTRIES; nr < table->shelves.len; nr++, index = 0) {
		at->ref = &table->shelves.items[nr];
		if (!index)
			cond_resched();
		if (!at->ref->shelf)
			continue;
		at->index = find_next_bit(at->ref->shelf->used, KGC_SHELF_ENTRIES, index);
		if (at->index < KGC_SHELF_ENTRIES) {
			at->entry = &at->ref->shelf->entries[at->index];
			*id = nr * KGC_SHELF_ENTRIES + at->index;
			return true;
		}
	}
	return false;
}

static void work_shelf(struct kgc_worker *worker, struct kgc_shelf_ref *ref, bool removed_too,
		       kgc_entry_fn *fn)
{
	const unsigned long *concerned = worker->gc->plan.major ? ref->shelf->used :
								  ref->shelf->young;
	struct kgc_entry_ref at = { .ref = ref };
	DECLARE_BITMAP(todo, KGC_SHELF_ENTRIES);
	u32 visits = 0;

	for (u32 i = 0; i < ARRAY_SIZE(todo); i++)
		todo[i] = concerned[i] | (removed_too ? ref->shelf->reported[i] : 0);
	for_each_set_bit(at.index, todo, KGC_SHELF_ENTRIES) {
		at.entry = &ref->shelf->entries[at.index];
		fn(worker, &at);
		visits++;
	}
	ref->young = !bitmap_empty(ref->shelf->young, KGC_SHELF_ENTRIES);
	kgc_worker_count(worker, visits);
	kgc_worker_spend(worker, visits + 1);
}

static void work(struct kgc_worker *worker, enum kgc_table_id id, bool removed_too,
		 kgc_entry_fn *fn)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_table *table = &gc->tables[id];
	enum kgc_counter counter = id == KGC_TABLE_LINKS ? KGC_COUNTER_LINKS :
							   KGC_COUNTER_FINALIZERS;
	u32 nr;

	while (kgc_job_claim(gc, counter, table->shelves.len, &nr)) {
		struct kgc_shelf_ref *ref = &table->shelves.items[nr];

		if (ref->shelf && (gc->plan.major || ref->young || ref->reported))
			work_shelf(worker, ref, removed_too, fn);
	}
}

void kgc_table_work(struct kgc_worker *worker, enum kgc_table_id table, kgc_entry_fn *fn)
{
	work(worker, table, false, fn);
}

void kgc_table_work_reported(struct kgc_worker *worker, enum kgc_table_id table, kgc_entry_fn *fn)
{
	work(worker, table, true, fn);
}

/* An entry has one event at most, and a move does not replace its death. */
void kgc_entry_report(const struct kgc_entry_ref *at, enum kgc_event_type type)
{
	if (type != KGC_EVENT_MOVED)
		take_out(at->ref->shelf, at->index);
	if (test_bit(at->index, at->ref->shelf->reported))
		return;
	__set_bit(at->index, at->ref->shelf->reported);
	at->ref->reported = true;
	at->entry->event = type;
}

/* For a link or a finalizer: young pauses stop visiting it once both its objects are old. */
void kgc_entry_age(struct kgc_gc *gc, const struct kgc_entry_ref *at)
{
	if (test_bit(at->index, at->ref->shelf->young) &&
	    !kgc_address_is_young(&gc->space, at->entry->words[0]) &&
	    !kgc_address_is_young(&gc->space, at->entry->words[1]))
		__clear_bit(at->index, at->ref->shelf->young);
}

static bool is_gone(const struct kgc_gc *gc, u64 address)
{
	struct kgc_obj object;

	return kgc_in_heap(&gc->space, address) && !kgc_object_at(&gc->space, address, &object);
}

/* The next pause frees the slots of freed objects, so it must visit their entries, however old. */
void kgc_tables_find_orphans(struct kgc_gc *gc)
{
	for (struct kgc_table *table = gc->tables; table < gc->tables + KGC_NR_TABLES; table++) {
		struct kgc_entry_ref at;

		for (u32 id = 0; table->suspect && kgc_table_next(table, &id, &at); id++) {
			if (is_gone(gc, at.entry->words[0]) || is_gone(gc, at.entry->words[1])) {
				__set_bit(at.index, at.ref->shelf->young);
				at.ref->young = true;
			}
		}
		table->suspect = false;
	}
}

int kgc_tables_clone(struct kgc_gc *gc, const struct kgc_gc *parent)
{
	for (u32 id = 0; id < KGC_NR_TABLES; id++) {
		gc->tables[id].count = parent->tables[id].count;
		for (u32 nr = 0; nr < parent->tables[id].shelves.len; nr++) {
			const struct kgc_shelf_ref *from = &parent->tables[id].shelves.items[nr];
			struct kgc_shelf_ref *to;

			if (!from->shelf)
				continue;
			to = make_shelf(gc, &gc->tables[id], nr);
			if (!to)
				return -ENOMEM;
			*to->shelf = *from->shelf;
			to->young = from->young;
			to->reported = from->reported;
			cond_resched();
		}
	}
	kgc_events_count(gc);
	return 0;
}

void kgc_tables_destroy(struct kgc_gc *gc)
{
	struct kgc_shelf_ref *ref;

	for (u32 id = 0; id < KGC_NR_TABLES; id++) {
		kgc_vec_for_each(ref, &gc->tables[id].shelves) {
			kgc_os_free(ref->shelf);
			cond_resched();
		}
		kgc_os_free(gc->tables[id].shelves.items);
	}
}
