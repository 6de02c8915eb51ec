// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What gc.h substitutes for the C library's thread functions. */
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/threads/pthread.h"
#include "libgc/threads/threads.h"

#include <semaphore.h>
#include <stdlib.h>

struct birth {
	GC_fn_type fn;
	void *arg;
	struct lk_stack stack;
	sem_t described;
	sem_t registered;
};

/* A pointer into the heap that a thread has left for its joiner, where only the C library has it. */
struct result {
	struct result *next;
	pthread_t thread;
	void *value;
};

static struct result *results;

void lgc_visit_results(struct kgc_visitor *visitor)
{
	for (const struct result *result = results; result; result = result->next)
		kgc_visit(visitor, result->value);
}

static bool is_joinable(void)
{
	int state = PTHREAD_CREATE_JOINABLE;
	pthread_attr_t attr;

	if (!pthread_getattr_np(pthread_self(), &attr)) {
		pthread_attr_getdetachstate(&attr, &state);
		pthread_attr_destroy(&attr);
	}
	return state == PTHREAD_CREATE_JOINABLE;
}

static void *keep_result(void *value)
{
	struct result *result;

	if (!GC_is_heap_ptr(value))
		return value;

	lgc_guard();
	if (!is_joinable())
		return value;
	result = malloc(sizeof(*result));
	if (!result)
		lgc_die("out of memory for the result of a thread");
	*result = (struct result){ results, pthread_self(), value };
	results = result;
	return value;
}

/* After a join the thread's name may be a new thread's too, so then the value must match. */
static void drop_result(pthread_t thread, const void *value)
{
	lgc_guard();

	for (struct result **link = &results; *link; link = &(*link)->next) {
		struct result *result = *link;

		if (pthread_equal(result->thread, thread) && (!value || result->value == value)) {
			*link = result->next;
			free(result);
			return;
		}
	}
}

static void await(sem_t *event)
{
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	while (sem_wait(event))
		;
	pthread_setcancelstate(cancel, NULL);
}

static void *run_thread(void *data)
{
	struct birth *birth = data;
	GC_fn_type fn;
	void *arg;

	await(&birth->described);
	lgc_register(&birth->stack);
	fn = birth->fn;
	arg = birth->arg;
	sem_post(&birth->registered);
	return keep_result(fn(arg));
}

int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *), void *arg)
{
	struct birth birth = { .fn = fn, .arg = arg };
	pthread_t id;
	int error;

	/* This frame keeps @arg alive until the new thread's own stack is a root. */
	lgc_need_thread();
	GC_start_mark_threads();
	sem_init(&birth.described, 0, 0);
	sem_init(&birth.registered, 0, 0);
	error = pthread_create(&id, attr, run_thread, &birth);
	if (!error) {
		/* Other threads may be writing to *@thread too. */
		birth.stack = lk_stack_of(id);
		*thread = id;
		sem_post(&birth.described);
		await(&birth.registered);
	}
	sem_destroy(&birth.described);
	sem_destroy(&birth.registered);
	return error;
}

void GC_pthread_exit(void *value)
{
	pthread_exit(keep_result(value));
}

int GC_pthread_join(pthread_t thread, void **result)
{
	void *value;
	int error = pthread_join(thread, &value);

	if (error)
		return error;
	if (result)
		*result = value;
	if (value)
		drop_result(thread, value);
	return 0;
}

int GC_pthread_detach(pthread_t thread)
{
	lgc_guard();

	drop_result(thread, NULL);
	return pthread_detach(thread);
}

int GC_pthread_cancel(pthread_t thread)
{
	return pthread_cancel(thread);
}

int GC_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t allowed;

	if (!set || how == SIG_UNBLOCK)
		return pthread_sigmask(how, set, old);
	allowed = *set;
	sigdelset(&allowed, GC_get_suspend_signal());
	sigdelset(&allowed, GC_get_thr_restart_signal());
	return pthread_sigmask(how, &allowed, old);
}
