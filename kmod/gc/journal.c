// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Taking in what user space registered, withdrew and freed since the last safepoint. */
#include "gc/cards/cards.h"
#include "gc/entries/entries.h"
#include "gc/heap/reshape.h"
#include "gc/internal.h"
#include "gc/mark/roots.h"
#include "gc/reclaim/reclaim.h"

#define BATCH (KGC_PAGE_SIZE / sizeof(struct kgc_log_record))

/**
 * struct sequel - what the records leave to be done once
 * @indexed: false if the entries that name freed objects have yet to be found
 * @widened: a word that has been scanned may have become a pointer, with no write
 */
struct sequel {
	bool indexed;
	bool widened;
};

static const u16 greatest_flags[] = {
	[KGC_LOG_NOP] = U16_MAX,
	[KGC_LOG_REMOVE] = KGC_NR_TABLES - 1,
	[KGC_LOG_ROOT] = U16_MAX,
	[KGC_LOG_LINK] = KGC_LINK_LONG,
	[KGC_LOG_FINALIZER] = KGC_NR_FINALIZER_ORDERS - 1,
	[KGC_LOG_UNIT] = KGC_UNIT_READ_ONLY | KGC_UNIT_SEALED,
	[KGC_LOG_GROUP] = 0,
	[KGC_LOG_RELY] = 0,
	[KGC_LOG_INTERIOR] = 0,
	[KGC_LOG_KIND] = 0,
};

static int add_roots(struct kgc_gc *gc, enum kgc_table_id table,
		     const struct kgc_log_record *record)
{
	struct kgc_range range = { .start = record->a, .end = record->b };

	if (table == KGC_TABLE_ROOTS)
		range.flags = record->flags;
	return kgc_range_check(&range) ?:
					 kgc_table_add(gc, table, record, table == KGC_TABLE_OWNERS);
}

static int add_weak(struct kgc_gc *gc, enum kgc_table_id table, const struct kgc_log_record *record)
{
	int err = kgc_table_add(gc, table, record, kgc_entry_is_open(gc, record->a, record->b));

	if (!err)
		kgc_names_add(gc, table, record->id);
	return err;
}

/* Returns false if the entries that name the object have yet to be found. */
static bool free_object(struct kgc_gc *gc, u64 address, bool indexed)
{
	u64 offset = address - gc->space.base;
	struct kgc_obj object;

	/* Its block is about to count as young, and those have been swept. */
	if (kgc_cycle_state(gc->status) == KGC_CYCLE_SWEEPING) {
		mutex_lock(&gc->space.lock);
		kgc_sweep_block(gc, offset);
		mutex_unlock(&gc->space.lock);
	}
	/* The index can be made only while the object exists. */
	if (indexed && kgc_object_at(&gc->space, address, &object) && *object.state & KGC_STATE_OLD)
		indexed = kgc_names_revisit(gc, object.offset);
	kgc_object_free(&gc->space, address);
	return indexed;
}

static int change_kind(struct kgc_gc *gc, const struct kgc_log_record *record)
{
	u64 offset = record->a - gc->space.base;
	int err;

	mutex_lock(&gc->space.lock);
	/* The block will count as young, and those have been swept. */
	kgc_sweep_block(gc, offset);
	err = kgc_block_set_kind(&gc->space, offset, record->b);
	mutex_unlock(&gc->space.lock);
	return err;
}

static int apply(struct kgc_gc *gc, const struct kgc_log_record *record, struct sequel *sequel)
{
	if (record->op >= ARRAY_SIZE(greatest_flags) ||
	    record->flags >
		    greatest_flags[array_index_nospec(record->op, ARRAY_SIZE(greatest_flags))])
		return -EOPNOTSUPP;

	switch (record->op) {
	case KGC_LOG_RETIRE:
		return kgc_block_retire(&gc->space, record->a);
	case KGC_LOG_FREE:
		sequel->indexed = free_object(gc, record->a, sequel->indexed);
		return 0;
	case KGC_LOG_KIND:
		return change_kind(gc, record);
	case KGC_LOG_RELY:
		if (record->a >= KGC_NR_RELIANCES)
			return -EINVAL;
		WRITE_ONCE(gc->status->reliance, gc->status->reliance ?: record->a);
		return 0;
	case KGC_LOG_INTERIOR:
		if (record->a > 1)
			return -EINVAL;
		gc->space.flags &= ~KGC_HEAP_BASE_POINTERS;
		gc->space.flags |= record->a ? 0 : KGC_HEAP_BASE_POINTERS;
		sequel->widened = true;
		return 0;
	case KGC_LOG_DISPLACEMENT:
		if (record->a >= KGC_MAX_DISPLACEMENT)
			return -EINVAL;
		__set_bit(array_index_nospec(record->a, KGC_MAX_DISPLACEMENT),
			  gc->space.displacements);
		sequel->widened = true;
		return 0;
	case KGC_LOG_REMOVE:
		return kgc_table_remove(gc, record->flags % KGC_NR_TABLES, record->id);
	case KGC_LOG_ROOT:
		return add_roots(gc, KGC_TABLE_ROOTS, record);
	case KGC_LOG_LINK:
		if (record->b - gc->space.base < gc->space.reserved && record->b % sizeof(u64))
			return -EINVAL;
		kgc_table_remove(gc, KGC_TABLE_LINKS, record->id);
		return add_weak(gc, KGC_TABLE_LINKS, record);
	case KGC_LOG_FINALIZER:
		return add_weak(gc, KGC_TABLE_FINALIZERS, record);
	case KGC_LOG_UNIT:
	case KGC_LOG_GROUP:
		return add_roots(gc, KGC_TABLE_OWNERS, record);
	default:
		return 0;
	}
}

static int apply_all(struct kgc_gc *gc, struct kgc_safepoint *at, struct sequel *sequel)
{
	struct kgc_worker *worker = gc->workers[0];
	struct kgc_log_record *batch = (struct kgc_log_record *)worker->scratch;

	static_assert(sizeof(worker->scratch) == BATCH * sizeof(*batch));
	while (at->out_log_done < at->nr_log) {
		size_t count = min_t(u64, at->nr_log - at->out_log_done, BATCH);
		int err = kgc_os_read(batch, at->log + at->out_log_done * sizeof(*batch),
				      count * sizeof(*batch));

		for (size_t i = 0; !err && i < count; i++) {
			/* This one takes as long as its object is large. */
			if (batch[i].op == KGC_LOG_KIND && !kgc_worker_poll(worker))
				return -EINTR;
			err = apply(gc, &batch[i], sequel);
			at->out_log_done += !err;
		}
		if (err)
			return err;
		kgc_worker_count(worker, count);
		if (!kgc_worker_spend(worker, count))
			return -EINTR;
	}
	return 0;
}

int kgc_journal_apply(struct kgc_gc *gc, struct kgc_safepoint *at)
{
	struct sequel sequel = { .indexed = true };
	int err = apply_all(gc, at, &sequel);

	if (!sequel.indexed)
		kgc_names_revisit_gone(gc);
	if (sequel.widened) {
		kgc_space_wake_all(&gc->space);
		kgc_cards_merge(gc, KGC_SET_DIRTY, KGC_SET_OLD);
		kgc_cards_merge(gc, KGC_SET_WRITTEN, KGC_SET_OLD);
	}
	return err;
}
