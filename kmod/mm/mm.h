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
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "base/stall.h"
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
 * struct kgc_piece - the words or the map of a chunk. loan.c has its states, and who changes them.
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
 * @part: which of its two pieces this is
 * @piece: the piece
 * @link: in its holds
 * @retired: in kgc_area.retired, once the heap has moved on to a copy
 * @lender: the hold of the heap's nearest ancestor that has one which is not revoked, or NULL
 * @lent: the heap must not write to it
 * @borrowed: another heap allocated it
 * @named: its pages name this heap's file
 * @revoked: the heap is lost, and no longer counts as a holder
 */
struct kgc_hold {
	struct kgc_os *os;
	u32 index;
	enum kgc_part part;
	struct kgc_piece *piece;
	struct list_head link;
	struct list_head retired;
	struct kgc_hold *lender;
	bool lent;
	bool borrowed;
	bool named;
	bool revoked;
};

/* How far a heap goes to end a loan. */
enum kgc_zeal {
	KGC_IF_FREE,
	KGC_BY_COPY,
	KGC_BY_FORCE,
};

/**
 * struct kgc_terms - on which the module itself asks for a loan to end
 * @zeal: how far to go
 * @ours: a page that the caller has a reference to, or NULL
 */
struct kgc_terms {
	enum kgc_zeal zeal;
	const struct page *ours;
};

/**
 * struct kgc_backing - the memory of one chunk
 * @index: the chunk
 * @holds: by enum kgc_part
 * @hidden: by enum kgc_part; it is not in the page tables, and is counted as resident by other
 *	    means. Under the lock of kgc_area.chunks.
 * @lock: covers the rest, which the kernel's callbacks change where they cannot sleep
 * @cards: frames whose writes have no dirty bit to show for them, or have lost it
 * @cold: the collector does not harvest it, and has to be told before a write can go unnoticed
 * @shut: a fork or the cooling has made all its entries read-only
 * @to_reopen: and it has been written since
 * @filling: entries are being made for its words
 * @discarded: frames that the owner has discarded. They have no entries until they are zeroed.
 * @rcu: for those callbacks
 */
struct kgc_backing {
	u32 index;
	struct kgc_hold *holds[KGC_NR_PARTS];
	bool hidden[KGC_NR_PARTS];

	spinlock_t lock;
	DECLARE_BITMAP(cards, KGC_CHUNK_FRAMES);
	bool cold;
	bool shut;
	bool to_reopen;
	bool filling;
	DECLARE_BITMAP(discarded, KGC_CHUNK_FRAMES);
	struct rcu_head rcu;
};

/* A mapping, by its offsets. */
struct kgc_extent {
	unsigned long start;
	unsigned long end;
	vm_flags_t flags;
};

/* In kgc_area.chunks: another holder has left. */
#define KGC_CHUNK_TO_REVIEW XA_MARK_0
/* And it was the one whose cgroup pays. */
#define KGC_CHUNK_TO_MOVE XA_MARK_1
/* It may have discarded frames. */
#define KGC_CHUNK_TO_ZERO XA_MARK_2

