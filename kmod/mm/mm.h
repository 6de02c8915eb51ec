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
#include <linux/workqueue.h>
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
 * struct kgc_piece - the words or the map of a chunk. Nobody writes to one that has several holders.
 * @memory: its kernel address
 * @size: its length
 * @lock: covers @holds, and each one's lender and revocation
 * @holds: oldest first
 * @payer: the memory cgroup that it is charged to; only ever compared
 * @seen: a borrower has mapped it, and so may have left I/O on it
 */
struct kgc_piece {
	void *memory;
	size_t size;
	spinlock_t lock;
	struct list_head holds;
	const struct mem_cgroup *payer;
	bool seen;
};

/**
 * struct kgc_hold - one heap's use of a piece
 * @os: the heap
 * @index: the chunk
 * @piece: the piece
 * @link: in its holds
 * @retired: in kgc_area.retired, once the heap has moved on to a copy
 * @lender: the hold of the heap's nearest ancestor that has one, or NULL
 * @lent: the heap must not write to it; under kgc_area.lock
 * @borrowed: another heap allocated it
 * @named: its pages name this heap's file
 * @revoked: the heap is lost, and no longer counts as a holder
 */
struct kgc_hold {
	struct kgc_os *os;
	u32 index;
	struct kgc_piece *piece;
	struct list_head link;
	struct list_head retired;
	struct kgc_hold *lender;
	bool lent;
	bool borrowed;
	bool named;
	bool revoked;
};

enum kgc_warmth {
	KGC_WARM,
	KGC_STIRRING,
	KGC_COLD,
};

/**
 * struct kgc_backing - the memory of one chunk
 * @index: the chunk
 * @holds: by enum kgc_part; under kgc_area.lock
 * @hidden: by enum kgc_part; it is not in the page tables, and is counted as resident by other
 *	    means. Under the lock of kgc_area.chunks.
 * @warm: it had been written when the latest fork protected it
 * @warmth: an enum kgc_warmth. While it is cold, every write to it will call kgc_dirty_folio() or end in kgc_cold_stir()
 * @to_reopen: it was cold, and its entries are still read-only
 * @cards: frames whose writes have no dirty bit to show for them, or have lost it
 * @rcu: for kgc_dirty_folio()
 */
struct kgc_backing {
	u32 index;
	struct kgc_hold *holds[KGC_NR_PARTS];
	bool hidden[KGC_NR_PARTS];
	bool warm;
	atomic_t warmth;
	bool to_reopen;
	DECLARE_BITMAP(cards, KGC_CHUNK_FRAMES);
	struct rcu_head rcu;
};

/* In kgc_area.chunks: another holder has left. */
#define KGC_CHUNK_TO_REVIEW XA_MARK_0
/* And it was the one whose cgroup pays. */
#define KGC_CHUNK_TO_MOVE XA_MARK_1

/**
 * struct kgc_area - a heap's memory and mappings
 * @base: where the owner sees it
 * @reserved: the most that the heap can grow to; the window starts there
 * @file: what the mappings hang on. It keeps the struct kgc_os but not the heap, so that a child's
 *	  inherited mappings do not keep its parent's memory.
 * @chunks: a struct kgc_backing for each committed chunk
 * @lock: written to change @chunks or their holds, read to use them
 * @nr_mappable: chunks that the mappings cover, or will once claimed; under kgc_os.lock
 * @host: in a child that has not claimed its heap, the one whose file they are of; under @lock
 * @lodging: in the host's @lodgers
 * @lodgers: the heaps whose @host this is
 * @lodgers_lock: covers that list
 * @stirred: some chunk has stopped being cold since the collector last asked
 * @reopening: a thread has @reopen queued
 * @reopen: makes such chunks writable before that thread goes on
 * @guarded: the mappings ask before a page becomes writable; under the mmap lock
 * @lost: it has no pages in any page table, and gets none; under @lock
 * @loss_signal: as in struct kgc_ioc_loss_signal
 * @retired: holds of pieces that the collector may still be reading; under @lock
 * @settle: tidies up after loans
 * @exit_watch: tells when the address space ends; under kgc_os.lock
 * @child_mm: the latest fork's address space, held by mmgrab(); under the mmap lock
 * @child: the heap made for it, or NULL; valid only during that fork
 */
struct kgc_area {
	unsigned long base;
	unsigned long reserved;
	struct file *file;
	struct xarray chunks;
	struct rw_semaphore lock;
	u32 nr_mappable;

	struct kgc_os *host;
	struct list_head lodging;
	struct list_head lodgers;
	spinlock_t lodgers_lock;

	atomic_t stirred;
	atomic_t reopening;
	struct callback_head reopen;

	bool guarded;
	bool lost;
	u32 loss_signal;
	struct list_head retired;
	struct delayed_work settle;
	struct kgc_exit_watch *exit_watch;
	struct mm_struct *child_mm;
	struct kgc_os *child;
};

#define kgc_for_each_part(part) for (enum kgc_part part = 0; part < KGC_NR_PARTS; part++)

static inline unsigned long kgc_chunk_offset(u32 index)
{
	return (unsigned long)index << KGC_CHUNK_SHIFT;
}

static inline unsigned long kgc_map_offset(const struct kgc_area *area, u32 index)
{
	return area->reserved + KGC_MAP_OFFSET(index);
}

static inline unsigned long kgc_part_offset(const struct kgc_area *area, u32 index,
					    enum kgc_part part)
{
	return part == KGC_PART_WORDS ? kgc_chunk_offset(index) : kgc_map_offset(area, index);
}

