// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The log that a safepoint hands to the collector. Frees come last in it, so that every entry they
 * end is known by then, and no later record names one.
 */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"

#include <errno.h>

bool lk_journal_add(struct kgc_heap *heap, enum kgc_log_op op, uint64_t address)
{
	struct kgc_log_record record = { .op = op, .a = address };

	return lk_vec_push(&heap->journal, record);
}

int lk_add_displacement(struct kgc_heap *heap, size_t offset)
{
	bool added;

	if (offset >= KGC_MAX_DISPLACEMENT)
		return lk_fail(-EINVAL, "a displacement must be below %d, and %zu is not",
			       KGC_MAX_DISPLACEMENT, offset);
	lk_lock(heap);
	added = lk_journal_add(heap, KGC_LOG_DISPLACEMENT, offset);
	lk_unlock(heap);
	return added ? 0 : lk_no_memory();
}

int lk_set_interior(struct kgc_heap *heap, bool on)
{
	bool added;

	lk_lock(heap);
	added = lk_journal_add(heap, KGC_LOG_INTERIOR, on);
	lk_unlock(heap);
	return added ? 0 : lk_no_memory();
}

/* It goes into the journal when that is sealed, so this cannot fail. */
void lk_rely_on(struct kgc_heap *heap, enum kgc_reliance reliance)
{
	heap->reliance = heap->reliance ?: reliance;
}

static bool add_reliance(struct kgc_heap *heap)
{
	return heap->reliance == lk_load(&heap->status->reliance) ||
	       lk_journal_add(heap, KGC_LOG_RELY, heap->reliance);
}

int lk_journal_seal(struct kgc_heap *heap, struct kgc_safepoint *at)
{
	struct lk_vec *journal = &heap->journal;
	uint64_t *address;
	size_t nr_freed;

	for (struct lk_thread *thread = heap->world.threads; thread; thread = thread->next) {
		if (!lk_runs_retire(lk_allocator_of(thread)))
			return lk_no_memory();
	}
	if (!lk_runs_retire(&heap->common) || !lk_pools_retire(heap) || !lk_spares_retire(heap) ||
	    !add_reliance(heap))
		return lk_no_memory();
	for (int table = 0; table < KGC_NR_TABLES; table++) {
		if (!lk_registry_flush(&heap->registries[table], journal))
			return lk_no_memory();
	}

	nr_freed = lk_vec_len(&heap->freed, uint64_t);
	if (!lk_vec_reserve(journal, journal->used + nr_freed * sizeof(struct kgc_log_record)))
		return lk_no_memory();
	lk_vec_for_each(address, &heap->freed)
		lk_journal_add(heap, KGC_LOG_FREE, *address);

	at->log = (uintptr_t)journal->data;
	at->nr_log = lk_vec_len(journal, struct kgc_log_record);
	return 0;
}

/* A record that can never be applied would fail every pause from now on. */
static void refuse(struct kgc_heap *heap, const struct kgc_log_record *record, int error)
{
	static const struct {
		const char *name;
		enum kgc_table_id table;
	} entries[] = {
		[KGC_LOG_ROOT] = { "root range at", KGC_TABLE_ROOTS },
		[KGC_LOG_LINK] = { "weak link to", KGC_TABLE_LINKS },
		[KGC_LOG_FINALIZER] = { "finalizer of", KGC_TABLE_FINALIZERS },
		[KGC_LOG_UNIT] = { "code unit at", KGC_TABLE_OWNERS },
		[KGC_LOG_GROUP] = { "metadata group at", KGC_TABLE_OWNERS },
		[KGC_LOG_KIND] = {},
	};
	struct lk_registry *registry = &heap->registries[entries[record->op].table];
	struct lk_entry *entry;

	if (!entries[record->op].name) {
		lk_set_error(error, "the collector refused log operation %u on %#llx", record->op,
			     record->a);
		return;
	}
	lk_set_error(error, "the collector refused the %s %#llx, which is now withdrawn: %s",
		     entries[record->op].name, record->a,
		     error == -ENOSPC ? "the heap is at a KGC_MAX_* limit" :
					"it reaches outside the address space");
	entry = lk_registry_entry(registry, record->id);
	if (entry->op == record->op && entry->a == record->a)
		lk_registry_forget(registry, entry);
}

bool lk_journal_settle(struct kgc_heap *heap, const struct kgc_safepoint *at, int error)
{
	const struct kgc_log_record *records = heap->journal.data;
	size_t first_free = at->nr_log - lk_vec_len(&heap->freed, uint64_t);
	size_t done = at->out_log_done;
	bool refused = done < at->nr_log && (error == -EINVAL || error == -ENOENT ||
					     error == -EEXIST || error == -ENOSPC);

	if (refused)
		refuse(heap, &records[done++], error);
	if (done >= first_free) {
		lk_frees_taken(heap, done - first_free);
		lk_vec_consume(&heap->journal, heap->journal.used);
	} else {
		heap->journal.used = first_free * sizeof(*records);
		lk_vec_consume(&heap->journal, done * sizeof(*records));
	}
	return refused;
}
