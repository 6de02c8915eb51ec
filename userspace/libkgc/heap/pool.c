// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A refill costs two system calls, so one tops up every busy pool, each with its share of recent
 * use. They then run dry at about the same time.
 */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/pool.h"

#include <errno.h>

#define MIN_BATCH (256U << 10)
#define MAX_BATCH (2U << 20)
/* Use is remembered for about this many bytes. */
#define MEMORY_BYTES (8U << 20)
/* Large objects up to this size are ordered several at a time, once the size has repeated. */
#define MAX_BATCHED_LARGE (MAX_BATCH / 4)

struct node {
	struct kgc_grant grant;
	uint32_t next;
};

static struct node *node_at(struct lk_pools *pools, uint32_t number)
{
	return (struct node *)pools->nodes.data + number - 1;
}

static struct lk_pool *pool_for(struct lk_pools *pools, const struct kgc_order *order)
{
	return &pools->pool[order->kind * KGC_RUNS_PER_KIND + order->size_class];
}

static struct kgc_order order_for(struct lk_pools *pools, struct lk_pool *pool, uint64_t bytes)
{
	size_t index = pool - pools->pool;

	return (struct kgc_order){ index / KGC_RUNS_PER_KIND, index % KGC_RUNS_PER_KIND, bytes };
}

/* There is room for the node. */
static void enqueue(struct lk_pools *pools, const struct kgc_order *order,
		    const struct kgc_grant *grant)
{
	struct lk_pool *pool = pool_for(pools, order);
	uint32_t number = pools->free_node;

	if (number) {
		pools->free_node = node_at(pools, number)->next;
	} else {
		pools->nodes.used += sizeof(struct node);
		number = lk_vec_len(&pools->nodes, struct node);
	}
	*node_at(pools, number) = (struct node){ .grant = *grant };
	if (pool->head)
		node_at(pools, pool->tail)->next = number;
	else
		pool->head = number;
	pool->tail = number;
	pool->queued_bytes += lk_grant_bytes(order, grant);
}

static struct kgc_grant dequeue(struct lk_pools *pools, struct lk_pool *pool)
{
	struct kgc_order order = order_for(pools, pool, pool->large_bytes);
	uint32_t number = pool->head;
	struct node *node = node_at(pools, number);

	pool->head = node->next;
	pool->queued_bytes -= lk_grant_bytes(&order, &node->grant);
	node->next = pools->free_node;
	pools->free_node = number;
	return node->grant;
}

/* A pool with blocks stays busy, which is how a pause finds them. */
static void forget_use(struct lk_pools *pools, unsigned int shift)
{
	struct lk_pool **link = &pools->busy, *pool;

	pools->recent_bytes = 0;
	while ((pool = *link)) {
		pool->recent_bytes = (uint64_t)pool->recent_bytes >> shift;
		if (pool->recent_bytes < KGC_PAGE_SIZE)
			pool->recent_bytes = !!pool->head;
		pools->recent_bytes += pool->recent_bytes;
		if (pool->recent_bytes)
			link = &pool->next_busy;
		else
			*link = pool->next_busy;
	}
}

void lk_pools_cool(struct lk_pools *pools)
{
	forget_use(pools, 32);
}

static void note_use(struct lk_pools *pools, struct lk_pool *pool, uint64_t bytes)
{
	pool->repeats = pool->recent_bytes;
	if (!pool->recent_bytes) {
		pool->next_busy = pools->busy;
		pools->busy = pool;
	}
	pool->recent_bytes += bytes;
	pools->recent_bytes += bytes;
	if (pools->recent_bytes > MEMORY_BYTES)
		forget_use(pools, 1);
}

/*
 * No more than was used lately, or than an eighth of the heap, so that a small program stays small;
 * nor than the next pause allows. Past its budget, a heap is one that may not collect.
 */
static uint64_t batch_bytes(const struct kgc_heap *heap)
{
	uint64_t bytes = MIN(heap->pools.recent_bytes, MAX_BATCH);
	uint64_t part = MAX(lk_load(&heap->status->goal_bytes) / 8, MIN_BATCH);
	uint64_t budget = lk_load(&heap->status->budget);

	return heap->charged < budget ? MIN(bytes, MIN(part, budget - heap->charged)) : bytes;
}

static uint64_t block_bytes(struct lk_pools *pools, struct lk_pool *pool)
{
	unsigned int size_class = order_for(pools, pool, 0).size_class;

	return pool->large_bytes ?: KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE;
}

/*
 * The first pool to run dry causes the next refill, so each gets a margin for chance, which grows
 * as the root of its blocks. One that has taken a single block, or whose share is less than one,
 * gets the least there is.
 */
static uint64_t share_of(struct lk_pools *pools, struct lk_pool *pool, uint64_t batch)
{
	uint64_t block = block_bytes(pools, pool), share, margin = 1;

	if (!pool->recent_bytes || !pool->repeats)
		return 1;
	share = batch * pool->recent_bytes / pools->recent_bytes;
	if (share < block)
		return 1;
	while ((margin + 1) * (margin + 1) * block <= share)
		margin++;
	return share + margin * block;
}