/**
 * struct kgc_area - a heap's memory and mappings
 * @base: where the owner sees it
 * @reserved: the most that the heap can grow to; the window starts there
 * @file: what the mappings hang on. It keeps the struct kgc_os but not the heap, so that a child's
 *	  inherited mappings do not keep its parent's memory.
 * @chunks: a struct kgc_backing for each committed chunk
 * @lock: written to change @chunks or their holds, and to fill page tables. Only a harvest fills
 *	  them as a reader, and no two harvest one chunk.
 * @nr_mappable: chunks that the mappings cover; under kgc_os.lock
 * @mapper: the thread that is making mappings of @file, which nobody else may
 * @moving: the mapping that an unfinished claim came to last; changed under kgc_os.lock and the mmap lock
 * @host: in a child that has not claimed its heap, the one whose file they are of; under @lock
 * @lodging: in the host's @lodgers
 * @lodgers: the heaps whose @host this is
 * @lodgers_lock: covers that list
 * @stirred: some chunk has stopped being cold since the collector last asked
 * @reopening: a thread has @reopen queued
 * @reopen: makes a shut chunk writable before that thread goes on
 * @filled: where a discard waits for kgc_backing.filling to end
 * @guarded: the mappings ask before a page becomes writable; changed under the mmap lock and @lock
 * @nr_lent: chunks whose words are lent; under @lock. While there are any it is @guarded.
 * @closed: it has no pages in any page table, and gets none; under @lock. The collector can set
 *	kgc_status.lost where it cannot take that lock, and this follows.
 * @loss_signal: as in struct kgc_ioc_loss_signal
 * @retired: holds of pieces that the collector may still be reading; under @lock
 * @settle: tidies up after loans
 * @notifier: tells what becomes of the address space; under kgc_os.lock
 */
struct kgc_area {
	unsigned long base;
	unsigned long reserved;
	struct file *file;
	struct xarray chunks;
	struct rw_semaphore lock;
	u32 nr_mappable;
	struct task_struct *mapper;
	struct kgc_extent moving;

	struct kgc_os *host;
	struct list_head lodging;
	struct list_head lodgers;
	spinlock_t lodgers_lock;

	atomic_t stirred;
	atomic_t reopening;
	struct callback_head reopen;
	wait_queue_head_t filled;

	bool guarded;
	u32 nr_lent;
	bool closed;
	u32 loss_signal;
	struct list_head retired;
	struct delayed_work settle;
	struct kgc_notifier *notifier;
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

static inline bool kgc_words_are_lent(const struct kgc_backing *backing)
{
	return backing->holds[KGC_PART_WORDS]->lent;
}

/* The heap's base, if @vma is where the module put it. */
static inline unsigned long kgc_vma_base(const struct vm_area_struct *vma)
{
	return vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT);
}

