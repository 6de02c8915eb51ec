// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Parent and child each go on with a heap of their own. The world is not stopped for this, because
 * fork() goes on to take libc's locks.
 */
#include "heap.h"

#include <pthread.h>
#include <unistd.h>

static void prepare(void)
{
	lk_lock_world();
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next) {
		lk_lock(heap);
		if (heap->backend->ops->fork_prepare)
			heap->backend->ops->fork_prepare(heap->backend);
	}
}

static void in_parent(void)
{
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next) {
		if (heap->backend->ops->fork_parent)
			heap->backend->ops->fork_parent(heap->backend);
		lk_unlock(heap);
	}
	lk_unlock_world();
}

static void adopt(struct kgc_heap *heap)
{
	struct lk_thread *own = lk_own_thread(heap), *thread, *next;
	int error = heap->backend->ops->fork_child(heap->backend);

	heap->nr_donors = 0;
	heap->nr_watchers = 0;
	heap->watched = false;
	for (thread = heap->threads; thread; thread = next) {
		next = thread->next;
		if (thread != own)
			lk_thread_bury(thread);
	}
	if (own)
		own->tid = gettid();
	lk_renew_eventfd(heap);

	/* There is no caller to tell, and the child may want no more than to exec. */
	if (error)
		lk_fail_to(error, "give the child of a fork its own heap");
	else if (own)
		error = lk_start_watcher(heap);
	if (error)
		lk_print_error();
}

static void in_child(void)
{
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next) {
		adopt(heap);
		lk_unlock(heap);
	}
	lk_unlock_world();
}

static int install_error;

static void install(void)
{
	install_error = -pthread_atfork(prepare, in_parent, in_child);
}

int lk_install_fork_handlers(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install);
	return install_error ? lk_fail_to(install_error, "install the fork handlers") : 0;
}
