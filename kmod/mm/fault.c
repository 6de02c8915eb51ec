// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Faults in a heap's mappings. They commit nothing, for a core dump faults on every hole, and wait
 * for no collection. All hold the mmap lock, which keeps a fork from lending a chunk again.
 */
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "base/os.h"

/* A thread of the owner's gets to run its handler, instead of repeating the access. */
static vm_fault_t refuse_lost(struct vm_fault *vmf, struct kgc_os *os)
{
	return kgc_loss_tell(os) && vmf->flags & FAULT_FLAG_USER ? VM_FAULT_NOPAGE :
								   VM_FAULT_SIGBUS;
}

static vm_fault_t result_of(int err)
{
	/*
	 * The page may be present, as a harvest clears each dirty entry for an instant; or its table
	 * gone, by MADV_DONTNEED.
	 */
	return !err || err == -EBUSY || err == -EFAULT ? VM_FAULT_NOPAGE : vmf_error(err);
}

static void end_loan(struct kgc_os *os, u32 index, const struct page *ours)
{
	if (os->area.guarded)
		kgc_loan_end(os, index, ours);
	kgc_stall(fault_ended_loan);
}

static vm_fault_t show_words(struct vm_fault *vmf, struct kgc_os *os)
{
	u32 index = vmf->pgoff / KGC_CHUNK_FRAMES;
	struct kgc_backing *backing;
	int err = -EIO;

	if (vmf->flags & FAULT_FLAG_WRITE)
		end_loan(os, index, NULL);
	down_write(&os->area.lock);
	backing = xa_load(&os->area.chunks, index);
	if (backing && !os->area.closed)
		err = kgc_entries_show(os, backing, KGC_PART_WORDS);
	up_write(&os->area.lock);
	kgc_stall(fault_showed);

	if (err == -EAGAIN && !fatal_signal_pending(current)) {
		end_loan(os, index, NULL);
		err = 0;
	}
	return READ_ONCE(os->status->lost) ? refuse_lost(vmf, os) : result_of(err);
}

static vm_fault_t show_window(struct vm_fault *vmf, struct kgc_os *os)
{
	unsigned long offset = (vmf->pgoff << PAGE_SHIFT) - os->area.reserved;
	struct kgc_backing *backing = NULL;
	vm_fault_t result;

	if (!offset)
		return result_of(vm_insert_page(vmf->vma, vmf->address, kgc_frame_at(os->status)));
	down_write(&os->area.lock);
	if (offset >= KGC_MAP_OFFSET(0) && offset % KGC_MAP_STRIDE < KGC_MAP_BYTES)
		backing = xa_load(&os->area.chunks, (offset - KGC_MAP_OFFSET(0)) / KGC_MAP_STRIDE);
	if (READ_ONCE(os->status->lost))
		result = refuse_lost(vmf, os);
	else if (backing)
		result = result_of(kgc_entries_show(os, backing, KGC_PART_MAP));
	else
		result = vmf_insert_mixed(vmf->vma, vmf->address,
					  kgc_mixed_pfn(page_to_pfn(ZERO_PAGE(vmf->address))));
	up_write(&os->area.lock);
	return result;
}

/* It has the access repeated, when the entry is either writable or gone. */
static vm_fault_t allow_write(struct vm_fault *vmf, struct kgc_os *os)
{
	u32 index = vmf->pgoff / KGC_CHUNK_FRAMES;
	vm_fault_t result = VM_FAULT_NOPAGE;
	struct kgc_backing *backing;

	/* A debugger's write, or a lasting pin, would wait for an anonymous page to come of it. */
	if (!(vmf->vma->vm_flags & VM_WRITE))
		return VM_FAULT_SIGBUS;
	end_loan(os, index, vmf->page);
	/* Only ->fault is told whether the access came from user space. */
	if (READ_ONCE(os->status->lost)) {
		kgc_loss_inflict(os);
		return VM_FAULT_NOPAGE;
	}

	down_write(&os->area.lock);
	backing = xa_load(&os->area.chunks, index);
	if (backing && !kgc_words_are_lent(backing))
		kgc_entries_allow_writes(os, backing);
	else if (!os->area.closed)
		result = VM_FAULT_SIGBUS;
	up_write(&os->area.lock);
	return result;
}

static vm_fault_t serve(struct vm_fault *vmf, vm_fault_t (*fn)(struct vm_fault *, struct kgc_os *))
{
	struct kgc_os *os = kgc_vma_get_heap(vmf->vma, vmf->vma->vm_mm);
	vm_fault_t result;

	if (!os)
		return VM_FAULT_SIGBUS;
	kgc_stall(fault_found_heap);
	result = fn(vmf, os);
	kgc_heap_put(os);
	return result;
}

vm_fault_t kgc_fault_on_absent(struct vm_fault *vmf)
{
	/*
	 * Some kernels let userfaultfd leave its markers in any mapping. Nothing can be inserted
	 * over one, and a system call would repeat the fault for ever, even after SIGKILL.
	 */
	if ((vmf->flags & FAULT_FLAG_ORIG_PTE_VALID) && !pte_none(vmf->orig_pte))
		return VM_FAULT_SIGBUS;
	return serve(vmf, kgc_vma_is_of_words(vmf->vma) ? show_words : show_window);
}

vm_fault_t kgc_fault_on_write(struct vm_fault *vmf)
{
	return serve(vmf, allow_write);
}
