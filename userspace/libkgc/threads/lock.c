// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A thread that has to wait for a lock counts as blocked meanwhile. So the pause that holds the lock
 * need not signal it, and cannot hang on one that has masked the signal. The program's handlers
 * must not run then, so a long wait goes on as any other sleep does, which a pause interrupts.
 */
#include "libkgc/threads/process.h"
#include "libkgc/threads/thread.h"
#include "libkgc/threads/threads.h"

#include <sys/param.h>

#define SIGNAL_DELAY_MS 50
#define MAX_SIGNAL_DELAY_MS 1600

__thread unsigned int lk_locks_held;
static __thread bool at_world_lock;
static struct lk_mutex world_lock;

/* A polling thread may lose its objects only at safepoints, and a heap's lock is none. */
static bool stops_for(const struct lk_thread *thread, const struct lk_mutex *mutex)
{
	if (lk_is_blocked(thread))
		return false;
	return mutex == &world_lock || (mutex == &lk_world_of(thread->public.heap)->lock &&
					!(thread->flags & KGC_THREAD_POLLS));
}

struct wait {
	struct lk_mutex *mutex;
	unsigned int ms;
	bool over;
	bool deaf; /* the stop signal would not stop the thread */
};

static bool wait_up_to(struct lk_mutex *mutex, unsigned int ms)
{
	uint64_t end = lk_now_ns() + ms * 1000000ULL;

	while (!lk_mutex_wait(mutex, ms)) {
		if (lk_now_ns() >= end)
			return false;
	}
	return true;
}

static void wait_blocked(uintptr_t sp, void *arg)
{
	struct wait *wait = arg;
	struct lk_thread *thread;
	sigset_t mask;

	lk_hold_signals(&mask);
	for (thread = lk_own_threads; thread; thread = thread->next_own) {
		if (!stops_for(thread, wait->mutex))
			continue;
		wait->deaf |= thread->flags & KGC_THREAD_POLLS ||
			      (!thread->guest && sigismember(&mask, lk_stop_signal()));
		thread->queued = true;
		lk_block(thread, sp);
	}
	wait->over = wait_up_to(wait->mutex, wait->ms);
	for (thread = lk_own_threads; thread; thread = thread->next_own) {
		if (thread->queued)
			lk_unblock(thread);
		thread->queued = false;
	}
	lk_admit_signals(&mask);
}

/* Thousands of waiters that each woke at a fixed interval would leave the holder no CPU. */
static __attribute__((noinline)) void contend(struct lk_mutex *mutex)
{
	struct wait wait = { .mutex = mutex, .ms = SIGNAL_DELAY_MS };

	if (lk_mutex_spin(mutex))
		return;
	/* ThreadSanitizer runs no handler in a thread that sleeps on a bare futex. */
	wait.deaf = lk_has_tsan();
	do {
		lk_with_registers(wait_blocked, &wait);
		wait.ms = MIN(2 * wait.ms, MAX_SIGNAL_DELAY_MS);
	} while (!wait.over && wait.deaf);
	while (!wait.over)
		wait.over = lk_mutex_wait(mutex, 0);
}

static inline void acquire(struct lk_mutex *mutex)
{
	/* lk_may_suspend() must see what the caller has just noted. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!lk_mutex_trylock(mutex))
		contend(mutex);
}

/* The address of a thread-local variable names the thread, even across fork(). */
static bool is_owner(struct kgc_heap *heap)
{
	return lk_load(&lk_world_of(heap)->lock_owner) == &lk_locks_held;
}

void lk_lock(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);

	lk_check_process();
	lk_locks_held++;
	if (!is_owner(heap)) {
		acquire(&world->lock);
		lk_store(&world->lock_owner, &lk_locks_held);
		lk_world_acquire(world);
	}
	world->lock_depth++;
}

bool lk_trylock(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);

	lk_locks_held++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!is_owner(heap) && !lk_mutex_spin(&world->lock)) {
		lk_locks_held--;
		return false;
	}
	lk_store(&world->lock_owner, &lk_locks_held);
	lk_world_acquire(world);
	world->lock_depth++;
	return true;
}

bool lk_reset_lock(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);
	bool torn = world->lock_depth != world->lent_depth;

	if (is_owner(heap) || world->lock.word == LK_MUTEX_FREE)
		return false;
	world->lock = (struct lk_mutex){};
	world->lock_owner = NULL;
	world->lock_depth = 0;
	world->lent_depth = 0;
	return torn;
}

void lk_reset_world_lock(void)
{
	if (!at_world_lock)
		world_lock = (struct lk_mutex){};
}

void lk_unlock(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);

	if (!--world->lock_depth) {
		lk_world_release(world);
		lk_store(&world->lock_owner, NULL);
		lk_mutex_unlock(&world->lock);
	}
	lk_locks_held--;
}

void lk_lend_lock(struct kgc_heap *heap)
{
	lk_lock(heap);
	lk_world_of(heap)->lent_depth++;
}

void lk_return_lock(struct kgc_heap *heap)
{
	lk_world_of(heap)->lent_depth--;
	lk_unlock(heap);
}

void lk_lock_world(void)
{
	lk_check_process();
	at_world_lock = true;
	acquire(&world_lock);
}

void lk_unlock_world(void)
{
	lk_mutex_unlock(&world_lock);
	at_world_lock = false;
}

bool lk_holds_any_lock(void)
{
	return lk_locks_held || at_world_lock;
}

/* A waiter counts too: it may have been woken in place of another. */
bool lk_may_suspend(const struct kgc_thread *thread)
{
	return !thread->deferring && !lk_holds_any_lock();
}
