// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/entries/entries.h"
#include "gc/entries/table.h"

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

	if (nr >= table->shelves.len &&
	    (!kgc_vec_reserve(gc->os, &table->shelves, nr + 1) ||
	     !kgc_vec_reserve(gc->os, &table->busy, BITS_TO_LONGS(nr + 1))))
		return NULL;
	table->shelves.len = max_t(size_t, table->shelves.len, nr + 1);
	ref = &table->shelves.items[array_index_nospec(nr, table->shelves.len)];
	if (!ref->shelf)
		ref->shelf = kgc_os_alloc(gc->os, sizeof(*ref->shelf));
	return ref->shelf ? ref : NULL;
}

static void note_busy(const struct kgc_entry_ref *at)
{
	u32 nr = at->ref - at->table->shelves.items;

	if (!test_bit(nr, at->table->busy.items))
		set_bit(nr, at->table->busy.items);
}

void kgc_entry_revisit(const struct kgc_entry_ref *at)
{
	__set_bit(at->index, at->ref->shelf->young);
	note_busy(at);
}

void kgc_entry_settle(const struct kgc_entry_ref *at)
{
	__clear_bit(at->index, at->ref->shelf->young);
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
		kgc_entry_revisit(&(struct kgc_entry_ref){
			.table = &gc->tables[table], .ref = ref, .index = index });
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

	at->table = table;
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

bool kgc_table_next_young(struct kgc_table *table, u32 *id, struct kgc_entry_ref *at)
{
	size_t shelves = table->shelves.len;

	for (u32 nr = *id / KGC_SHELF_ENTRIES;
	     (nr = find_next_bit(table->busy.items, shelves, nr)) < shelves; nr++) {
		u32 first = nr * KGC_SHELF_ENTRIES, from = *id - min(*id, first);
		struct kgc_shelf_ref *ref = &table->shelves.items[nr];
		u32 index = find_next_bit(ref->shelf->young, KGC_SHELF_ENTRIES, from);

		if (index < KGC_SHELF_ENTRIES) {
			*id = first + index;
			return kgc_table_find(table, *id, at);
		}
		if (!from && !ref->reported)
			__clear_bit(nr, table->busy.items);
		cond_resched();
	}
	return false;
}

bool kgc_table_find(struct kgc_table *table, u32 id, struct kgc_entry_ref *at)
{
	if (id / KGC_SHELF_ENTRIES >= table->shelves.len)
		return false;
	at->table = table;
	at->ref = &table->shelves.items[id / KGC_SHELF_ENTRIES];
	at->index = id % KGC_SHELF_ENTRIES;
	if (!at->ref->shelf || !test_bit(at->index, at->ref->shelf->used))
		return false;
	at->entry = &at->ref->shelf->entries[at->index];
	return true;
}

static void work_shelf(struct kgc_worker *worker, struct kgc_table *table, u32 nr, bool removed_too,
		       kgc_entry_fn *fn)
{
	struct kgc_shelf_ref *ref = &table->shelves.items[nr];
	const unsigned long *concerned = worker->gc->plan.thorough ? ref->shelf->used :
								     ref->shelf->young;
	struct kgc_entry_ref at = { .table = table, .ref = ref };
	DECLARE_BITMAP(todo, KGC_SHELF_ENTRIES);
	u32 visits = 0;

	for (u32 i = 0; i < ARRAY_SIZE(todo); i++)
		todo[i] = concerned[i] | (removed_too ? ref->shelf->reported[i] : 0);
	for_each_set_bit(at.index, todo, KGC_SHELF_ENTRIES) {
		at.entry = &ref->shelf->entries[at.index];
		fn(worker, &at);
		visits++;
	}
	if (bitmap_empty(ref->shelf->young, KGC_SHELF_ENTRIES) && !ref->reported &&
	    test_bit(nr, table->busy.items))
		clear_bit(nr, table->busy.items);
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

	while (gc->plan.thorough ?
		       kgc_job_claim(gc, counter, table->shelves.len, &nr) :
		       kgc_job_claim_bit(gc, counter, table->busy.items, table->shelves.len, &nr)) {
		if (table->shelves.items[nr].shelf)
			work_shelf(worker, table, nr, removed_too, fn);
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
	/* Other workers have the neighbouring shelves, whose references share the cache line. */
	if (!at->ref->reported)
		at->ref->reported = true;
	note_busy(at);
	at->entry->event = type;
}

bool kgc_state_may_die(const struct kgc_gc *gc, u8 state)
{
	u8 safe = KGC_STATE_OLD;

	if (gc->survey.stage > KGC_SURVEY_TRACING && kgc_cycle_has_marks(gc->status))
		safe |= KGC_STATE_MARK;
	return state && (state & safe) != safe;
}

bool kgc_entry_is_open(const struct kgc_gc *gc, u64 a, u64 b)
{
	return kgc_state_may_die(gc, kgc_state_at(&gc->space, a)) ||
	       kgc_state_may_die(gc, kgc_state_at(&gc->space, b));
}

/* For a finalizer that a pause has visited. */
void kgc_entry_age(struct kgc_gc *gc, const struct kgc_entry_ref *at)
{
	if (test_bit(at->index, at->ref->shelf->young) &&
	    !kgc_entry_is_open(gc, at->entry->words[0], at->entry->words[1]))
		kgc_entry_settle(at);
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
			__set_bit(nr, gc->tables[id].busy.items);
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
		kgc_os_free(gc->tables[id].busy.items);
	}
}
