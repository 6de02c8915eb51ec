/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A worker's tasks, and stealing them. */
#ifndef KGC_GC_DEQUE_H
#define KGC_GC_DEQUE_H

#include "gc/work/collector.h"

void kgc_task_shade(struct kgc_gc *gc, struct kgc_task task);
void kgc_deque_overflow(struct kgc_worker *worker, struct kgc_task task);
void kgc_deque_share(struct kgc_worker *worker);
void kgc_deque_spill(struct kgc_worker *worker);
bool kgc_deque_find_work(struct kgc_worker *worker);

/* Between jobs. */
static inline void kgc_deque_empty(struct kgc_deque *deque)
{
	deque->top = deque->tasks;
	deque->bottom = deque->tasks;
	deque->nr_shared = 0;
}

static inline void kgc_deque_push(struct kgc_worker *worker, struct kgc_task task)
{
	if (unlikely(worker->deque.top == worker->deque.end))
		kgc_deque_overflow(worker, task);
	else
		*worker->deque.top++ = task;
}

#endif
