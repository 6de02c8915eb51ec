// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap's file, and its place in the owner's address space. The mappings grow with the heap, since
 * a core dump visits every page of them, committed or not, and RLIMIT_AS counts it.
 */
#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/fadvise.h>
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "heap.h"
#include "ioctl.h"

#define MIN_EXTENT_CHUNKS 8

/*
 * The harvest stops at a private or read-only mapping of the heap, so only map_extent() gets past
 * this. Others can try: remap_file_pages() finds the file through a mapping.
 */
static int area_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (READ_ONCE(file->private_data) != current)
		return -EPERM;
	kgc_vma_init(vma, file_inode(file)->i_private);
	return 0;
}

/*
 * madvise() has dropped the mmap lock. In the child of a fork @file is still the parent's, whose
 * heap may be gone, so the file knows its place by itself: f_pos is the base, and i_size is where
 * the window starts.
 */
static int area_fadvise(struct file *file, loff_t offset, loff_t length, int advice)
{
	struct kgc_os *os;

	if (advice != POSIX_FADV_WILLNEED || offset != i_size_read(file_inode(file)) ||
	    length != PAGE_SIZE || !current->mm || in_compat_syscall())
		return 0;
	os = kgc_vma_find_heap(file->f_pos);
	if (!IS_ERR(os)) {
		kgc_mailbox_serve(os);
		kgc_heap_put(os);
	}
	return 0;
}

/* Lodgers use the struct after its heap has ended. */
static int area_release(struct inode *inode, struct file *file)
{
	struct kgc_os *os = inode->i_private;

	kfree_rcu(os, rcu);
	return 0;
}

static const struct file_operations area_fops = {
	.owner = THIS_MODULE,
	.release = area_release,
	.mmap = area_mmap,
	.fadvise = area_fadvise,
};

static const struct address_space_operations area_aops = {
	.dirty_folio = kgc_dirty_folio,
};

/* Consumes a reference to @inode. */
static struct file *new_file(struct inode *inode, struct vfsmount *mnt, const char *name,
			     const struct file_operations *fops)
{
	struct file *file = alloc_file_pseudo(inode, mnt, name, O_RDWR, fops);

	if (IS_ERR(file))
		iput(inode);
	else
		__module_get(fops->owner);
	return file;
}

struct file *kgc_area_new_file(struct kgc_os *os, const char *name,
			       const struct file_operations *fops)
{
	struct file *file = os->area.file;

	ihold(file_inode(file));
	return new_file(file_inode(file), file->f_path.mnt, name, fops);
}

/*
 * The inode goes on the kernel's own anonymous file system. With one of ours, the last close could
 * unmount it just after letting go of the module.
 */
static struct file *create_file(struct kgc_os *os)
{
	static const struct file_operations no_fops = { .owner = THIS_MODULE };
	struct file *file, *sibling = anon_inode_getfile("[kgc]", &no_fops, NULL, O_RDONLY);
	struct inode *inode;

	if (IS_ERR(sibling))
		return sibling;
	inode = alloc_anon_inode(file_inode(sibling)->i_sb);
	if (IS_ERR(inode)) {
		file = ERR_CAST(inode);
	} else {
		inode->i_private = os;
		inode->i_mapping->a_ops = &area_aops;
		/* By default a core dump includes a shared mapping only if its file has no name. */
		clear_nlink(inode);
		file = new_file(inode, sibling->f_path.mnt, "[kgc-heap]", &area_fops);
	}
	fput(sibling);
	return file;
}

/* Each extent is two mappings, so they grow in length; but under a limit, hardly at all. */
static u32 extent_end(const struct kgc_area *area, u32 index)
{
	u32 ahead = rlimit(RLIMIT_AS) == RLIM_INFINITY ? MIN_EXTENT_CHUNKS + index / 4 :
							 1 + index / 64;

	return min_t(u32, index + ahead, area->reserved >> KGC_CHUNK_SHIFT);
}

int kgc_area_init(struct kgc_os *os, u64 base, u64 reserved)
{
	struct kgc_area *area = &os->area;
	struct file *file;

	area->base = base;
	area->reserved = reserved;
	area->nr_mappable = extent_end(area, 0);
	xa_init_flags(&area->chunks, XA_FLAGS_ACCOUNT);
	init_rwsem(&area->lock);
	INIT_LIST_HEAD(&area->lodgers);
	spin_lock_init(&area->lodgers_lock);
	INIT_LIST_HEAD(&area->retired);
	INIT_DELAYED_WORK(&area->settle, kgc_settle);

	os->status = kgc_frames_alloc(PAGE_SIZE, true);
	if (!os->status)
		return -ENOMEM;
	file = create_file(os);
	if (IS_ERR(file))
		return PTR_ERR(file);
	file->f_pos = base;
	i_size_write(file_inode(file), reserved);
	area->file = file;
	return 0;
}

/* Leaves the file to the caller. */
void kgc_area_destroy(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;

	WARN_ON_ONCE(!xa_empty(&area->chunks));
	kgc_settle_retired(os);
	/* With no holds left, no other heap can start it again. */
	cancel_delayed_work_sync(&area->settle);
	kgc_exit_unwatch(os);
	kgc_lodging_end(os);
	xa_destroy(&area->chunks);
	kgc_frames_free(os->status, PAGE_SIZE);
	if (area->child_mm)
		mmdrop(area->child_mm);
}

