/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_THREADS_THREADS_H
#define LIBKGC_THREADS_THREADS_H

#include "libkgc/threads/thread.h"

/* lock.c */
/*
 * The world lock comes before any heap's lock. It is held for all of a pause, so that two heaps never
 * stop each other's pausing threads.
 */
extern __thread unsigned int lk_locks_held;

/* For callers that must not wait. */
bool lk_trylock(struct kgc_heap *heap);
/* Safepoint for each of the caller's heaps. */
void lk_lock_world(void);
void lk_unlock_world(void);
/* Or is waiting for one. */
bool lk_holds_any_lock(void);
/*
 * In a new process: frees the locks of threads that are gone. The second says if one was in the
 * middle of changing the heap.
 */
void lk_reset_world_lock(void);
bool lk_reset_lock(struct kgc_heap *heap);

/* park.c */
int lk_stop_signal(void);
int lk_prepare_stop_signal(void);
/* Has that signal's handler end with a call of @fn. */
void lk_share_stop_signal(void (*fn)(void));
void lk_park_in_handler(void);
/* Keep the program's handlers off this thread, and let them back. */
void lk_hold_signals(sigset_t *old);
void lk_admit_signals(const sigset_t *old);
/* Inside kgc_blocking(), or waiting for a lock. */
bool lk_is_blocked(const struct lk_thread *thread);
bool lk_block(struct lk_thread *thread, uintptr_t sp);
void lk_unblock(struct lk_thread *thread);

/* side_stack.c; the caller holds the world lock throughout */
int lk_prepare_side_stack(void);
void lk_on_side_stack(void (*fn)(uintptr_t sp, void *arg), uintptr_t sp, void *arg);

/* stack.c */
static inline bool lk_stack_holds(const struct lk_stack *stack, uintptr_t sp)
{
	return sp >= stack->low && sp < stack->high;
}

/* @known may be NULL. */
void lk_stack_init(struct lk_thread *thread, const struct lk_stack *known);
/* Calls @fn with the caller's registers saved on the stack above its first argument. */
void lk_with_registers(void (*fn)(uintptr_t sp, void *arg), void *arg);
/* With @thorough, it spends a system call to find a signal stack that lies inside the stack. */
void lk_save_context(struct lk_thread *thread, uintptr_t sp, bool thorough);
/* Completes a context that has its @sp, with a system call. */
void lk_find_signal_stack(struct lk_context *context);

/* strangers.c; the caller holds the world lock and the heap's */
void lk_sort_strangers(struct lk_world *world);
int lk_stop_strangers(struct lk_world *world);
void lk_restart_strangers(const struct lk_world *world);

/* summons.c */
enum lk_summons {
	LK_SUMMON_ATTACHED,
	LK_SUMMON_STRANGER,
	LK_NR_SUMMONSES,
};

/* Inside the handler, the lowest address that the interrupted code may be using; else 0. */
extern __thread uintptr_t lk_summoned_at;

/* Has thread @tid call @fn, always the same for @why, with all signals masked. Needs the world lock. */
bool lk_summon(pid_t tid, enum lk_summons why, void (*fn)(void));
/* Undoes a mask that the caller set behind the C library's back. */
void lk_accept_summons(void);

/* world.c */
/* The caller holds the world lock, and from the second on the heap's too. */
void lk_stop_polling_threads(struct kgc_heap *heap);
int lk_stop_other_threads(struct kgc_heap *heap);
void lk_release_thread(struct lk_thread *thread);
void lk_restart_threads(struct kgc_heap *heap);
/* Drops both locks, and then lets the caller's signals in. */
void lk_end_stop(struct kgc_heap *heap);

/* task.c */
struct lk_task {
	char name[16]; /* printable */
	bool masks; /* the signal is waiting for it, masked */
};

enum lk_sleep {
	LK_AWAKE,
	LK_ASLEEP_IN_LIBC,
	LK_ASLEEP_ELSEWHERE
};

void lk_task_look(pid_t tid, int signal, struct lk_task *task);
enum lk_sleep lk_task_sleep(pid_t tid);

#endif
