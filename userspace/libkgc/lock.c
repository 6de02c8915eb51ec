// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A thread that has to wait for a lock counts as blocked meanwhile. So the pause that holds the lock
 * need not signal it, and cannot hang on one that has masked the signal.
 */
#include "heap.h"

__thread unsigned int lk_locks_held;
static __thread bool at_world_lock;
static struct lk_mutex world_lock;

/* A polling thread may lose its objects only at safepoints, and a heap's lock is none. */
static bool stops_for(const struct lk_thread *thread, const struct lk_mutex *mutex)
{
	if (thread->blocking)
		return false;
	return mutex == &world_lock ||
	       (mutex == &thread->public.heap->lock && !(thread->flags & KGC_THREAD_POLLS));
}

static void wait_blocked(uintptr_t sp, void *mutex)
{
	struct lk_thread *thread;

	for (thread = lk_own_threads; thread; thread = thread->next_own) {
		if (stops_for(thread, mutex))
			lk_block(thread, sp);
	}
	lk_mutex_lock(mutex);
	for (thread = lk_own_threads; thread; thread = thread->next_own) {
		if (stops_for(thread, mutex))
			lk_unblock(thread);
	}
}

static void acquire(struct lk_mutex *mutex)
{
	/* lk_may_suspend() must see what the caller has just noted. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!lk_mutex_trylock(mutex))
		lk_with_registers(wait_blocked, mutex);
}

void lk_lock(struct kgc_heap *heap)
{
	lk_locks_held++;
	/* The address of a thread-local variable names the thread, even across fork(). */
	if (lk_load(&heap->lock_owner) != &lk_locks_held) {
		acquire(&heap->lock);
		lk_store(&heap->lock_owner, &lk_locks_held);
	}
	heap->lock_depth++;
}

void lk_unlock(struct kgc_heap *heap)
{
	if (!--heap->lock_depth) {
		lk_store(&heap->lock_owner, NULL);
		lk_mutex_unlock(&heap->lock);
	}
	lk_locks_held--;
}

void lk_lock_world(void)
{
	at_world_lock = true;
	acquire(&world_lock);
}

void lk_unlock_world(void)
{
	lk_mutex_unlock(&world_lock);
	at_world_lock = false;
}

/* A waiter counts too: it may have been woken in place of another. */
bool lk_may_suspend(const struct kgc_thread *thread)
{
	return !thread->deferring && !lk_locks_held && !at_world_lock;
}
