// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The two signals, and suspending one thread. Pauses need no restart signal, so that one suspends.
 * Its handler leaves the stop signal open, and a pause stops a suspended thread like any other.
 */
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/threads/suspend.h"
#include "libgc/threads/threads.h"

#include <errno.h>
#include <gc/javaxfc.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RETRY_US 100

enum suspension {
	RUNNING,
	ASKED,
	SUSPENDED
};

static int stop_signal = SIGPWR;
static int restart_signal = SIGXCPU;

static void choose(int *choice, int signal, const char *caller)
{
	if (signal <= 0 || signal >= NSIG)
		lgc_die("%s: there is no signal %d", caller, signal);
	if (!lgc_heap)
		*choice = signal;
}

void GC_set_suspend_signal(int signal)
{
	choose(&stop_signal, signal, __func__);
}

void GC_set_thr_restart_signal(int signal)
{
	choose(&restart_signal, signal, __func__);
}

int GC_get_suspend_signal(void)
{
	return stop_signal;
}

int GC_get_thr_restart_signal(void)
{
	return restart_signal;
}

void lgc_signals_init(void)
{
	if (stop_signal == restart_signal)
		lgc_die("the suspend and restart signals are both %d", stop_signal);
	if (kgc_set_stop_signal(stop_signal))
		lgc_die("GC_set_suspend_signal: %s", kgc_error());
}

static void set_state(struct lgc_thread *thread, enum suspension state)
{
	__atomic_store_n(&thread->suspension, state, __ATOMIC_RELEASE);
	syscall(SYS_futex, &thread->suspension, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static enum suspension state_of(struct lgc_thread *thread)
{
	return __atomic_load_n(&thread->suspension, __ATOMIC_ACQUIRE);
}

static void wait_for_resume(struct lgc_thread *self)
{
	while (state_of(self) == SUSPENDED)
		syscall(SYS_futex, &self->suspension, FUTEX_WAIT_PRIVATE, SUSPENDED, NULL, NULL, 0);
}

static void on_signal(int signal)
{
	struct lgc_thread *self = lgc_self;
	int saved = errno;

	if (self && state_of(self) == ASKED && lk_may_suspend(self->kgc)) {
		set_state(self, SUSPENDED);
		wait_for_resume(self);
	}
	errno = saved;
}

static struct lgc_thread *find(pthread_t id)
{
	lgc_for_each_thread(thread)
		if (pthread_equal(thread->id, id))
			return thread;
	return NULL;
}

/* Returns false until the thread has complied. It ignores a signal that comes at a bad moment. */
static bool try_suspend(pthread_t id)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct lgc_thread *thread;

	lgc_guard();
	thread = find(id);
	if (!thread || state_of(thread) == SUSPENDED)
		return true;
	if (thread == lgc_self) {
		set_state(thread, SUSPENDED);
		return true;
	}

	sigfillset(&action.sa_mask);
	sigdelset(&action.sa_mask, stop_signal);
	sigaction(restart_signal, &action, NULL);
	/* The last signal may be taking effect right now. */
	__atomic_compare_exchange_n(&thread->suspension, &(int){ RUNNING }, ASKED, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	if (pthread_kill(id, restart_signal))
		lgc_die("GC_suspend_thread: cannot send signal %d", restart_signal);
	return false;
}

void GC_suspend_thread(pthread_t id)
{
	while (!try_suspend(id))
		usleep(RETRY_US);
	if (lgc_self && pthread_equal(id, lgc_self->id))
		wait_for_resume(lgc_self);
}

void GC_resume_thread(pthread_t id)
{
	struct lgc_thread *thread;

	lgc_guard();
	thread = find(id);
	if (thread && state_of(thread) == SUSPENDED)
		set_state(thread, RUNNING);
}

int GC_is_thread_suspended(pthread_t id)
{
	struct lgc_thread *thread;

	lgc_guard();
	thread = find(id);
	return thread && state_of(thread) == SUSPENDED;
}
