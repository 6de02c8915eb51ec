// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Stopping the world. Polling threads are stopped before the heap's lock is taken, so that waiting
 * for that lock need not be a safepoint. The others are stopped after, so that none holds it.
 */
#include "heap.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define SPINS 200

static bool is_own(const struct lk_thread *thread)
{
	return thread == lk_own_thread(thread->public.heap);
}

/* Returns whether the thread has to do something about it. */
static bool ask(struct lk_thread *thread)
{
	struct kgc_heap *heap = thread->public.heap;
	unsigned int state = LK_RUNNING;

	heap->stopped_ns = heap->stopped_ns ?: lk_now_ns();
	while (!lk_cas(&thread->state, &state, state == LK_BLOCKED ? LK_HELD : LK_ASKED))
		;
	if (state == LK_BLOCKED)
		return false;
	lk_store(&thread->public.stop_wanted, 1);
	return true;
}

static void wait_for(struct lk_thread *thread)
{
	for (unsigned int round = 0; lk_load_acquire(&thread->state) == LK_ASKED; round++) {
		if (round < SPINS)
			lk_cpu_relax();
		else
			lk_futex_wait(&thread->state, LK_ASKED, 0);
	}
}

void lk_stop_polling_threads(struct kgc_heap *heap)
{
	struct lk_thread *thread;

	heap->stopped_ns = 0;
	for (thread = heap->polling_threads; thread; thread = thread->next_polling) {
		if (!is_own(thread))
			ask(thread);
	}
	for (thread = heap->polling_threads; thread; thread = thread->next_polling)
		wait_for(thread);
}

/* Returns false if the thread has gone without running its destructors. */
static bool send_stop_signal(struct lk_thread *thread)
{
	/* A real-time signal can find its queue full. */
	while (tgkill(getpid(), thread->tid, lk_stop_signal())) {
		if (errno != EAGAIN)
			return false;
		lk_sleep_us(100);
	}
	return true;
}

void lk_stop_other_threads(struct kgc_heap *heap)
{
	struct lk_thread *thread, *next;

	heap->stopped_ns = heap->stopped_ns ?: lk_now_ns();
	for (thread = heap->threads; thread; thread = next) {
		next = thread->next;
		if (thread->flags & KGC_THREAD_POLLS || is_own(thread))
			continue;
		if (ask(thread) && !send_stop_signal(thread))
			lk_thread_bury(thread);
	}
	for (thread = heap->threads; thread; thread = thread->next)
		wait_for(thread);
}

void lk_restart_threads(struct kgc_heap *heap)
{
	for (struct lk_thread *thread = heap->threads; thread; thread = thread->next) {
		unsigned int state = LK_HELD;

		lk_store(&thread->public.stop_wanted, 0);
		if (lk_cas(&thread->state, &state, LK_BLOCKED) || state != LK_PARKED)
			continue;
		lk_store_release(&thread->state, LK_RUNNING);
		lk_futex_wake(&thread->state, 1);
	}
}

int lk_stop_world(struct kgc_heap *heap)
{
	if (lk_locks_held)
		return lk_fail(-EDEADLK, "cannot stop the world with a heap's lock held");
	lk_lock_world();
	lk_stop_polling_threads(heap);
	lk_lock(heap);
	lk_stop_other_threads(heap);
	return 0;
}

void lk_start_world(struct kgc_heap *heap)
{
	lk_restart_threads(heap);
	lk_unlock(heap);
	lk_unlock_world();
}
