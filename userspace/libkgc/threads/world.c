// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Stopping the world. Polling threads are stopped before the heap's lock is taken, so that waiting
 * for that lock need not be a safepoint. The others are stopped after, so that none holds it: by the
 * module where it can, and otherwise with a signal.
 */
#include "base/error.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/thread.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define SPINS 200
#define LOOK_MS 10
#define FIRST_COMPLAINT_MS 2000

static bool is_own(const struct lk_thread *thread)
{
	return thread == lk_own_thread(thread->public.heap);
}

/* The thread that stops the others runs none of the program's handlers either. */
static void begin_stop(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);

	if (world->stopped_ns)
		return;
	world->stopped_ns = lk_now_ns();
	lk_hold_signals(&world->stopper_mask);
}

static void ask(struct lk_thread *thread)
{
	unsigned int state = LK_RUNNING;

	begin_stop(thread->public.heap);
	while (!lk_cas(&thread->state, &state, state == LK_BLOCKED ? LK_HELD : LK_ASKED))
		;
	if (state != LK_BLOCKED)
		lk_store(&thread->public.stop_wanted, 1);
}

/* The pause goes ahead without the thread, unless that has just stopped after all. */
static void excuse(struct lk_thread *thread)
{
	thread->absent = lk_cas(&thread->state, &(unsigned int){ LK_ASKED }, LK_RUNNING);
}

static bool is_gone(const struct lk_thread *thread)
{
	return tgkill(lk_pid, thread->tid, 0) && errno == ESRCH;
}

static void complain(const struct lk_thread *thread, uint64_t waited_ms)
{
	const char *why = "";
	struct lk_task task;

	lk_task_look(thread->tid, lk_stop_signal(), &task);
	if (thread->flags & KGC_THREAD_POLLS)
		why = "; it has reached no safepoint";
	else if (task.masks)
		why = "; it has masked the stop signal";
	lk_set_error(-ETIMEDOUT, "still waiting for thread %d (%s) to stop after %lu s%s",
		     thread->tid, *task.name ? task.name : "?", waited_ms / 1000, why);
	lk_print_error();
}

static bool is_asked(struct lk_thread *thread)
{
	return !thread->held && lk_load_acquire(&thread->state) == LK_ASKED;
}

/*
 * Where signals are deferred, a thread that sleeps on a mutex would never take its own. A summons is not
 * deferred, and must not find it inside the sanitizer, whose own sleeps bypass the C library.
 */
static bool needs_summons(const struct lk_thread *thread)
{
	enum lk_sleep sleep;

	if (!lk_signals_are_deferred() || thread->flags & KGC_THREAD_POLLS)
		return false;
	sleep = lk_task_sleep(thread->tid);
	return sleep == LK_ASLEEP_IN_LIBC || (sleep == LK_AWAKE && lk_load(&thread->guest));
}

static void wait_for(struct lk_thread *thread)
{
	uint64_t complaint_ms = FIRST_COMPLAINT_MS;
	bool summoned = false;

	for (unsigned int round = 0; round < SPINS && is_asked(thread); round++)
		lk_cpu_relax();
	while (is_asked(thread)) {
		uint64_t waited_ms;

		lk_futex_wait(&thread->state, LK_ASKED, LOOK_MS);
		if (!is_asked(thread))
			break;
		waited_ms = (lk_now_ns() - lk_world_of(thread->public.heap)->stopped_ns) / 1000000;
		if (is_gone(thread)) {
			excuse(thread);
		} else if (!summoned && needs_summons(thread)) {
			summoned = lk_summon(thread->tid, LK_SUMMON_ATTACHED, lk_park_in_handler);
		} else if (waited_ms >= complaint_ms) {
			complain(thread, waited_ms);
			complaint_ms = 2 * waited_ms;
		}
	}
}

void lk_stop_polling_threads(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);
	struct lk_thread *thread;

	world->stopped_ns = 0;
	for (thread = world->polling_threads; thread; thread = thread->next_polling) {
		if (!is_own(thread))
			ask(thread);
	}
	for (thread = world->polling_threads; thread; thread = thread->next_polling)
		wait_for(thread);
}

