/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finding free pages. */
#ifndef KGC_GC_RUNS_H
#define KGC_GC_RUNS_H

#include "gc/heap/space.h"

struct kgc_page_run {
	u32 page;
	u32 pages;
	bool small; /* must lie in one chunk */
	bool shun_black;
	bool holes; /* may lie in chunks that are not committed */
};

bool kgc_runs_find(struct kgc_space *space, struct kgc_page_run *run);
void kgc_runs_freed(struct kgc_space *space, u32 page, u32 pages);
void kgc_runs_clear_black(struct kgc_space *space);

#endif
