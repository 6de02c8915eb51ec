// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap's mappings, and fork. Each holds a reference to its heap in vm_private_data, or NULL after
 * a fork that could not make one. Nothing here waits for a collection.
 */
#include <linux/sched/mm.h>

#include "compat.h"
#include "heap.h"

static const struct vm_operations_struct plain_ops, guarded_ops;

static unsigned long base_of(const struct vm_area_struct *vma)
{
	return vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT);
}

static bool is_ours(const struct vm_area_struct *vma)
{
	return vma->vm_ops == &plain_ops || vma->vm_ops == &guarded_ops;
}

bool kgc_vma_belongs_to(const struct vm_area_struct *vma, const struct kgc_os *os)
{
	return is_ours(vma) && vma->vm_private_data == os;
}

/* An mremap() makes its new mapping before it asks us, and could fail to remove it. */
bool kgc_vma_maps(const struct vm_area_struct *vma, const struct kgc_os *os)
{
	return kgc_vma_belongs_to(vma, os) && base_of(vma) == os->area.base;
}

/* The protection is what mmap() and mprotect() would choose for a mapping with these operations. */
static void set_guard(struct vm_area_struct *vma, bool guarded)
{
	if (!(vma->vm_flags & VM_MAYWRITE))
		return;
	WRITE_ONCE(vma->vm_ops, guarded ? &guarded_ops : &plain_ops);
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags & ~(guarded ? VM_SHARED : 0));
}

void kgc_vma_guard_all(struct kgc_os *os, bool guarded)
{
	VMA_ITERATOR(vmi, os->mm, os->area.base);
	struct vm_area_struct *vma;

	mmap_assert_write_locked(os->mm);
	WRITE_ONCE(os->area.guarded, guarded);
	for_each_vma_range(vmi, vma, os->area.base + os->area.reserved) {
		if (kgc_vma_maps(vma, os)) {
			kgc_vma_wait_for_faults(vma);
			set_guard(vma, guarded);
		}
	}
}

void kgc_vma_init(struct vm_area_struct *vma, struct kgc_os *os)
{
	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_WIPEONFORK);
	if (!(vma->vm_flags & VM_WRITE))
		vm_flags_clear(vma, VM_MAYWRITE);
	vma->vm_ops = &plain_ops;
	set_guard(vma, os->area.guarded);
	vma->vm_private_data = os;
	kgc_heap_get(os);
}

struct kgc_os *kgc_vma_find_heap(u64 base)
{
	VMA_ITERATOR(vmi, current->mm, base);
	struct kgc_os *os = ERR_PTR(-ENOENT);
	struct vm_area_struct *vma;

	if (base >= TASK_SIZE)
		return os;
	if (mmap_read_lock_killable(current->mm))
		return ERR_PTR(-EINTR);
	/* Any of its mappings will do: a call that failed half-way may have removed the first. */
	for_each_vma_range(vmi, vma, base + KGC_SPAN(KGC_MAX_RESERVED)) {
		if (is_ours(vma) && base_of(vma) == base) {
			os = vma->vm_private_data ?: ERR_PTR(-ENOMEM);
			break;
		}
	}
	if (!IS_ERR(os))
		kgc_heap_get(os);
	mmap_read_unlock(current->mm);
	return os;
}

/* Returns the first reference to a heap like @parent for @vma's address space, or NULL. */
static struct kgc_os *fork_heap(struct kgc_os *parent, struct vm_area_struct *vma)
{
	struct kgc_status *status = parent->status;
	struct kgc_area *area = &parent->area;
	u64 start_ns = ktime_get_ns();
	struct kgc_os *child;

	/*
	 * The parent's other threads now fault when they write, and wait for its mmap lock until the
	 * fork is over, so the child's heap agrees with the rest of its memory. That is why there is
	 * no ->map_pages, which would let faults run under the VMA's lock alone.
	 */
	kgc_vma_guard_all(parent, true);
	kgc_harvest_protect(parent);
	child = kgc_heap_clone(parent, vma->vm_mm);
	if (IS_ERR(child))
		child = NULL;
	else
		kgc_lodging_begin(child, file_inode(vma->vm_file)->i_private);
	/* It may have lent nothing. */
	kgc_heap_settle_soon(parent, 0);

	/* The reference keeps a later fork from getting an mm at the same address. */
	if (area->child_mm)
		mmdrop(area->child_mm);
	mmgrab(vma->vm_mm);
	area->child_mm = vma->vm_mm;
	area->child = child;
	WRITE_ONCE(status->forks, status->forks + 1);
	WRITE_ONCE(status->fork_ns, status->fork_ns + ktime_get_ns() - start_ns);
	return child;
}

/* After MADV_KEEPONFORK, fork copies whatever entries it finds, before or after it calls us. */
static void wipe(struct kgc_os *parent, struct vm_area_struct *vma)
{
	down_write(&parent->area.lock);
	kgc_resident_hide_all(parent);
	unmap_mapping_pages(vma->vm_file->f_mapping, vma->vm_pgoff, vma_pages(vma), true);
	up_write(&parent->area.lock);
}

/* @vma is the child's copy of a mapping of @parent. */
static void inherit(struct kgc_os *parent, struct vm_area_struct *vma)
{
	struct kgc_os *child = parent->area.child;

	if (!(vma->vm_flags & VM_WIPEONFORK))
		wipe(parent, vma);
	if (vma->vm_mm != parent->area.child_mm)
		child = fork_heap(parent, vma);
	else if (child)
		kgc_heap_get(child);
	vma->vm_private_data = child;
	set_guard(vma, true);
	/* A claim that is half done leaves mappings on two files, and a lodger has one host. */
	if (child && vma->vm_file != child->area.host->area.file)
		kgc_loan_lose(child);
}

static void kgc_vma_open(struct vm_area_struct *vma)
{
	struct kgc_os *os = vma->vm_private_data;

	if (!os)
		return;
	mmap_assert_write_locked(os->mm);
	if (vma->vm_mm == os->mm)
		kgc_heap_get(os);
	else
		inherit(os, vma);
}

static void kgc_vma_close(struct vm_area_struct *vma)
{
	if (vma->vm_private_data)
		kgc_heap_put(vma->vm_private_data);
}

static int kgc_vma_mremap(struct vm_area_struct *vma)
{
	return -EINVAL;
}

static const struct vm_operations_struct plain_ops = {
	.open = kgc_vma_open,
	.close = kgc_vma_close,
	.mremap = kgc_vma_mremap,
	.mprotect = kgc_vma_mprotect,
	.fault = kgc_vma_fault,
};

/* For a heap that has chunks on loan. */
static const struct vm_operations_struct guarded_ops = {
	.open = kgc_vma_open,
	.close = kgc_vma_close,
	.mremap = kgc_vma_mremap,
	.mprotect = kgc_vma_mprotect,
	.fault = kgc_vma_fault,
	.page_mkwrite = kgc_vma_page_mkwrite,
};
