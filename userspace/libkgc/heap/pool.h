/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Blocks that the collector has handed out and no thread has taken yet, under the heap's lock. */
#ifndef LIBKGC_HEAP_POOL_H
#define LIBKGC_HEAP_POOL_H

#include "base/vec.h"

#include <kgc.h>

/* The queue of one kind and size class. @head and @tail count nodes from 1. */
struct lk_pool {
	struct lk_pool *next_busy;
	uint32_t head;
	uint32_t tail;
	uint32_t queued_bytes;
	uint32_t recent_bytes; /* taken lately; not 0 exactly while the pool is on the busy list */
	bool repeats; /* it has been used more than once since it became busy */
	uint32_t spare; /* see free.c; may be read without the lock */
	uint32_t large_bytes; /* for KGC_CLASS_LARGE, the size of what it queues */
};

struct lk_pools {
	struct lk_pool *busy;
	uint64_t recent_bytes;
	uint32_t free_node;
	struct lk_vec nodes;
	uint32_t free_spare;
	struct lk_vec spares;
	struct kgc_order orders[KGC_MAX_ORDERS];
	struct kgc_grant grants[KGC_MAX_GRANTS];
	struct lk_pool pool[KGC_MAX_KINDS * KGC_RUNS_PER_KIND];
};

/* A block of @want's kind and class; its bytes matter only for a large object. */
int lk_pool_take(struct kgc_heap *heap, const struct kgc_order *want, struct kgc_grant *grant);
/* Queues again the block of the last lk_pool_take(), of a small class. */
void lk_pool_put_back(struct kgc_heap *heap, const struct kgc_order *order,
		      const struct kgc_grant *grant);
/* Gives every queued block back, through the log. */
bool lk_pools_retire(struct kgc_heap *heap);
/* Forgets recent use, so that refills start small again. The pools are empty. */
void lk_pools_cool(struct lk_pools *pools);

static inline uint64_t lk_grant_bytes(const struct kgc_order *order, const struct kgc_grant *grant)
{
	if (order->size_class == KGC_CLASS_LARGE)
		return order->bytes;
	return (uint64_t)grant->free_slots * KGC_CLASS_SIZE(order->size_class);
}

#endif
