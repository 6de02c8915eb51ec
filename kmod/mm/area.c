// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap's file, and its place in the owner's address space. The mappings grow by doubling, since
 * a core dump visits every page of them, committed or not.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/log2.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "compat.h"
#include "heap.h"

#define FIRST_EXTENT_CHUNKS 8

/*
 * The harvest stops at a private or read-only mapping of the heap, so only map_extent() gets past
 * this. Others can try: remap_file_pages() finds the file through a mapping.
 */
static int area_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kgc_os *os = file_inode(file)->i_private;

	if (READ_ONCE(file->private_data) != current)
		return -EPERM;

	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_WIPEONFORK);
	if (!(vma->vm_flags & VM_WRITE))
		vm_flags_clear(vma, VM_MAYWRITE);
	vma->vm_ops = &kgc_vm_ops;
	vma->vm_private_data = os;
	kgc_heap_get(os);
	return 0;
}

static const struct file_operations area_fops = {
	.owner = THIS_MODULE,
	.mmap = area_mmap,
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
	struct file *file, *sibling = anon_inode_getfile("[kgc]", &area_fops, NULL, O_RDONLY);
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

int kgc_area_init(struct kgc_os *os, u64 base, u64 reserved)
{
	struct kgc_area *area = &os->area;
	struct file *file;

	area->base = base;
	area->reserved = reserved;
	area->nr_mappable = min_t(u32, FIRST_EXTENT_CHUNKS, reserved >> KGC_CHUNK_SHIFT);
	xa_init_flags(&area->chunks, XA_FLAGS_ACCOUNT);
	init_rwsem(&area->lock);

	os->status = kgc_frames_alloc(PAGE_SIZE);
	if (!os->status)
		return -ENOMEM;
	file = create_file(os);
	if (IS_ERR(file))
		return PTR_ERR(file);
	area->file = file;
	return 0;
}

void kgc_area_destroy(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;

	WARN_ON_ONCE(!xa_empty(&area->chunks));
	xa_destroy(&area->chunks);
	kgc_frames_free(os->status, PAGE_SIZE);
	if (area->child_mm)
		mmdrop(area->child_mm);
	if (area->file)
		fput(area->file);
}

static bool is_placeholder(struct vm_area_struct *vma)
{
	return vma_is_anonymous(vma) && !(vma->vm_flags & (VM_WRITE | VM_EXEC));
}

int kgc_area_check_reservation(u64 base, u64 reserved)
{
	VMA_ITERATOR(vmi, current->mm, base);
	struct vm_area_struct *vma;
	u64 end, next = base;

	if (!base || !reserved || reserved > KGC_MAX_RESERVED ||
	    !IS_ALIGNED(base | reserved, KGC_CHUNK_SIZE) ||
	    check_add_overflow(base, KGC_SPAN(reserved), &end))
		return -EINVAL;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, end) {
		if (vma->vm_start > next || !is_placeholder(vma) || vma_is_accessible(vma))
			break;
		next = vma->vm_end;
	}
	mmap_read_unlock(current->mm);
	return next >= end ? 0 : -EINVAL;
}

/* Spares what the owner has put in its reservation by mistake. A failed mmap may leave a gap. */
static int check_replaceable(struct kgc_os *os, unsigned long start, unsigned long end)
{
	VMA_ITERATOR(vmi, os->mm, start);
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(os->mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, end) {
		if (!is_placeholder(vma) &&
		    (vma->vm_ops != &kgc_vm_ops || vma->vm_private_data != os))
			break;
	}
	mmap_read_unlock(os->mm);
	return vma ? -EFAULT : 0;
}

/* Maps the offsets from @start to @end: the heap's own file, or zeroes if @file is NULL. */
static int map_extent(struct kgc_os *os, struct file *file, unsigned long start, unsigned long end)
{
	struct kgc_area *area = &os->area;
	unsigned long prot = start < area->reserved ? PROT_READ | PROT_WRITE : PROT_READ;
	unsigned long flags = file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	unsigned long address;
	int err;

	lockdep_assert_held(&os->lock);
	if (start == end)
		return 0;
	err = check_replaceable(os, area->base + start, area->base + end);
	if (err)
		return err;

	WRITE_ONCE(area->file->private_data, current);
	address = vm_mmap(file, area->base + start, end - start, prot, flags | MAP_FIXED,
			  file ? start : 0);
	WRITE_ONCE(area->file->private_data, NULL);
	return IS_ERR_VALUE(address) ? (int)address : 0;
}

/* In the child of a fork, this replaces the mappings that hang on the parent's file. */
int kgc_area_map(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;
	unsigned long maps_end = kgc_map_offset(area, area->nr_mappable);
	int err;

	err = map_extent(os, area->file, area->reserved, maps_end);
	if (!err)
		err = map_extent(os, NULL, maps_end, KGC_SPAN(area->reserved));
	if (!err)
		err = map_extent(os, area->file, 0, kgc_chunk_offset(area->nr_mappable));
	area->mapped = !err;
	return err;
}

/* Extends the mappings to chunk @index. Inside fork it only notes how far they have to reach. */
int kgc_area_cover(struct kgc_os *os, u32 index)
{
	struct kgc_area *area = &os->area;
	u32 from = area->nr_mappable, to;
	int err = 0;

	if (index < from)
		return 0;
	to = min(roundup_pow_of_two(index + 1UL), area->reserved >> KGC_CHUNK_SHIFT);

	if (area->mapped)
		err = map_extent(os, area->file, kgc_map_offset(area, from),
				 kgc_map_offset(area, to));
	if (area->mapped && !err)
		err = map_extent(os, area->file, kgc_chunk_offset(from), kgc_chunk_offset(to));
	if (!err)
		area->nr_mappable = to;
	return err;
}