/* Adds the orders that bring @pool up to @share, and returns the new number of orders. */
static uint32_t top_up(struct lk_pools *pools, struct lk_pool *pool, uint64_t share, uint32_t nr)
{
	uint64_t missing = share - MIN(share, pool->queued_bytes);

	if (!pool->large_bytes) {
		if (missing && nr < KGC_MAX_ORDERS)
			pools->orders[nr++] = order_for(pools, pool, missing);
		return nr;
	}
	for (; missing >= pool->large_bytes && nr < KGC_MAX_ORDERS; missing -= pool->large_bytes)
		pools->orders[nr++] = order_for(pools, pool, pool->large_bytes);
	return nr;
}

/* Places the first @nr_orders orders. The first block is the caller's, and the rest are queued. */
static int refill(struct kgc_heap *heap, uint32_t nr_orders, struct kgc_grant *first)
{
	struct lk_pools *pools = &heap->pools;
	struct kgc_ioc_refill arg = {
		.size = sizeof(arg),
		.nr_orders = nr_orders,
		.orders = (uintptr_t)pools->orders,
		.grants = (uintptr_t)pools->grants,
		.max_grants = KGC_MAX_GRANTS,
	};
	int error;

	if (!lk_vec_reserve(&pools->nodes,
			    pools->nodes.used + KGC_MAX_GRANTS * sizeof(struct node)))
		return -ENOMEM;
	error = lk_call(heap, KGC_IOC_REFILL, &arg);
	if (error)
		return error;
	lk_extend_executable(heap);
	heap->refilled_to = lk_load(&heap->status->allocated_bytes);
	*first = pools->grants[0];
	for (uint32_t i = 0; i < arg.out_nr_grants; i++) {
		const struct kgc_grant *grant = &pools->grants[i];
		const struct kgc_order *order = &pools->orders[grant->order];

		if (!lk_note_grant(heap, order, grant)) {
			lk_journal_add(heap, KGC_LOG_RETIRE, grant->address);
			error = i ? error : -ENOMEM;
		} else if (i) {
			enqueue(pools, order, grant);
		}
	}
	return error;
}

static int refill_all(struct kgc_heap *heap, struct lk_pool *dry, struct kgc_grant *grant)
{
	struct lk_pools *pools = &heap->pools;
	uint64_t batch = batch_bytes(heap), queued = 0;
	uint32_t nr;

	/* What lies unused is not charged, so a program that moves from size to size must not pile it up. */
	for (struct lk_pool *pool = pools->busy; pool; pool = pool->next_busy)
		queued += pool->queued_bytes;
	batch = MIN(batch, MAX(3 * batch, queued) - queued);
	nr = top_up(pools, dry, MAX(share_of(pools, dry, batch), dry->large_bytes ?: 1), 0);
	/* A pool's first use says nothing of the others', and is all that a small program makes. */
	for (struct lk_pool *pool = pools->busy; pool; pool = pool->next_busy) {
		if (pool != dry && (pool->repeats || dry->recent_bytes))
			nr = top_up(pools, pool, share_of(pools, pool, batch), nr);
	}
	return refill(heap, nr, grant);
}

int lk_pool_take(struct kgc_heap *heap, const struct kgc_order *want, struct kgc_grant *grant)
{
	struct lk_pools *pools = &heap->pools;
	struct lk_pool *pool = pool_for(pools, want);
	int error = 0;

	if (want->size_class == KGC_CLASS_LARGE && want->bytes != pool->large_bytes) {
		if (!pool->head && want->bytes <= MAX_BATCHED_LARGE) {
			pool->large_bytes = want->bytes;
			pool->repeats = false;
			pools->recent_bytes -= pool->recent_bytes - !!pool->recent_bytes;
			pool->recent_bytes = !!pool->recent_bytes;
		}
		pools->orders[0] = *want;
		return refill(heap, 1, grant);
	}

	if (pool->head)
		*grant = dequeue(pools, pool);
	else
		error = refill_all(heap, pool, grant);
	if (!error)
		note_use(pools, pool, lk_grant_bytes(want, grant));
	return error;
}

void lk_pool_put_back(struct kgc_heap *heap, const struct kgc_order *order,
		      const struct kgc_grant *grant)
{
	enqueue(&heap->pools, order, grant);
	note_use(&heap->pools, pool_for(&heap->pools, order), 1);
}

bool lk_pools_retire(struct kgc_heap *heap)
{
	struct lk_pools *pools = &heap->pools;

	for (struct lk_pool *pool = pools->busy; pool; pool = pool->next_busy) {
		while (pool->head) {
			if (!lk_journal_add(heap, KGC_LOG_RETIRE,
					    node_at(pools, pool->head)->grant.address))
				return false;
			dequeue(pools, pool);
		}
	}
	return true;
}
