/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A heap's memory. The heap and its window form one file, in which an offset is the distance from
 * the heap's base.
 */
#ifndef KGC_MM_MM_H
#define KGC_MM_MM_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/rwsem.h>
#include <linux/xarray.h>

#include "gc/base/platform.h"

/* Charged to the memory cgroup, and failing rather than calling the OOM killer. */
#define KGC_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* A "frame" is a page of the CPU's size, which holds one or more of the collector's pages. */
#define KGC_CHUNK_FRAMES ((unsigned int)(KGC_CHUNK_SIZE >> PAGE_SHIFT))
#define KGC_FRAME_PAGES ((unsigned int)(PAGE_SIZE >> KGC_PAGE_SHIFT))
#define KGC_MAP_BYTES PAGE_ALIGN(sizeof(struct kgc_map))

static_assert(PAGE_SIZE >= KGC_PAGE_SIZE && KGC_MAP_STRIDE % PAGE_SIZE == 0);
static_assert(KGC_MAP_BYTES <= KGC_MAP_STRIDE && sizeof(struct kgc_status) <= PAGE_SIZE);

/**
 * struct kgc_backing - the memory of one chunk
 * @memory: its kernel addresses
 * @cards: frames whose writes have no dirty bit to show for them, or have lost it
 * @rcu: for kgc_dirty_folio()
 */
struct kgc_backing {
	struct kgc_memory memory;
	DECLARE_BITMAP(cards, KGC_CHUNK_FRAMES);
	struct rcu_head rcu;
};

/**
 * struct kgc_area - a heap's memory and mappings
 * @base: where the owner sees it
 * @reserved: the most that the heap can grow to; the window starts there
 * @file: what the mappings hang on. It does not hold the heap, so that a child's inherited
 *	  mappings do not keep its parent's memory.
 * @chunks: a struct kgc_backing for each committed chunk
 * @lock: written to change @chunks, read to fill page tables from it
 * @nr_mappable: chunks that the mappings cover, or will once @mapped; under kgc_os.lock
 * @mapped: whether the owner's mappings are of @file; under kgc_os.lock
 * @child_mm: the latest fork's address space, held by mmgrab(); under the mmap lock
 * @child: the copy made for it, or NULL; valid only during that fork
 */
struct kgc_area {
	unsigned long base;
	unsigned long reserved;
	struct file *file;
	struct xarray chunks;
	struct rw_semaphore lock;
	u32 nr_mappable;
	bool mapped;
	struct mm_struct *child_mm;
	struct kgc_os *child;
};

static inline unsigned long kgc_chunk_offset(u32 index)
{
	return (unsigned long)index << KGC_CHUNK_SHIFT;
}

static inline unsigned long kgc_map_offset(const struct kgc_area *area, u32 index)
{
	return area->reserved + KGC_MAP_OFFSET(index);
}

/* area.c */
int kgc_area_check_range(const struct kgc_ioc_create *arg);
/* Call kgc_area_destroy() even if this fails. */
int kgc_area_init(struct kgc_os *os, u64 base, u64 reserved);
void kgc_area_destroy(struct kgc_os *os);
struct file *kgc_area_new_file(struct kgc_os *os, const char *name,
			       const struct file_operations *fops);
int kgc_area_map(struct kgc_os *os);
int kgc_area_cover(struct kgc_os *os, u32 index);

/* vma.c */
extern const struct vm_operations_struct kgc_vm_ops;
bool kgc_vma_is_at(struct kgc_os *os, unsigned long address);
/* A reference to the caller's heap at @base, or an ERR_PTR(). */
struct kgc_os *kgc_vma_find_heap(u64 base);
void kgc_vma_populate(struct kgc_os *os, unsigned long offset, void *memory, size_t size);

/* memory.c */
void *kgc_frames_alloc(size_t size);
void kgc_frames_free(void *memory, size_t size);
struct page *kgc_frame_at(const void *memory);
void *kgc_headroom_hold(size_t size);
void kgc_headroom_drop(void *held);

static inline struct folio *kgc_folio_at(const struct kgc_backing *backing, unsigned int frame)
{
	return page_folio(kgc_frame_at((void *)backing->memory.words + frame * PAGE_SIZE));
}

/* harvest.c */
bool kgc_dirty_folio(struct address_space *mapping, struct folio *folio);
/* "helper" or "unmap": the same for every heap. */
const char *kgc_harvest_name(void);

#endif
