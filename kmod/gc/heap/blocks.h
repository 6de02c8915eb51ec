/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A block's life. */
#ifndef KGC_GC_BLOCKS_H
#define KGC_GC_BLOCKS_H

#include "gc/heap/object.h"
#include "gc/heap/runs.h"

/* A block is handed out again if one slot in this many is free. */
struct kgc_reuse {
	u32 with_cards;
	u32 without_cards;
};

#define KGC_REUSE_ANY U16_MAX

void kgc_block_list(struct kgc_space *space, u32 page, const struct kgc_kind *kind, bool listed);
bool kgc_block_make(struct kgc_space *space, const struct kgc_page_run *run, struct kgc_kind *kind,
		    u32 size_class);
void kgc_block_free(struct kgc_space *space, const struct kgc_span *span);
void kgc_block_set_fresh(struct kgc_space *space, const struct kgc_span *span, u32 fresh);
bool kgc_block_is_reusable(const struct kgc_space *space, const struct kgc_span *span, u32 free,
			   struct kgc_reuse reuse);
void kgc_block_pool(struct kgc_space *space, const struct kgc_span *span, struct kgc_reuse reuse);
void kgc_block_unpool(struct kgc_space *space, const struct kgc_span *span);
int kgc_block_retire(struct kgc_space *space, u64 address);

#endif
