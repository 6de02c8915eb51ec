/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The entries that user space registers through its journal. */
#ifndef KGC_GC_TABLE_H
#define KGC_GC_TABLE_H

#include "gc/work/worker.h"

/* @words, @op and @flags are the journal record's. @verdict belongs to the pause under way. */
struct kgc_entry {
	union {
		u64 words[3];
		struct {
			u64 start;
			u64 end;
		} range;
		struct {
			u64 target;
			u64 slot;
			u64 blanked; /* what the slot held, until the pause commits */
		} link;
		struct {
			u64 object;
			u64 data;
		} finalizer;
		struct {
			u64 start;
			u64 end;
			u64 offsets;
		} unit;
		struct {
			u64 start;
			u64 end;
			u64 holder;
		} group;
	};
	u16 flags;
	u8 op;
	u8 verdict;
	u8 event;
};

/* Fills 16 KiB. A shelf is the unit of work, so its bitmaps need no atomic operations. */
#define KGC_SHELF_ENTRIES 448

struct kgc_shelf {
	DECLARE_BITMAP(used, KGC_SHELF_ENTRIES);
	DECLARE_BITMAP(young, KGC_SHELF_ENTRIES); /* those that every pause has to visit */
	DECLARE_BITMAP(reported, KGC_SHELF_ENTRIES); /* those with an event, used or not */
	struct kgc_entry entries[KGC_SHELF_ENTRIES];
};

struct kgc_shelf_ref {
	struct kgc_shelf *shelf;
	bool reported;
};

struct kgc_table {
	KGC_VEC(struct kgc_shelf_ref) shelves;
	KGC_VEC(unsigned long) busy; /* a bit for each shelf that may be young or reported */
	u32 count; /* entries, with those whose end the owner has yet to hear of */
	u32 first_reported;
};

/* An entry where it lies. */
struct kgc_entry_ref {
	struct kgc_entry *entry;
	struct kgc_table *table;
	struct kgc_shelf_ref *ref;
	u32 index;
};

typedef void kgc_entry_fn(struct kgc_worker *worker, const struct kgc_entry_ref *at);

int kgc_table_add(struct kgc_gc *gc, enum kgc_table_id table, const struct kgc_log_record *record,
		  bool young);
int kgc_table_remove(struct kgc_gc *gc, enum kgc_table_id table, u32 id);
/* Finds the first entry in use whose id is at least *@id. */
bool kgc_table_next(struct kgc_table *table, u32 *id, struct kgc_entry_ref *at);
/* The same, among those that a young pause has to visit. */
bool kgc_table_next_young(struct kgc_table *table, u32 *id, struct kgc_entry_ref *at);
/* Exactly that entry, if it is in use. */
bool kgc_table_find(struct kgc_table *table, u32 id, struct kgc_entry_ref *at);
/* Claims shelves of links or finalizers, and visits the entries that concern this pause. */
void kgc_table_work(struct kgc_worker *worker, enum kgc_table_id table, kgc_entry_fn *fn);
/* The same, with the entries that this pause has removed. */
void kgc_table_work_reported(struct kgc_worker *worker, enum kgc_table_id table, kgc_entry_fn *fn);
void kgc_entry_report(const struct kgc_entry_ref *at, enum kgc_event_type type);
/* Whether it is that of a young object, or of one that the marker has finished without. */
bool kgc_state_may_die(const struct kgc_gc *gc, u8 state);
/* Whether a pause that is not thorough has to visit a link or a finalizer with these two addresses. */
bool kgc_entry_is_open(const struct kgc_gc *gc, u64 a, u64 b);
void kgc_entry_age(struct kgc_gc *gc, const struct kgc_entry_ref *at);
/* Has the next young pause visit it again. */
void kgc_entry_revisit(const struct kgc_entry_ref *at);
/* Young pauses stop visiting it. */
void kgc_entry_settle(const struct kgc_entry_ref *at);
int kgc_tables_clone(struct kgc_gc *gc, const struct kgc_gc *parent);
void kgc_tables_destroy(struct kgc_gc *gc);

#endif
