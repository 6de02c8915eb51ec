/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Everything that can happen to the subject. To add an event, add a row and define event_NAME().
 *
 * An event takes all its choices from its dice, and must never be racy on libgc. It has to cope
 * with any earlier steps that its row does not rule out, because a sequence is reduced by leaving
 * steps out.
 */
#ifndef SELFTESTS_DIFFERENTIAL_EVENTS_H
#define SELFTESTS_DIFFERENTIAL_EVENTS_H

#include "subject.h"

enum phase {
	BEFORE_INIT,
	EMPTY_HEAP,
	RUNNING,
};

#define NO_THREADS (NO_CLONE | STALE_TID | NO_STOP_SIGNAL)

/* Name, phase, weight within the phase, facts that it needs, and facts that rule it out. */
/* clang-format off */
#define EVENTS(X)									\
	/* settings.c */								\
	X(small_nursery,	BEFORE_INIT,	8, 0, 0),				\
	X(constant_cycles,	BEFORE_INIT,	3, 0, 0),				\
	X(setting,		BEFORE_INIT,	4, 0, 0),				\
	/* collection.c */								\
	X(churn,		RUNNING,	20, 0, 0),				\
	X(collect,		RUNNING,	8, 0, 0),				\
	X(disable_collection,	RUNNING,	1, 0, 0),				\
	X(start_markers,	RUNNING,	1, 0, NO_THREADS),			\
	X(drop_linked,		RUNNING,	2, 0, 0),				\
	X(drop_finalizable,	RUNNING,	2, 0, 0),				\
	X(add_roots,		RUNNING,	2, 0, 0),				\
	X(large_object,		RUNNING,	2, 0, 0),				\
	X(cold_table,		RUNNING,	1, 0, MEMORY_LIMITED),			\
	X(rest,			RUNNING,	2, 0, 0),				\
	/* children.c */								\
	X(fork,			RUNNING,	6, 0, NO_CLONE),			\
	X(late_child,		RUNNING,	2, 0, NO_CLONE),			\
	X(_Fork,		RUNNING,	2, 0, NO_CLONE),			\
	X(clone,		RUNNING,	2, 0, NO_CLONE),			\
	X(clone3,		RUNNING,	2, 0, NO_CLONE3),			\
	X(vfork,		RUNNING,	1, 0, NO_CLONE),			\
	/* confinement.c */								\
	X(setuid,		RUNNING,	2, PRIVILEGED, 0),			\
	X(chroot,		RUNNING,	2, PRIVILEGED, 0),			\
	X(undumpable,		RUNNING,	2, 0, 0),				\
	X(user_namespace,	RUNNING,	2, 0, THREADED),			\
	X(one_cpu,		RUNNING,	1, 0, 0),				\
	X(no_huge_pages,	RUNNING,	1, 0, 0),				\
	/* seccomp.c */									\
	X(container,		BEFORE_INIT,	1, 0, 0),				\
	X(deny,			RUNNING,	5, 0, 0),				\
	/* descriptors.c */								\
	X(finalize_files,	EMPTY_HEAP,	1, 0, 0),				\
	X(closefrom,		RUNNING,	3, 0, SHARED_FILES),			\
	X(fill_files,		RUNNING,	2, 0, SHARED_FILES | FILES_FULL),	\
	X(lower_nofile,		RUNNING,	1, 0, 0),				\
	X(store_by_read,	RUNNING,	2, 0, SHARED_FILES | FILES_FULL),	\
	/* limits.c */									\
	X(limit_at_start,	BEFORE_INIT,	2, 0, MEMORY_LIMITED),			\
	X(limit,		RUNNING,	2, 0, MEMORY_LIMITED),			\
	X(exhaust,		RUNNING,	4, MEMORY_LIMITED, 0),			\
	/* pages.c */									\
	X(protect,		RUNNING,	3, 0, 0),				\
	X(advise,		RUNNING,	5, 0, 0),				\
	X(pin,			RUNNING,	2, 0, SHARED_FILES | FILES_FULL),	\
	/* scribes.c */									\
	X(stores_during_forks,	RUNNING,	3, 0, NO_THREADS),			\
	/* signals.c */									\
	X(ticks,		RUNNING,	3, 0, 0),				\
	X(mask_signals,		RUNNING,	1, 0, 0),				\
	X(reset_signals,	RUNNING,	1, 0, ATTACHED),			\
	/* stacks.c */									\
	X(fiber,		RUNNING,	3, 0, 0),				\
	X(alternate_stack,	RUNNING,	1, 0, 0),				\
	/* threads.c */									\
	X(thread,		RUNNING,	12, 0, NO_THREADS),			\
	X(thread_pool,		RUNNING,	1, 0, NO_THREADS),			\
	X(join,			RUNNING,	1, 0, 0),				\
	X(main_thread_exits,	RUNNING,	1, 0, NO_THREADS | MAIN_THREAD_GONE)
/* clang-format on */

#define EVENT_FUNCTION(name, ...) event_##name(struct dice *dice)
void EVENTS(EVENT_FUNCTION);

/* What the sequence and the events need from each other's files. */
struct sleeper {
	pid_t pid;
	int *woken;
};

pid_t child_fork(void);
void child_await(pid_t child);
/* Returns 0 in the child, once the parent has woken it. */
pid_t sleeper_fork(struct sleeper *sleeper);
void sleeper_wake(struct sleeper *sleeper);
/* Wakes it and waits for it. */
void sleeper_finish(struct sleeper *sleeper);
void children_reap(void);
void descriptors_check(void);
void thread_create(pthread_t *handle, bool wrapped, void *(*run)(void *), void *argument);
void threads_wake(void);
void threads_join(void);
void threads_forget(void);

#endif
