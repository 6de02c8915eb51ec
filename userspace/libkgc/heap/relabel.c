// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Changing an object's kind. The collector has one kind for a whole block, so the library keeps one
 * for each slot. Only if the scans differ does the collector hear of it: a small block then gets a
 * callback kind, which looks each object's up.
 */
#include "libkgc/heap/heap.h"

#include <errno.h>

static void trace_mixed(struct kgc_visitor *visitor, void *start, size_t size, void *data)
{
	const struct kgc_heap *heap = data;
	struct kgc_object object;

	if (kgc_lookup(heap, start, &object) && heap->kinds[object.kind].scan != KGC_SCAN_NONE)
		kgc_visit_range(visitor, start, start + size, 0);
}

static int mixed_kind(struct kgc_heap *heap)
{
	int kind = (int)heap->mixed_kind;

	if (kind)
		return kind;
	kind = kgc_add_kind(heap, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK,
							.flags = KGC_KIND_SELF_CONTAINED,
							.trace = trace_mixed,
							.data = heap });
	if (kind >= 0) {
		heap->mixed_kind = kind;
		kgc_name_kind(heap, kind, "mixed kinds");
	}
	return kind;
}

static int change_scan(struct kgc_heap *heap, const struct lk_slot *slot, unsigned int kind)
{
	int block_kind = slot->size_class == KGC_CLASS_LARGE ? (int)kind : mixed_kind(heap);
	struct kgc_log_record record = { .op = KGC_LOG_KIND, .a = slot->block, .b = block_kind };

	if (block_kind < 0)
		return block_kind;
	return lk_vec_push(&heap->journal, record) ? 0 : lk_no_memory();
}

static struct lk_notes *label_slots(struct kgc_heap *heap, const struct lk_slot *slot,
				    unsigned int kind)
{
	unsigned int page = lk_page_in_chunk(slot->block);
	struct lk_notes *notes = lk_notes_make(heap, slot->block);

	if (notes && !notes->kinds)
		lk_store_release(&notes->kinds, lk_map(LK_CHUNK_SLOTS * sizeof(*notes->kinds)));
	if (!notes || !notes->kinds)
		return NULL;
	if (!lk_bit(notes->relabelled, page)) {
		for (unsigned int i = 0; i < lk_slots_in(slot->size_class); i++)
			lk_store(&notes->kinds[page * KGC_PAGE_SLOTS + i], kind);
		lk_assign_bit(notes->relabelled, page, true);
	}
	return notes;
}

static bool is_plain(const struct lk_kind *kind)
{
	return kind->scan <= KGC_SCAN_CONSERVATIVE && !kind->uncollectable;
}

static int set_kind(struct kgc_heap *heap, void *address, unsigned int kind)
{
	struct kgc_object object;
	struct lk_notes *notes;
	struct lk_slot slot;
	int error = 0;

	if (kind >= heap->nr_kinds)
		return lk_fail(-ENOENT, "cannot change an object's kind: the heap has no kind %u",
			       kind);
	if (!lk_lookup(heap, address, &object, &slot) || object.base != address)
		return lk_fail(-EINVAL, "cannot change a kind: no object starts at %p", address);
	if (heap->flags & KGC_HEAP_MOVING || !is_plain(&heap->kinds[kind]) ||
	    !is_plain(&heap->kinds[object.kind]))
		return lk_fail(-EINVAL, "only collectable pointer-free and conservative kinds can "
					"be exchanged, in a heap that does not move");
	if (kind == object.kind || heap->finalizing)
		return 0;

	notes = label_slots(heap, &slot, object.kind);
	if (!notes)
		return lk_no_memory();
	if (heap->kinds[kind].scan != heap->kinds[object.kind].scan)
		error = change_scan(heap, &slot, kind);
	if (error)
		return error;
	if (heap->kinds[kind].finalize)
		lk_note_finalizable(notes, slot.block);
	lk_store(&notes->kinds[slot.index], kind);
	return 0;
}

int kgc_set_kind(struct kgc_heap *heap, void *object, unsigned int kind)
{
	int error;

	lk_lock(heap);
	error = set_kind(heap, object, kind);
	lk_unlock(heap);
	return error;
}
