/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Every difference between the kernels and configurations that the module builds for. */
#ifndef KGC_COMPAT_H
#define KGC_COMPAT_H

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 17, 0)
#include <linux/pfn_t.h>
#define kgc_mixed_pfn(pfn) pfn_to_pfn_t(pfn)
#else
#define kgc_mixed_pfn(pfn) (pfn)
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
