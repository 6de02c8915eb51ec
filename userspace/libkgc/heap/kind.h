/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_KIND_H
#define LIBKGC_HEAP_KIND_H

#include "libkgc/heap/heap.h"

/* What is wrong with a range of tags, for a heap whose place is chosen; or NULL. */
const char *lk_fault_in_tags(const struct kgc_heap *heap, uint64_t tag_mask, uint64_t tag,
			     uint64_t last_tag, uint64_t address_mask);

#endif