/* The window's mappings can never be written. */
static inline bool kgc_vma_is_of_words(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_MAYWRITE;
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
void kgc_hold_revoke(struct kgc_hold *hold);
bool kgc_hold_is_alone(struct kgc_hold *hold);
bool kgc_hold_is_mischarged(struct kgc_hold *hold);
struct kgc_os *kgc_hold_next_borrower(struct kgc_hold *hold);
unsigned int kgc_piece_next_pin(const struct kgc_piece *piece, unsigned int first, unsigned int end,
				const struct page *ours);

/* resident.c */
void kgc_resident_note(struct kgc_os *os, u32 index, enum kgc_part part, bool hidden);
void kgc_resident_note_all_hidden(struct kgc_os *os);
void kgc_resident_forget(struct kgc_os *os, struct kgc_backing *backing);
void kgc_resident_unmap(struct kgc_os *os, u32 index, enum kgc_part part, size_t skip, size_t size);
void kgc_resident_hide(struct kgc_os *os, u32 index, enum kgc_part part);
void kgc_resident_hide_all(struct kgc_os *os);

/* lodging.c */
void kgc_lodging_begin(struct kgc_os *os, struct kgc_os *host);
void kgc_lodging_end(struct kgc_os *os);
bool kgc_vma_maps(const struct vm_area_struct *vma, const struct kgc_os *os);
struct kgc_os *kgc_vma_get_heap(const struct vm_area_struct *vma, const struct mm_struct *mm);

/* writes.c */
bool kgc_writes_note(struct kgc_os *os, struct kgc_backing *backing, unsigned int frame);
void kgc_writes_keep(struct kgc_backing *backing, const unsigned long *frames);
void kgc_writes_take(struct kgc_backing *backing, unsigned long *frames, unsigned long *written);
void kgc_writes_stir(struct kgc_os *os, struct kgc_backing *backing);
void kgc_writes_shut(struct kgc_backing *backing, bool cool);
void kgc_writes_open(struct kgc_os *os, struct kgc_backing *backing);
bool kgc_writes_are_cold(struct kgc_backing *backing);
bool kgc_writes_want_reopening(struct kgc_backing *backing);

/* discard.c */
void kgc_discard_note(struct kgc_os *os, unsigned long start, unsigned long end);
void kgc_discard_copy(struct kgc_backing *to, struct kgc_backing *from);
bool kgc_discard_begin_fill(struct kgc_backing *backing);
void kgc_discard_end_fill(struct kgc_os *os, struct kgc_backing *backing);

/* entries.c */
int kgc_entries_fill(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part,
		     size_t skip, size_t size);
int kgc_entries_show(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part);
void kgc_entries_allow_writes(struct kgc_os *os, struct kgc_backing *backing);
void kgc_entries_reopen(struct kgc_os *os, struct kgc_backing *backing);
bool kgc_entries_find_dirty(struct kgc_os *os, struct kgc_backing *backing, unsigned long *dirty);
bool kgc_entries_are_protected(struct kgc_os *os, struct kgc_backing *backing);

/* harvest.c */
void kgc_harvest_protect(struct kgc_os *os);
void kgc_harvest_protect_chunk(struct kgc_os *os, struct kgc_backing *backing);
/* "helper" or "unmap": the same for every heap. */
const char *kgc_harvest_name(void);

/* cold.c */
bool kgc_dirty_folio(struct address_space *mapping, struct folio *folio);
void kgc_cold_stir_range(struct kgc_os *os, unsigned long start, unsigned long end);

/* guard.c */
void kgc_guard_lodger(struct vm_area_struct *vma);
void kgc_guard_for_fork(struct kgc_os *os);
void kgc_guard_update(struct kgc_os *os);
void kgc_guard_drop_if_needless(struct kgc_os *os);
const char *kgc_guard_name(struct vm_area_struct *vma);

/* backing.c */
struct kgc_backing *kgc_backing_new(u32 index);
int kgc_backing_insert(struct kgc_os *os, struct kgc_backing *backing);
void kgc_backing_free(struct kgc_backing *backing);

/* loss.c */
void kgc_loss_close(struct kgc_os *os);
void kgc_loss_inflict(struct kgc_os *os);
bool kgc_loss_tell(struct kgc_os *os);

/* loan.c */
void kgc_loan_mark(struct kgc_hold *hold, bool lent);
void kgc_loan_end(struct kgc_os *os, u32 index, const struct page *ours);

/* settle.c */
void kgc_settle(struct work_struct *work);
void kgc_settle_retired(struct kgc_os *os);

/* notifier.c */
int kgc_notifier_register(struct kgc_os *os, bool in_fork);
void kgc_notifier_unregister(struct kgc_os *os);

/* fault.c */
vm_fault_t kgc_fault_on_absent(struct vm_fault *vmf);
vm_fault_t kgc_fault_on_write(struct vm_fault *vmf);

/* vma.c */
extern const struct vm_operations_struct kgc_plain_ops, kgc_guarded_ops;
void kgc_vma_init(struct vm_area_struct *vma, struct kgc_os *os);
/* A reference to the caller's heap at @base, or an ERR_PTR(). */
struct kgc_os *kgc_vma_find_heap(u64 base);

/* file.c */
struct file *kgc_file_create(struct kgc_os *os);
struct file *kgc_file_another(struct kgc_os *os, const struct file_operations *fops);

/* area.c */
int kgc_area_check_range(const struct kgc_ioc_create *arg);
/* Call kgc_area_destroy() even if this fails. */
int kgc_area_init(struct kgc_os *os, u64 base, u64 reserved);
void kgc_area_destroy(struct kgc_os *os);
int kgc_area_map(struct kgc_os *os);
int kgc_area_cover(struct kgc_os *os, u32 index);
void kgc_area_catch_up(struct kgc_os *os);

#endif
