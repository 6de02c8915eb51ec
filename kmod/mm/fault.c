// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Faults in a heap's mappings. They commit nothing, for a core dump faults on every hole, and wait
 * for no collection.
 */
#include "compat.h"
#include "heap.h"

/* A thread of the owner's gets to run its handler, instead of repeating the access. */
static vm_fault_t refuse_lost(struct vm_fault *vmf, struct kgc_os *os)
{
	return kgc_loan_tell_loss(os) && vmf->flags & FAULT_FLAG_USER ? VM_FAULT_NOPAGE :
									VM_FAULT_SIGBUS;
}

/* The mmap lock keeps a fork from lending it again. A failure leaves it lent. */
static void end_loan(struct kgc_os *os, u32 index, const struct page *ours)
{
	if (os->area.guarded && !kgc_loan_take_back(os, index, KGC_PART_WORDS, ours))
		kgc_gc_own(os->gc, index, KGC_PART_WORDS, false);
}

static vm_fault_t result_of(int err)
{
	/*
	 * The page may be present, as a harvest clears each dirty entry for an instant; or its table
	 * gone, by MADV_DONTNEED.
	 */
	return !err || err == -EBUSY || err == -EFAULT ? VM_FAULT_NOPAGE : vmf_error(err);
}

static vm_fault_t fault_in_heap(struct vm_fault *vmf, struct kgc_os *os, unsigned long offset)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, offset >> KGC_CHUNK_SHIFT);

	if (!backing || (vmf->flags & FAULT_FLAG_WRITE && backing->holds[KGC_PART_WORDS]->lent))
		return VM_FAULT_SIGBUS;
	return result_of(kgc_entries_show(os, backing, KGC_PART_WORDS));
}

static vm_fault_t fault_in_maps(struct vm_fault *vmf, struct kgc_os *os, unsigned long in_window)
{
	struct kgc_backing *backing = NULL;

	if (in_window >= KGC_MAP_OFFSET(0) && in_window % KGC_MAP_STRIDE < KGC_MAP_BYTES)
		backing = xa_load(&os->area.chunks,
				  (in_window - KGC_MAP_OFFSET(0)) / KGC_MAP_STRIDE);
	if (backing)
		return result_of(kgc_entries_show(os, backing, KGC_PART_MAP));
	return vmf_insert_mixed(vmf->vma, vmf->address,
				kgc_mixed_pfn(page_to_pfn(ZERO_PAGE(vmf->address))));
}

vm_fault_t kgc_vma_fault(struct vm_fault *vmf)
{
	struct kgc_os *os = vmf->vma->vm_private_data;
	unsigned long offset = vmf->pgoff << PAGE_SHIFT;
	vm_fault_t result;

	if (!os || !kgc_vma_maps(vmf->vma, os))
		return VM_FAULT_SIGBUS;
	/*
	 * Some kernels let userfaultfd leave its markers in any mapping. Nothing can be inserted
	 * over one, and a system call would repeat the fault for ever, even after SIGKILL.
	 */
	if ((vmf->flags & FAULT_FLAG_ORIG_PTE_VALID) && !pte_none(vmf->orig_pte))
		return VM_FAULT_SIGBUS;
	if (offset == os->area.reserved)
		return result_of(vm_insert_page(vmf->vma, vmf->address, kgc_frame_at(os->status)));
	if (offset < os->area.reserved && vmf->flags & FAULT_FLAG_WRITE)
		end_loan(os, offset >> KGC_CHUNK_SHIFT, NULL);

	down_read(&os->area.lock);
	if (READ_ONCE(os->status->lost))
		result = refuse_lost(vmf, os);
	else if (offset < os->area.reserved)
		result = fault_in_heap(vmf, os, offset);
	else
		result = fault_in_maps(vmf, os, offset - os->area.reserved);
	up_read(&os->area.lock);
	return result;
}

/* It has the access repeated, when the entry is either writable or gone. */
vm_fault_t kgc_vma_page_mkwrite(struct vm_fault *vmf)
{
	struct kgc_os *os = vmf->vma->vm_private_data;
	u32 index = vmf->pgoff / KGC_CHUNK_FRAMES;
	vm_fault_t result = VM_FAULT_NOPAGE;
	struct kgc_backing *backing;

	if (!os || !kgc_vma_maps(vmf->vma, os))
		return VM_FAULT_SIGBUS;
	end_loan(os, index, vmf->page);
	/* Only ->fault is told whether the access came from user space. */
	if (READ_ONCE(os->status->lost)) {
		kgc_loan_lose(os);
		return VM_FAULT_NOPAGE;
	}

	down_read(&os->area.lock);
	backing = xa_load(&os->area.chunks, index);
	if (backing && !backing->holds[KGC_PART_WORDS]->lent)
		kgc_entries_allow_writes(os, backing, 0, KGC_CHUNK_SIZE);
	else if (!os->area.lost)
		result = VM_FAULT_SIGBUS;
	up_read(&os->area.lock);
	return result;
}
