// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "libkgc/threads/thread.h"

__thread struct lk_thread *lk_own_threads;

struct lk_thread *lk_own_thread(const struct kgc_heap *heap)
{
	struct lk_thread *thread = lk_own_threads;

	while (thread && thread->public.heap != heap)
		thread = thread->next_own;
	return thread;
}

struct kgc_thread *kgc_current(const struct kgc_heap *heap)
{
	struct lk_thread *thread = lk_own_thread(heap);

	return thread ? &thread->public : NULL;
}
