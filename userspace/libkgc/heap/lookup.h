/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* kgc_lookup_slot(), for loops that cannot afford a call. */
#ifndef LIBKGC_LOOKUP_H
#define LIBKGC_LOOKUP_H

#include "libkgc/heap/heap.h"

/* Multiplying an offset in a block by the reciprocal divides it exactly, and is quicker than dividing. */
struct lk_class {
	uint32_t size;
	uint32_t reciprocal;
};

extern const struct lk_class lk_classes[KGC_CLASS_MAX_SMALL];

static __always_inline bool lk_find_slot(const struct kgc_heap *heap, uintptr_t address,
					 struct kgc_object *object, struct lk_slot *slot)
{
	uintptr_t block = address & -KGC_PAGE_SIZE;
	unsigned int size_class, index = 0, state;
	const struct kgc_map *map;
	uint64_t desc, size;

	if (!lk_in_heap(heap, address))
		return false;
	map = lk_map_of(heap, block);
	desc = lk_load(&map->pages[lk_page_in_chunk(block)]);
	size_class = KGC_DESC_CLASS(desc);
	if (size_class - 1 < KGC_CLASS_MAX_SMALL) {
		/* The slot past a block's last has a state too: it is 0, and never fresh. */
		block -= KGC_DESC_RUN(desc) * KGC_PAGE_SIZE;
		size = lk_classes[size_class - 1].size;
		index = (address - block) * lk_classes[size_class - 1].reciprocal >> 32;
	} else {
		if (size_class == KGC_CLASS_TAIL) {
			block -= KGC_DESC_RUN(desc) * KGC_PAGE_SIZE;
			map = lk_map_of(heap, block);
			desc = lk_load(&map->pages[lk_page_in_chunk(block)]);
		}
		/* Where no live object is, the two descriptors can be from before and after a change. */
		size_class = KGC_DESC_CLASS(desc);
		size = KGC_DESC_RUN(desc) * KGC_PAGE_SIZE;
		if (size_class != KGC_CLASS_LARGE || address - block >= size)
			return false;
	}

	*slot = (struct lk_slot){ block, lk_page_in_chunk(block) * KGC_PAGE_SLOTS + index,
				  size_class };
	state = lk_load(&map->state[slot->index]);
	if (!kgc_state_exists(state, index, KGC_DESC_FRESH(desc)))
		return false;
	*object = (struct kgc_object){
		.base = (void *)(block + index * size),
		.size = size,
		.kind = KGC_DESC_KIND(desc),
		.state = state & (KGC_STATE_LIVE | KGC_STATE_AGED | KGC_STATE_OLD | KGC_STATE_MARK),
	};
	return true;
}

#endif
