// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * While a heap has words on loan its mappings are guarded: they have ->page_mkwrite, and so ask before
 * a page becomes writable.
 *
 * The kernel takes a shared mapping that asks for one whose file system would miss a write through a
 * lasting pin, and refuses such pins. We miss none, and a lent page is indeed copied on write. So a
 * guarded mapping gives up VM_SHARED and keeps VM_MAYSHARE: pins are then taken as in a private mapping,
 * by breaking the sharing first, and that fault still comes to us. The price is that the harvest cannot
 * use the kernel's helper meanwhile. For the same reason a lodger's mappings stay shared.
 */
#include "base/compat.h"
#include "base/os.h"

static void set_guard(struct vm_area_struct *vma, bool guarded, bool own)
{
	bool shared = !(KGC_GUARD_UNSHARES && guarded && own);
	long pages = vma->vm_flags & VM_WRITE ? vma_pages(vma) : 0;

	kgc_vma_wait_for_faults(vma);
	/* Whoever changes the mapping next takes it out of RLIMIT_DATA's count by these flags. */
	if (shared && !(vma->vm_flags & VM_SHARED)) {
		vm_flags_set(vma, VM_SHARED);
		vma->vm_mm->data_vm -= pages;
	} else if (!shared && vma->vm_flags & VM_SHARED) {
		vm_flags_clear(vma, VM_SHARED);
		vma->vm_mm->data_vm += pages;
	}
	WRITE_ONCE(vma->vm_ops, guarded ? &kgc_guarded_ops : &kgc_plain_ops);
	/* What mmap() and mprotect() would choose for a mapping with these operations. */
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags & ~(guarded ? VM_SHARED : 0));
}

static void set_all(struct kgc_os *os, bool guarded)
{
	VMA_ITERATOR(vmi, os->mm, os->area.base);
	struct vm_area_struct *vma;

	mmap_assert_write_locked(os->mm);
	lockdep_assert_held_write(&os->area.lock);
	WRITE_ONCE(os->area.guarded, guarded);
	/* mremap() can stretch one any distance, and a merge would bring its operations back. */
	for_each_vma(vmi, vma) {
		if (kgc_vma_maps(vma, os) && kgc_vma_is_of_words(vma))
			set_guard(vma, guarded, vma->vm_file == os->area.file);
	}
}

/* For the copy that a fork has just made. */
void kgc_guard_lodger(struct vm_area_struct *vma)
{
	set_guard(vma, true, false);
}

/* Leaves no way to write to the heap without asking. No fault sees the guard off in between. */
void kgc_guard_for_fork(struct kgc_os *os)
{
	down_write(&os->area.lock);
	/* The harvest's helper passes over a mapping that an earlier fork has left unshared. */
	set_all(os, false);
	kgc_harvest_protect(os);
	set_all(os, true);
	up_write(&os->area.lock);
}

/* Takes the guard off if nothing is lent, and else has it cover the mappings that are new. */
void kgc_guard_update(struct kgc_os *os)
{
	/* A fork that this misses covers them itself. */
	if (!READ_ONCE(os->area.guarded) || mmap_write_lock_killable(os->mm))
		return;
	down_write(&os->area.lock);
	set_all(os, os->area.nr_lent || os->area.host);
	up_write(&os->area.lock);
	mmap_write_unlock(os->mm);
}

/* Chunks stay shut until they are written, which makes the next fork cheap. */
void kgc_guard_drop_if_needless(struct kgc_os *os)
{
	if (!READ_ONCE(os->area.guarded) || READ_ONCE(os->area.nr_lent))
		return;
	kgc_stall(guard_needless);
	kgc_guard_update(os);
}

/* A core dump takes a mapping that has a name. It would leave an unshared one out, as a file's. */
const char *kgc_guard_name(struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_SHARED | VM_DONTDUMP) || !kgc_mm_dumps_anonymous(vma->vm_mm))
		return NULL;
	return "[kgc-heap]";
}