static bool is_placeholder(struct vm_area_struct *vma)
{
	return vma_is_anonymous(vma) && !(vma->vm_flags & (VM_WRITE | VM_EXEC));
}

static bool is_reserved(unsigned long start, unsigned long end)
{
	VMA_ITERATOR(vmi, current->mm, start);
	struct vm_area_struct *vma;

	for_each_vma_range(vmi, vma, end) {
		if (vma->vm_start > start || !is_placeholder(vma) || vma_is_accessible(vma))
			break;
		start = vma->vm_end;
	}
	return start >= end;
}

int kgc_area_check_range(const struct kgc_ioc_create *arg)
{
	u64 base = arg->base, reserved = arg->reserved, end;
	bool good;

	if (!base || !reserved || reserved > KGC_MAX_RESERVED ||
	    !IS_ALIGNED(base | reserved, KGC_CHUNK_SIZE) ||
	    check_add_overflow(base, KGC_SPAN(reserved), &end) || end > TASK_SIZE)
		return -EINVAL;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	if (arg->flags & KGC_HEAP_UNRESERVED)
		good = !find_vma_intersection(current->mm, base, end);
	else
		good = is_reserved(base, end);
	mmap_read_unlock(current->mm);
	return good ? 0 : -EINVAL;
}

/*
 * Returns the flag to map with, or an error if the owner has put something of its own in the way. A
 * failed mmap may leave a gap in a reservation.
 */
static int choose_fixing(struct kgc_os *os, unsigned long start, unsigned long end)
{
	VMA_ITERATOR(vmi, os->mm, start);
	bool unreserved = os->flags & KGC_HEAP_UNRESERVED;
	int flag = MAP_FIXED_NOREPLACE;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(os->mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, end) {
		if ((unreserved || !is_placeholder(vma)) && !kgc_vma_belongs_to(vma, os))
			break;
		flag = MAP_FIXED;
	}
	mmap_read_unlock(os->mm);
	if (vma)
		return unreserved ? -ENOMEM : -EFAULT;
	return flag;
}

/* Maps the offsets from @start to @end: the heap's own file, or zeroes if @file is NULL. */
static int map_extent(struct kgc_os *os, struct file *file, unsigned long start, unsigned long end)
{
	struct kgc_area *area = &os->area;
	unsigned long prot = start < area->reserved ? PROT_READ | PROT_WRITE : PROT_READ;
	unsigned long flags = file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	unsigned long address;
	int fixing;

	lockdep_assert_held(&os->lock);
	if (start == end)
		return 0;
	fixing = choose_fixing(os, area->base + start, area->base + end);
	if (fixing < 0)
		return fixing;

	WRITE_ONCE(area->file->private_data, current);
	address = vm_mmap(file, area->base + start, end - start, prot, flags | fixing,
			  file ? start : 0);
	WRITE_ONCE(area->file->private_data, NULL);
	if (!IS_ERR_VALUE(address))
		return 0;
	return (int)address == -EEXIST || (int)address == -EAGAIN ? -ENOMEM : (int)address;
}

/* In the child of a fork, this replaces the mappings that hang on the parent's file. */
int kgc_area_map(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;
	unsigned long maps_end = kgc_map_offset(area, area->nr_mappable);
	int err;

	err = map_extent(os, area->file, area->reserved, maps_end);
	if (!err && !(os->flags & KGC_HEAP_UNRESERVED))
		err = map_extent(os, NULL, maps_end, KGC_SPAN(area->reserved));
	if (!err)
		err = map_extent(os, area->file, 0, kgc_chunk_offset(area->nr_mappable));
	kgc_resident_note_all_hidden(os);
	if (!err)
		kgc_lodging_end(os);
	WRITE_ONCE(os->status->mapped, kgc_chunk_offset(area->nr_mappable));
	return err;
}

static int extend(struct kgc_os *os, u32 from, u32 to)
{
	struct kgc_area *area = &os->area;
	unsigned long maps = kgc_map_offset(area, from), maps_end = kgc_map_offset(area, to);
	int err = map_extent(os, area->file, maps, maps_end);

	if (err)
		return err;
	err = map_extent(os, area->file, kgc_chunk_offset(from), kgc_chunk_offset(to));
	/* The owner would not know to unmap it. */
	if (err && os->flags & KGC_HEAP_UNRESERVED)
		vm_munmap(area->base + maps, maps_end - maps);
	return err;
}

/* Extends the mappings to chunk @index. */
int kgc_area_cover(struct kgc_os *os, u32 index)
{
	struct kgc_area *area = &os->area;
	u32 from = area->nr_mappable, to = extent_end(area, index);
	int err;

	if (index < from)
		return 0;
	err = extend(os, from, to);
	if (err == -ENOMEM && to > index + 1) {
		to = index + 1;
		err = extend(os, from, to);
	}
	if (err)
		return err;
	WRITE_ONCE(area->nr_mappable, to);
	WRITE_ONCE(os->status->mapped, kgc_chunk_offset(to));
	return 0;
}
