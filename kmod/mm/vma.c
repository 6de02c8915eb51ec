// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap's mappings, and fork. Nothing here waits for a collection.
 *
 * Those of the words are ordinary, so that the kernel merges what mprotect() has split. They can then
 * have no ->close, and hold nothing. Each mapping of the window holds a reference to its heap in
 * vm_private_data, or NULL after a fork that could not make one.
 */
#include <linux/mempolicy.h>
#include <linux/pkeys.h>
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "heap.h"

/* What a program can set on a mapping, besides its protection, and a child's must keep. */
#define INHERITED_FLAGS (VM_DONTCOPY | VM_DONTDUMP | VM_ARCH_1 | ARCH_VM_PKEY_FLAGS)

static const struct vm_operations_struct window_ops;

void kgc_vma_init(struct vm_area_struct *vma, struct kgc_os *os)
{
	vm_flags_set(vma, VM_WIPEONFORK | VM_NORESERVE | (os->area.moving.flags & INHERITED_FLAGS));
	if (vma->vm_pgoff < PFN_DOWN(os->area.reserved)) {
		vma->vm_ops = os->area.guarded ? &kgc_guarded_ops : &kgc_plain_ops;
		return;
	}
	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND);
	/* A claim can come here with a mapping of words that mremap() has stretched. */
	vm_flags_clear(vma, VM_WRITE | VM_MAYWRITE);
	vma->vm_ops = &window_ops;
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
	for_each_vma_range(vmi, vma, base + KGC_SPAN(KGC_MAX_RESERVED)) {
		if (vma->vm_ops && vma->vm_ops->fault == kgc_fault_on_absent &&
		    kgc_vma_base(vma) == base) {
			os = kgc_vma_get_heap(vma, current->mm) ?: ERR_PTR(-ENOMEM);
			break;
		}
	}
	mmap_read_unlock(current->mm);
	return os;
}

/* Returns the first reference to a heap like @parent for @vma's address space, or NULL. */
static struct kgc_os *fork_heap(struct kgc_os *parent, struct vm_area_struct *vma)
{
	struct kgc_status *status = parent->status;
	u64 start_ns = ktime_get_ns();
	struct kgc_os *child;

	/* A claim that is half done leaves mappings on two files, and a lodger has one host. */
	if (parent->area.moving.end)
		return NULL;

	/*
	 * The parent's other threads now fault when they write, and wait for its mmap lock until the
	 * fork is over, so the child's heap agrees with the rest of its memory. That is why there is
	 * no ->map_pages, which would let faults run under the VMA's lock alone.
	 */
	kgc_guard_for_fork(parent);
	kgc_stall(fork_guarded);
	child = kgc_heap_clone(parent, vma->vm_mm);
	kgc_stall(fork_cloned);
	WRITE_ONCE(status->forks, status->forks + 1);
	WRITE_ONCE(status->fork_ns, status->fork_ns + ktime_get_ns() - start_ns);
	if (IS_ERR(child))
		return NULL;
	kgc_lodging_begin(child, file_inode(vma->vm_file)->i_private);
	kgc_heap_settle_soon(child, 0);
	kgc_stall(fork_lodged);
	/* Failing this, its claim tries again. */
	kgc_notifier_register(child, true);
	return child;
}

/* After MADV_KEEPONFORK, fork copies whatever entries it finds, before or after it calls us. */
static void wipe(struct vm_area_struct *vma)
{
	struct kgc_os *parent;

	if (vma->vm_flags & VM_WIPEONFORK)
		return;
	parent = kgc_vma_get_heap(vma, current->mm);
	if (parent) {
		down_write(&parent->area.lock);
		kgc_resident_hide_all(parent);
		up_write(&parent->area.lock);
		kgc_heap_put(parent);
	}
	unmap_mapping_pages(vma->vm_file->f_mapping, vma->vm_pgoff, vma_pages(vma), true);
}

/* A userfaultfd's monitor can split another process's mapping, but that one has its heap already. */
static void open_words(struct vm_area_struct *vma)
{
	struct kgc_os *os;

	if (vma->vm_mm == current->mm)
		return;
	os = kgc_vma_get_heap(vma, vma->vm_mm);
	if (os) {
		kgc_heap_put(os);
		return;
	}
	wipe(vma);
	kgc_guard_lodger(vma);
}

/* A fork goes by address, so it comes to the status page once, and before the maps. */
static void open_window(struct vm_area_struct *vma)
{
	struct kgc_os *os = vma->vm_private_data;

	if (!os)
		return;
	if (vma->vm_mm == os->mm) {
		kgc_heap_get(os);
		return;
	}
	wipe(vma);
	if (vma->vm_start == os->area.base + os->area.reserved &&
	    kgc_vma_base(vma) == os->area.base)
		vma->vm_private_data = fork_heap(os, vma);
	else
		vma->vm_private_data = kgc_vma_get_heap(vma, vma->vm_mm);
}

static void close_window(struct vm_area_struct *vma)
{
	if (vma->vm_private_data)
		kgc_heap_put(vma->vm_private_data);
}

static int refuse_mremap(struct vm_area_struct *vma)
{
	return -EINVAL;
}

static int mprotect_words(struct vm_area_struct *vma, unsigned long start, unsigned long end,
			  unsigned long flags)
{
	struct kgc_os *os = kgc_vma_get_heap(vma, vma->vm_mm);
	int err = 0;

	if (!os)
		return 0;
	/* A claim may be about to replace the mapping, with the protection that it last saw. */
	if (vma->vm_file != os->area.file && READ_ONCE(os->area.mapper))
		err = restart_syscall();
	else
		kgc_cold_stir_range(os, start, end);
	kgc_heap_put(os);
	return err;
}

#ifdef CONFIG_NUMA
/* Our pages cannot migrate, and the balancer's faults would make a cold chunk's entries writable. */
static struct mempolicy *stay_put(KGC_GET_POLICY_PARAMETERS)
{
	static struct mempolicy policy = { .refcnt = ATOMIC_INIT(1), .mode = MPOL_LOCAL };

	return &policy;
}

#define NUMA_OPS .get_policy = stay_put,
#else
#define NUMA_OPS
#endif

/* clang-format off */
#define WORDS_OPS			\
	.open = open_words,		\
	.mremap = refuse_mremap,	\
	.mprotect = mprotect_words,	\
	.fault = kgc_fault_on_absent,	\
	NUMA_OPS

const struct vm_operations_struct kgc_plain_ops = { WORDS_OPS };

const struct vm_operations_struct kgc_guarded_ops = {
	.page_mkwrite = kgc_fault_on_write,
	.name = kgc_guard_name,
	WORDS_OPS
};

/* clang-format on */

static const struct vm_operations_struct window_ops = {
	.open = open_window,
	.close = close_window,
	.mremap = refuse_mremap,
	.fault = kgc_fault_on_absent,
};
