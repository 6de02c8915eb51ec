// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap's mappings: faults and fork. Each holds a reference to its heap in vm_private_data, or
 * NULL after a fork that could not copy the heap. Nothing here waits for a collection.
 */
#include <linux/sched/mm.h>

#include "compat.h"
#include "heap.h"

#define INSERT_BATCH 64

static unsigned long base_of(const struct vm_area_struct *vma)
{
	return vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT);
}

/* An mremap() makes its new mapping before it asks us, and could fail to remove it. */
static bool is_mapping_of(const struct vm_area_struct *vma, const struct kgc_os *os)
{
	return vma->vm_ops == &kgc_vm_ops && vma->vm_private_data == os &&
	       base_of(vma) == os->area.base;
}

bool kgc_vma_is_at(struct kgc_os *os, unsigned long address)
{
	struct vm_area_struct *vma = vma_lookup(os->mm, address);

	mmap_assert_locked(os->mm);
	return vma && is_mapping_of(vma, os);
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
		if (vma->vm_ops == &kgc_vm_ops && base_of(vma) == base) {
			os = vma->vm_private_data ?: ERR_PTR(-ENOMEM);
			break;
		}
	}
	if (!IS_ERR(os))
		kgc_heap_get(os);
	mmap_read_unlock(current->mm);
	return os;
}

/* Maps what lies in @vma of the @size bytes at @start, passing over pages that are present. */
static int insert(struct vm_area_struct *vma, unsigned long start, void *memory, size_t size)
{
	unsigned long address = max(start, vma->vm_start), end = min(start + size, vma->vm_end);
	struct page *pages[INSERT_BATCH];

	while (address < end) {
		unsigned long nr = min_t(unsigned long, PFN_DOWN(end - address), INSERT_BATCH);

		for (unsigned long i = 0; i < nr; i++)
			pages[i] = kgc_frame_at(memory + (address - start) + i * PAGE_SIZE);

		for (unsigned long left = nr; left;) {
			unsigned long done = nr - left;
			int err;

			err = vm_insert_pages(vma, address + done * PAGE_SIZE, pages + done, &left);
			if (err == -EBUSY)
				left--;
			else if (err)
				return err;
		}
		address += nr * PAGE_SIZE;
	}
	return 0;
}

/* The caller keeps the chunk from being released. What this leaves out, a fault will fill in. */
void kgc_vma_populate(struct kgc_os *os, unsigned long offset, void *memory, size_t size)
{
	VMA_ITERATOR(vmi, os->mm, os->area.base + offset);
	unsigned long start = os->area.base + offset;
	struct vm_area_struct *vma;

	mmap_assert_locked(os->mm);
	for_each_vma_range(vmi, vma, start + size) {
		if (is_mapping_of(vma, os))
			insert(vma, start, memory, size);
	}
}

/* Maps all of the chunk or map at @offset, so that its other pages do not fault in their turn. */
static vm_fault_t fault_around(struct vm_fault *vmf, unsigned long offset, void *memory,
			       size_t size)
{
	unsigned long start = base_of(vmf->vma) + offset;
	int err;

	/* The page may be present: a harvest clears each dirty entry for an instant. */
	err = vm_insert_page(vmf->vma, vmf->address, kgc_frame_at(memory + (vmf->address - start)));
	if (!err)
		insert(vmf->vma, start, memory, size);
	return !err || err == -EBUSY ? VM_FAULT_NOPAGE : vmf_error(err);
}

static vm_fault_t fault_in_heap(struct vm_fault *vmf, struct kgc_os *os, unsigned long offset)
{
	u32 index = offset >> KGC_CHUNK_SHIFT;
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);

	if (!backing)
		return VM_FAULT_SIGBUS;
	return fault_around(vmf, kgc_chunk_offset(index), backing->memory.words, KGC_CHUNK_SIZE);
}

