// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Committing and releasing chunks. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "heap.h"

#define CHUNK_COST (KGC_CHUNK_SIZE + KGC_MAP_BYTES)

static void free_backing(struct kgc_backing *backing)
{
	kgc_frames_free(backing->memory.words, KGC_CHUNK_SIZE);
	kgc_frames_free(backing->memory.map, KGC_MAP_BYTES);
	kfree_rcu(backing, rcu);
}

static struct kgc_backing *alloc_backing(void)
{
	void *headroom = kgc_headroom_hold(CHUNK_COST);
	struct kgc_backing *backing;

	if (IS_ERR(headroom))
		return NULL;
	backing = kzalloc(sizeof(*backing), KGC_GFP);
	if (backing)
		backing->memory.words = kgc_frames_alloc(KGC_CHUNK_SIZE);
	if (backing && backing->memory.words)
		backing->memory.map = kgc_frames_alloc(KGC_MAP_BYTES);
	kgc_headroom_drop(headroom);

	if (backing && !backing->memory.map) {
		free_backing(backing);
		return NULL;
	}
	return backing;
}

/* Pages that name their file can hold shared futexes, and report to kgc_dirty_folio(). */
static void adopt_frames(struct kgc_area *area, struct kgc_backing *backing, u32 index)
{
	for (unsigned int frame = 0; frame < KGC_CHUNK_FRAMES; frame++) {
		struct folio *folio = kgc_folio_at(backing, frame);

		folio->mapping = area->file->f_mapping;
		folio->index = (pgoff_t)index * KGC_CHUNK_FRAMES + frame;
	}
}

static void disown_frames(struct kgc_backing *backing)
{
	for (unsigned int frame = 0; frame < KGC_CHUNK_FRAMES; frame++) {
		struct folio *folio = kgc_folio_at(backing, frame);

		/* Whoever still pins the page locks it to dirty it, and must not find the heap. */
		folio_lock(folio);
		folio->mapping = NULL;
		folio_unlock(folio);
	}
}

static void unmap(struct kgc_area *area, unsigned long offset, size_t size)
{
	unmap_mapping_range(area->file->f_mapping, offset, size, true);
}

/* Fills the page tables now, so that the owner takes no faults. */
static void show(struct kgc_os *os, struct kgc_backing *backing, u32 index)
{
	unsigned long map_offset = kgc_map_offset(&os->area, index);

	/* The zero page may have stood in for the map. */
	unmap(&os->area, map_offset, KGC_MAP_BYTES);

	if (mmap_read_lock_killable(os->mm))
		return;
	kgc_vma_populate(os, kgc_chunk_offset(index), backing->memory.words, KGC_CHUNK_SIZE);
	kgc_vma_populate(os, map_offset, backing->memory.map, KGC_MAP_BYTES);
	mmap_read_unlock(os->mm);
}

int kgc_os_commit(struct kgc_os *os, u32 index, bool dense, struct kgc_memory *memory)
{
	struct kgc_area *area = &os->area;
	struct kgc_backing *backing;
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;
	if (!kgc_quota_charge(os->quota, KGC_QUOTA_BYTES, CHUNK_COST))
		return -EDQUOT;
	err = kgc_area_cover(os, index);
	if (err)
		goto refund;
	backing = alloc_backing();
	if (!backing) {
		err = -ENOMEM;
		goto refund;
	}
	adopt_frames(area, backing, index);

	down_write(&area->lock);
	err = xa_insert(&area->chunks, index, backing, KGC_GFP);
	up_write(&area->lock);
	if (err)
		goto free;

	if (area->mapped)
		show(os, backing, index);
	*memory = backing->memory;
	cond_resched();
	return 0;

free:
	disown_frames(backing);
	free_backing(backing);
refund:
	kgc_quota_refund(os->quota, KGC_QUOTA_BYTES, CHUNK_COST);
	return err;
}

void kgc_os_release(struct kgc_os *os, u32 index)
{
	struct kgc_area *area = &os->area;
	struct kgc_backing *backing;

	down_write(&area->lock);
	backing = xa_erase(&area->chunks, index);
	up_write(&area->lock);
	if (WARN_ON_ONCE(!backing))
		return;

	/* A dying heap has no mappings; any that are left on its file are its children's. */
	if (kref_read(&os->ref)) {
		unmap(area, kgc_chunk_offset(index), KGC_CHUNK_SIZE);
		unmap(area, kgc_map_offset(area, index), KGC_MAP_BYTES);
	}
	disown_frames(backing);
	free_backing(backing);
	kgc_quota_refund(os->quota, KGC_QUOTA_BYTES, CHUNK_COST);
	cond_resched();
}

bool kgc_os_pinned(struct kgc_os *os, u32 index, u32 first_page, u32 nr_pages)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	unsigned int end = DIV_ROUND_UP(first_page + nr_pages, KGC_FRAME_PAGES);

	for (unsigned int frame = first_page / KGC_FRAME_PAGES; frame < end; frame++) {
		struct folio *folio = kgc_folio_at(backing, frame);

		/* One reference is ours, and one is the owner's page table's. */
		if (folio_ref_count(folio) > 1 + folio_mapped(folio))
			return true;
	}
	return false;
}
