// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Parent and child each go on with a heap of their own. The world is not stopped for this, because
 * fork() goes on to take libc's locks. A child that no fork handler saw adopts its heaps when it
 * first needs a lock; until then it only uses up the runs that it inherited.
 */
#include "libkgc/api/api.h"
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

static __thread unsigned int preparations;
static __thread bool adopted; /* since the preparations, which leaves no parent's side to undo */

void lk_fork_prepare(void)
{
	if (preparations) {
		preparations++;
		return;
	}
	/* Waiting for the world lock would deadlock, so this fork counts as a bare clone. */
	if (lk_holds_any_lock())
		return;
	lk_lock_world();
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next) {
		lk_lock(heap);
		heap->fork_ns = lk_now_ns();
		if (heap->backend->ops->fork_prepare)
			heap->backend->ops->fork_prepare(heap->backend);
	}
	preparations = 1;
}

static void unlock_all(void)
{
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next)
		lk_unlock(heap);
	lk_unlock_world();
}

void lk_fork_finish(void)
{
	lk_check_process();
	if (!preparations || --preparations)
		return;
	for (struct kgc_heap *heap = lk_heaps; heap && !adopted; heap = heap->next) {
		if (heap->backend->ops->fork_parent)
			heap->backend->ops->fork_parent(heap->backend);
		lk_report_stop(heap, KGC_STOP_FORK, heap->fork_ns, lk_now_ns() - heap->fork_ns, 0);
	}
	adopted = false;
	unlock_all();
}

/*
 * The thread that made the child is its main thread. A new one can get here first only if the parent
 * had a single thread, as a child may not start any otherwise.
 */
static struct lk_thread *find_survivor(struct kgc_heap *heap, pid_t parent)
{
	struct lk_thread *thread = heap->world.threads;

	if (gettid() == lk_pid)
		return lk_own_thread(heap);
	while (thread && thread->tid != parent)
		thread = thread->next;
	return thread;
}

static void keep_only(struct kgc_heap *heap, struct lk_thread *survivor)
{
	struct lk_thread *thread, *next;

	for (thread = heap->world.threads; thread && !heap->torn; thread = next) {
		next = thread->next;
		if (thread != survivor)
			lk_member_bury(thread);
	}
	if (!survivor)
		return;
	/* A pause in the parent may have been about to stop it. */
	lk_release_thread(survivor);
	survivor->tid = lk_pid;
}

/* Whatever is half-changed stays where it is, and allocation starts afresh. */
static void leave_the_torn(struct kgc_heap *heap)
{
	heap->torn = true;
	heap->refilled_to = 0;
	memset(&heap->pools, 0, sizeof(heap->pools));
	heap->common = (struct lk_allocator){ .heap = heap };
	heap->journal = (struct lk_vec){};
	heap->freed = (struct lk_vec){};
	heap->dead = (struct lk_vec){};
	heap->finalizing = false;
	heap->growing = 0;
}

static void adopt(struct kgc_heap *heap, pid_t parent)
{
	struct lk_thread *survivor = find_survivor(heap, parent);
	int error;

	if (lk_reset_lock(heap))
		leave_the_torn(heap);
	heap->nr_donors = 0;
	heap->nr_watchers = 0;
	heap->watched = false;
	heap->log.noticed = false;
	heap->evidence = LK_EVIDENCE_NONE;
	if (preparations)
		lk_file_close(&heap->tour.pipe);
	heap->tour = (struct lk_tour){};

	lk_lock(heap);
	error = heap->backend->ops->fork_child(heap->backend, preparations);
	if (!error)
		lk_panel_show(heap);
	/* The module copies its side first, and another thread's whole refill can come in between. */
	if (!error && heap->status->allocated_bytes < heap->refilled_to)
		leave_the_torn(heap);
	keep_only(heap, survivor);
	lk_renew_eventfd(heap);
	lk_limits_forked(heap, preparations);
	if (heap->embedding.forked)
		heap->embedding.forked();

	/* There is no caller to tell, and the child may want no more than to exec. */
	if (error)
		lk_fail_to(error, "give the child of a fork its own heap");
	else if (survivor)
		error = lk_start_watcher(heap);
	if (error)
		lk_print_error();
	lk_unlock(heap);
}

static void adopt_all(pid_t parent)
{
	lk_reset_world_lock();
	lk_run_readers = 0;
	for (struct kgc_heap *heap = lk_heaps; heap; heap = heap->next)
		adopt(heap, parent);
	adopted = preparations;
}

static int install_error;

static void install(void)
{
	install_error = lk_on_new_process(adopt_all) ?:
				-pthread_atfork(lk_fork_prepare, lk_fork_finish, lk_fork_finish);
}

int lk_watch_for_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install);
	return install_error ? lk_fail_to(install_error, "install the fork handlers") : 0;
}
