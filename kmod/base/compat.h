/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Every difference between the kernels and configurations that the module builds for. Distributions
 * backport, so a difference is told by what the headers hold, and by version only if they cannot
 * show it. Kbuild defines the KGC_HAVE_* names.
 */
#ifndef KGC_COMPAT_H
#define KGC_COMPAT_H

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/sched/coredump.h>
#include <linux/version.h>

#ifndef KGC_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifdef KGC_HAVE_SCOPED_KSIMD
#define kgc_with_neon(call) scoped_ksimd() call
#else
#define kgc_with_neon(call) (kernel_neon_begin(), call, kernel_neon_end())
#endif

#ifdef KGC_HAVE_PFN_T
#include <linux/pfn_t.h>
#define kgc_mixed_pfn(pfn) pfn_to_pfn_t(pfn)
#else
#define kgc_mixed_pfn(pfn) (pfn)
#endif

/*
 * Makes vmalloc fail rather than call the OOM killer. For a while it warned of __GFP_RETRY_MAYFAIL
 * and dropped it, by a list that no header holds.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 19, 0) && LINUX_VERSION_CODE < KERNEL_VERSION(7, 2, 0)
#define KGC_VMALLOC_MAYFAIL __GFP_NORETRY
#else
#define KGC_VMALLOC_MAYFAIL __GFP_RETRY_MAYFAIL
#endif

/*
 * The user namespace in which a task's program was started, and whether its own user may inspect
 * it. The caller holds RCU's read lock and task_lock(), and has seen that the task has an mm.
 */
#ifdef KGC_HAVE_EXEC_STATE
#include <linux/sched/exec_state.h>

static inline struct user_namespace *kgc_task_exec_ns(struct task_struct *task)
{
	return rcu_dereference(task->exec_state)->user_ns;
}

static inline bool kgc_task_is_dumpable(struct task_struct *task)
{
	return READ_ONCE(rcu_dereference(task->exec_state)->dumpable) == TASK_DUMPABLE_OWNER;
}
#else
static inline struct user_namespace *kgc_task_exec_ns(struct task_struct *task)
{
	return task->mm->user_ns;
}

static inline bool kgc_task_is_dumpable(struct task_struct *task)
{
	return get_dumpable(task->mm) == SUID_DUMP_USER;
}
#endif

/* Moves the dirty bits of @nr pages from @first into @dirty, whose bit 0 is page @origin. */
static inline void kgc_clean_and_record(struct address_space *mapping, pgoff_t first, pgoff_t nr,
					pgoff_t origin, unsigned long *dirty)
{
#ifdef CONFIG_MAPPING_DIRTY_HELPERS
	pgoff_t start = 0, end = 0;

	clean_record_shared_mapping_range(mapping, first, nr, origin, dirty, &start, &end);
#else
	BUILD_BUG();
#endif
}

static inline void kgc_write_protect(struct address_space *mapping, pgoff_t first, pgoff_t nr)
{
#ifdef CONFIG_MAPPING_DIRTY_HELPERS
	wp_shared_mapping_range(mapping, first, nr);
#else
	BUILD_BUG();
#endif
}

/*
 * Linux 6.5 began to refuse lasting pins in a shared mapping that is guarded. mm/guard.c gets round
 * that, and rests on do_wp_page() going by VM_MAYSHARE. If a kernel did not, writes would go to pages
 * that the collector never sees, so raise the upper bound only after reading that function.
 */
#define KGC_GUARD_UNSHARES                                \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 5, 0) && \
	 LINUX_VERSION_CODE < KERNEL_VERSION(7, 4, 0))

#ifndef CONFIG_MMU_NOTIFIER
#error "kgc needs CONFIG_MMU_NOTIFIER, which KVM and most IOMMU and graphics drivers select"
#endif

#ifdef MADV_GUARD_INSTALL
#define KGC_MADV_GUARD_INSTALL MADV_GUARD_INSTALL
#else
#define KGC_MADV_GUARD_INSTALL MADV_DONTNEED
#endif

#ifdef KGC_HAVE_POLICY_INDEX
#define KGC_GET_POLICY_PARAMETERS struct vm_area_struct *vma, unsigned long address, pgoff_t *index
#else
#define KGC_GET_POLICY_PARAMETERS struct vm_area_struct *vma, unsigned long address
#endif

/* Whether /proc/PID/coredump_filter asks for private anonymous memory. */
static inline bool kgc_mm_dumps_anonymous(struct mm_struct *mm)
{
#ifdef KGC_HAVE_MM_FLAGS_TEST
	return mm_flags_test(MMF_DUMP_ANON_PRIVATE, mm);
#else
	return test_bit(MMF_DUMP_ANON_PRIVATE, &mm->flags);
#endif
}

/* Some kernels do not export task_work_add(), and registers are read only on x86-64. */
#if defined(KGC_HAVE_TASK_WORK) && defined(CONFIG_X86_64) && defined(CONFIG_SMP)
#define KGC_CAN_HOLD_THREADS 1
#endif

/* Whether userfaultfd has write-protected the entry. */
#ifdef KGC_HAVE_PTE_UFFD
#define kgc_pte_is_watched pte_uffd
#else
#define kgc_pte_is_watched pte_uffd_wp
#endif

/* How many page-table entries map a page that is not part of a larger folio. */
static inline int kgc_page_entries(struct page *page)
{
	return atomic_read(&page->_mapcount) + 1;
}

/* Waits for the faults that hold only the VMA's lock, and keeps out more until mmap is unlocked. */
static inline void kgc_vma_wait_for_faults(struct vm_area_struct *vma)
{
	vm_flags_set(vma, 0);
}

/* add_mm_counter(), without a tracepoint that is not exported. */
static inline void kgc_mm_add_resident(struct mm_struct *mm, long pages)
{
#ifdef KGC_HAVE_MM_RSS_STAT
	atomic_long_add(pages, &mm->rss_stat.count[MM_FILEPAGES]);
#else
	percpu_counter_add(&mm->rss_stat[MM_FILEPAGES], pages);
#endif
}

/* Before Linux 6.2 a thread keeps its changes to itself for 64 faults, which can be 64 chunks. */
static inline void kgc_mm_flush_resident(struct mm_struct *mm)
{
#ifdef SPLIT_RSS_COUNTING
	if (current->mm == mm) {
		kgc_mm_add_resident(mm, current->rss_stat.count[MM_FILEPAGES]);
		current->rss_stat.count[MM_FILEPAGES] = 0;
	}
#endif
}

/* It has none once its process has exited. */
static inline bool kgc_mm_has_cgroup(struct mm_struct *mm)
{
#ifdef CONFIG_MEMCG
	return rcu_access_pointer(mm->owner);
#else
	return false;
#endif
}

/* Pages that can be charged to @memcg before it or an ancestor has to reclaim. */
static inline unsigned long kgc_memcg_margin(struct mem_cgroup *memcg)
{
	long margin = LONG_MAX;

#ifdef CONFIG_MEMCG
	for (; memcg; memcg = parent_mem_cgroup(memcg))
		margin = min_t(long, margin,
			       READ_ONCE(memcg->memory.max) - page_counter_read(&memcg->memory));
#endif
	return max(margin, 0L);
}

#endif