static vm_fault_t fault_in_window(struct vm_fault *vmf, struct kgc_os *os, unsigned long offset)
{
	struct kgc_area *area = &os->area;
	unsigned long in_window = offset - area->reserved;

	if (!in_window)
		return fault_around(vmf, offset, os->status, PAGE_SIZE);

	if (in_window >= KGC_MAP_OFFSET(0) && in_window % KGC_MAP_STRIDE < KGC_MAP_BYTES) {
		u32 index = (in_window - KGC_MAP_OFFSET(0)) / KGC_MAP_STRIDE;
		struct kgc_backing *backing = xa_load(&area->chunks, index);

		if (backing)
			return fault_around(vmf, kgc_map_offset(area, index), backing->memory.map,
					    KGC_MAP_BYTES);
	}
	return vmf_insert_mixed(vmf->vma, vmf->address,
				kgc_mixed_pfn(page_to_pfn(ZERO_PAGE(vmf->address))));
}

/* Commits nothing, for a core dump faults on every hole. */
static vm_fault_t kgc_vma_fault(struct vm_fault *vmf)
{
	struct kgc_os *os = vmf->vma->vm_private_data;
	unsigned long offset = vmf->pgoff << PAGE_SHIFT;
	vm_fault_t result;

	if (!os || !is_mapping_of(vmf->vma, os))
		return VM_FAULT_SIGBUS;
	/*
	 * Some kernels let userfaultfd leave its markers in any mapping. Nothing can be inserted
	 * over one, and a system call would repeat the fault for ever, even after SIGKILL.
	 */
	if ((vmf->flags & FAULT_FLAG_ORIG_PTE_VALID) && !pte_none(vmf->orig_pte))
		return VM_FAULT_SIGBUS;

	down_read(&os->area.lock);
	if (offset < os->area.reserved)
		result = fault_in_heap(vmf, os, offset);
	else
		result = fault_in_window(vmf, os, offset);
	up_read(&os->area.lock);
	return result;
}

/* Returns the first reference to a copy of @parent for @vma's address space, or NULL. */
static struct kgc_os *fork_heap(struct kgc_os *parent, struct vm_area_struct *vma)
{
	struct kgc_area *area = &parent->area;
	struct kgc_os *child;

	/*
	 * The parent's other threads now fault, and wait for its mmap lock until the fork is over,
	 * so the copy agrees with the rest of the child's memory. That is why there is no
	 * ->map_pages, which would let faults run under the VMA's lock alone. Their dirty bits
	 * become software cards.
	 */
	unmap_mapping_range(vma->vm_file->f_mapping, 0, 0, true);
	child = kgc_heap_clone(parent, vma->vm_mm);

	/* The reference keeps a later fork from getting an mm at the same address. */
	if (area->child_mm)
		mmdrop(area->child_mm);
	mmgrab(vma->vm_mm);
	area->child_mm = vma->vm_mm;
	area->child = IS_ERR(child) ? NULL : child;
	return area->child;
}

static void kgc_vma_open(struct vm_area_struct *vma)
{
	struct kgc_os *os = vma->vm_private_data;

	if (!os)
		return;
	mmap_assert_write_locked(os->mm);

	if (vma->vm_mm != os->mm) {
		/*
		 * After MADV_KEEPONFORK, fork copies whatever entries it finds. fork_heap() clears
		 * one file, but a half-finished KGC_IOC_OPEN leaves mappings on two.
		 */
		if (!(vma->vm_flags & VM_WIPEONFORK))
			unmap_mapping_pages(vma->vm_file->f_mapping, vma->vm_pgoff, vma_pages(vma),
					    true);
		if (vma->vm_mm != os->area.child_mm) {
			vma->vm_private_data = fork_heap(os, vma);
			return;
		}
		os = os->area.child;
		vma->vm_private_data = os;
	}
	if (os)
		kgc_heap_get(os);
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

const struct vm_operations_struct kgc_vm_ops = {
	.open = kgc_vma_open,
	.close = kgc_vma_close,
	.mremap = kgc_vma_mremap,
	.fault = kgc_vma_fault,
};