static int send_stop_signal(struct lk_thread *thread)
{
	if (lk_load(&thread->guest) &&
	    (lk_signals_are_deferred() ||
	     lk_summon(thread->tid, LK_SUMMON_ATTACHED, lk_park_in_handler)))
		return 0;
	/* A real-time signal can find its queue full. */
	while (tgkill(lk_pid, thread->tid, lk_stop_signal())) {
		int error = errno;

		if (error == EAGAIN) {
			lk_sleep_us(100);
			continue;
		}
		excuse(thread);
		if (error == ESRCH || !thread->absent)
			break;
		return lk_fail(-error, "cannot send thread %d the stop signal: %s", thread->tid,
			       strerrordesc_np(error));
	}
	return 0;
}

static bool needs_signal(struct lk_thread *thread)
{
	return !(thread->flags & KGC_THREAD_POLLS) && is_asked(thread);
}

/* A held thread stays LK_ASKED, so that it parks should the module have to let it go. */
static void hold_threads(struct kgc_heap *heap)
{
	struct kgc_ioc_hold arg = { .size = sizeof(arg), .signal = lk_stop_signal() };
	struct lk_world *world = lk_world_of(heap);
	struct lk_thread *thread;
	int error;

	for (thread = world->threads; thread; thread = thread->next) {
		thread->holding.out_result = KGC_HOLD_REFUSED;
		if (!needs_signal(thread))
			continue;
		thread->holding.next = arg.threads;
		thread->holding.busy = (uintptr_t)&thread->public.deferring;
		thread->holding.tid = thread->tid;
		arg.threads = (uintptr_t)&thread->holding;
	}
	if (!arg.threads)
		return;
	error = world->hold(heap, &arg);
	if (error == -EOPNOTSUPP)
		world->hold = NULL;
	world->holding = !error;
	for (thread = world->threads; !error && thread; thread = thread->next)
		thread->held = thread->holding.out_result == KGC_HOLD_HELD;
}

int lk_stop_other_threads(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);
	struct lk_thread *thread;
	int error = 0;

	begin_stop(heap);
	for (thread = world->threads; thread; thread = thread->next) {
		if (!(thread->flags & KGC_THREAD_POLLS) && !is_own(thread))
			ask(thread);
	}
	/* A held thread runs no code, so it could tell a sanitizer nothing. */
	if (world->hold && !world->sanitized)
		hold_threads(heap);
	for (thread = world->threads; thread; thread = thread->next) {
		if (needs_signal(thread))
			error = send_stop_signal(thread) ?: error;
	}
	error = lk_stop_strangers(world) ?: error;
	for (thread = world->threads; thread; thread = thread->next) {
		wait_for(thread);
		thread->gone = thread->absent && is_gone(thread);
	}
	lk_world_acquire(world);
	return error;
}

void lk_release_thread(struct lk_thread *thread)
{
	unsigned int state = LK_HELD;

	thread->absent = false;
	thread->held = false;
	lk_store(&thread->public.stop_wanted, 0);
	if (lk_cas(&thread->state, &(unsigned int){ LK_ASKED }, LK_RUNNING))
		return;
	if (lk_cas(&thread->state, &state, LK_BLOCKED) || state == LK_BLOCKED ||
	    state == LK_RUNNING)
		return;
	lk_store_release(&thread->state, LK_RUNNING);
	lk_futex_wake(&thread->state, 1);
}

void lk_restart_threads(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);

	lk_world_release(world);
	for (struct lk_thread *thread = world->threads; thread; thread = thread->next)
		lk_release_thread(thread);
	lk_restart_strangers(world);
	if (world->holding)
		world->hold(heap, &(struct kgc_ioc_hold){ .size = sizeof(struct kgc_ioc_hold) });
	world->holding = false;
}

void lk_end_stop(struct kgc_heap *heap)
{
	struct lk_world *world = lk_world_of(heap);
	bool began = world->stopped_ns;
	sigset_t mask = world->stopper_mask;

	lk_unlock(heap);
	lk_unlock_world();
	if (began)
		lk_admit_signals(&mask);
}

int lk_stop_world(struct kgc_heap *heap)
{
	int error;

	if (lk_locks_held)
		return lk_fail(-EDEADLK, "cannot stop the world with a heap's lock held");
	lk_lock_world();
	lk_stop_polling_threads(heap);
	lk_lock(heap);
	error = lk_stop_other_threads(heap);
	if (error)
		lk_start_world(heap);
	return error;
}

void lk_start_world(struct kgc_heap *heap)
{
	lk_restart_threads(heap);
	lk_end_stop(heap);
}