static inline size_t kgc_part_size(enum kgc_part part)
{
	return part == KGC_PART_WORDS ? KGC_CHUNK_SIZE : KGC_MAP_BYTES;
}

static inline void *kgc_part_memory(const struct kgc_backing *backing, enum kgc_part part)
{
	return backing->holds[part]->piece->memory;
}

static inline struct kgc_memory kgc_memory_of(const struct kgc_backing *backing)
{
	return (struct kgc_memory){ .words = kgc_part_memory(backing, KGC_PART_WORDS),
				    .map = kgc_part_memory(backing, KGC_PART_MAP) };
}

/* memory.c */
void *kgc_frames_alloc(size_t size, bool zeroed);
void kgc_frames_free(void *memory, size_t size);
struct page *kgc_frame_at(const void *memory);
void *kgc_headroom_hold(struct mem_cgroup *memcg, size_t size);
void kgc_headroom_drop(void *held);
struct mem_cgroup *kgc_memcg_get(struct kgc_os *os);

/* piece.c */
struct kgc_hold *kgc_hold_new(struct kgc_os *os, u32 index, enum kgc_part part,
			      const struct kgc_piece *original);
struct kgc_hold *kgc_hold_borrow(struct kgc_os *os, struct kgc_hold *lender);
void kgc_hold_drop(struct kgc_hold *hold);
void kgc_hold_name(struct kgc_hold *hold);
bool kgc_hold_is_alone(struct kgc_hold *hold);
bool kgc_hold_is_mischarged(struct kgc_hold *hold);
struct kgc_os *kgc_hold_next_borrower(struct kgc_hold *hold);
bool kgc_piece_is_pinned(const struct kgc_piece *piece, unsigned int first, unsigned int end,
			 const struct page *ours);

/* resident.c */
void kgc_resident_note(struct kgc_os *os, u32 index, enum kgc_part part, bool hidden);
void kgc_resident_note_all_hidden(struct kgc_os *os);
void kgc_resident_forget(struct kgc_os *os, struct kgc_backing *backing);
void kgc_resident_unmap(struct kgc_os *os, u32 index, enum kgc_part part, size_t skip, size_t size);
void kgc_resident_hide(struct kgc_os *os, u32 index, enum kgc_part part);
void kgc_resident_hide_all(struct kgc_os *os);
void kgc_lodging_begin(struct kgc_os *os, struct kgc_os *host);
void kgc_lodging_end(struct kgc_os *os);

/* entries.c */
int kgc_entries_fill(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part,
		     size_t skip, size_t size);
int kgc_entries_show(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part);
void kgc_entries_allow_writes(struct kgc_os *os, struct kgc_backing *backing, size_t skip,
			      size_t size);
bool kgc_entries_find_dirty(struct kgc_os *os, struct kgc_backing *backing, unsigned long *dirty);
bool kgc_entries_are_protected(struct kgc_os *os, struct kgc_backing *backing);

/* chunk.c */
int kgc_chunk_insert(struct kgc_os *os, struct kgc_backing *backing);
void kgc_chunk_free(struct kgc_backing *backing);

/* harvest.c */
bool kgc_dirty_folio(struct address_space *mapping, struct folio *folio);
void kgc_harvest_protect(struct kgc_os *os);
void kgc_harvest_protect_chunk(struct kgc_os *os, struct kgc_backing *backing);
void kgc_harvest_take_cards(struct kgc_backing *backing, unsigned long *written);
/* "helper" or "unmap": the same for every heap. */
const char *kgc_harvest_name(void);

/* cold.c */
bool kgc_cold_stir(struct kgc_os *os, struct kgc_backing *backing);
void kgc_cold_written(struct kgc_os *os, struct kgc_backing *backing);
void kgc_cold_reopen(struct kgc_os *os, struct kgc_backing *backing);
int kgc_vma_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		     unsigned long flags);

/* loan.c */
void kgc_loan_mark(struct kgc_hold *hold, bool lent);
bool kgc_loan_take_back(struct kgc_os *os, u32 index, enum kgc_part part, const struct page *ours);
void kgc_loan_lose(struct kgc_os *os);
bool kgc_loan_tell_loss(struct kgc_os *os);

/* settle.c */
void kgc_settle(struct work_struct *work);
void kgc_settle_retired(struct kgc_os *os);

/* exit.c */
int kgc_exit_watch(struct kgc_os *os);
void kgc_exit_unwatch(struct kgc_os *os);

/* fault.c */
vm_fault_t kgc_vma_fault(struct vm_fault *vmf);
vm_fault_t kgc_vma_page_mkwrite(struct vm_fault *vmf);

/* vma.c */
void kgc_vma_init(struct vm_area_struct *vma, struct kgc_os *os);
bool kgc_vma_belongs_to(const struct vm_area_struct *vma, const struct kgc_os *os);
bool kgc_vma_maps(const struct vm_area_struct *vma, const struct kgc_os *os);
/* A reference to the caller's heap at @base, or an ERR_PTR(). */
struct kgc_os *kgc_vma_find_heap(u64 base);
void kgc_vma_guard_all(struct kgc_os *os, bool guarded);

/* area.c */
int kgc_area_check_range(const struct kgc_ioc_create *arg);
/* Call kgc_area_destroy() even if this fails. */
int kgc_area_init(struct kgc_os *os, u64 base, u64 reserved);
void kgc_area_destroy(struct kgc_os *os);
struct file *kgc_area_new_file(struct kgc_os *os, const char *name,
			       const struct file_operations *fops);
int kgc_area_map(struct kgc_os *os);
int kgc_area_cover(struct kgc_os *os, u32 index);

#endif
