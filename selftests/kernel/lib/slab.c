// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define STRIDE (KGC_PAGE_SIZE / sizeof(__u64))

bool slab_create(struct slab *slab, struct heap *heap, size_t bytes)
{
	*slab = (struct slab){ heap_alloc(heap, KGC_KIND_POINTER_FREE, bytes), bytes };
	heap->roots.objects[3] = slab->words;
	if (slab->words)
		slab_stamp(slab, 1);
	return slab->words;
}

void slab_stamp(const struct slab *slab, __u64 stamp)
{
	for (size_t i = 0; i < slab->bytes / sizeof(__u64); i += STRIDE)
		__atomic_store_n(&slab->words[i], stamp << 32 | i, __ATOMIC_RELEASE);
}

bool slab_bears(const struct slab *slab, __u64 stamp)
{
	for (size_t i = 0; i < slab->bytes / sizeof(__u64); i += STRIDE) {
		if (__atomic_load_n(&slab->words[i], __ATOMIC_ACQUIRE) != (stamp << 32 | i))
			return false;
	}
	return true;
}

void reach(int *step, int value)
{
	__atomic_store_n(step, value, __ATOMIC_RELEASE);
}

bool await(int *step, int value)
{
	return EVENTUALLY(__atomic_load_n(step, __ATOMIC_ACQUIRE) == value);
}
