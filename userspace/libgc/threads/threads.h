/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_THREADS_THREADS_H
#define LIBGC_THREADS_THREADS_H

#include "libgc/core/state.h"
#include "libgc/objects/recycling.h"

#pragma GCC visibility push(hidden)

/**
 * struct lgc_thread - a thread that has used the library
 * @next: in lgc_threads, under the lock
 * @link: what points at it there
 * @handle: its name for GC_set_stackbottom()
 * @kgc: its attachment to the heap
 * @id: its name for the pthread functions
 * @own_bottom: the end of the stack that it started on
 * @bottom: that of the stack that it says it is on
 * @announced_low: the stack of GC_register_altstack()
 * @announced_high: its end
 * @finished: whether its function has ended, after which its destructors may register it again
 * @exiting: whether its thread-specific destructors have begun
 * @registered: false if it was attached only because it allocated
 * @announced: whether the program has been told that it is stopped
 * @obeying: whether it is waiting for GC_resume_thread()
 * @suspension: an enum suspension, and a futex
 * @finalizing_until: the collection before which allocation runs no more finalizers here
 * @stop_func: that of the explicit collection under way, or NULL
 * @freed_bytes: what it has passed to GC_free() since the last collection
 * @since_clearing: roughly, the bytes allocated since its dead frames were cleared
 * @bins: small objects that it has freed
 */
struct lgc_thread {
	struct lgc_thread *next;
	struct lgc_thread **link;
	uintptr_t handle;
	struct kgc_thread *kgc;
	pthread_t id;
	char *own_bottom;
	char *bottom;
	char *announced_low;
	char *announced_high;
	bool finished;
	bool exiting;
	bool registered;
	bool announced;
	bool obeying;
	unsigned int suspension;
	GC_word finalizing_until;
	GC_stop_func stop_func;
	size_t freed_bytes;
	size_t since_clearing;
	struct lgc_bins bins;
};

extern struct lgc_thread *lgc_threads;
extern __thread struct lgc_thread *lgc_self;
/* lgc_self->kgc while an allocation needs nothing but a bump, else NULL. */
extern __thread struct kgc_thread *lgc_bumper;

#define lgc_for_each_thread(thread) \
	for (struct lgc_thread *thread = lgc_threads; thread; thread = thread->next)

void lgc_threads_init(void);
void lgc_update_bumper(void);
struct lgc_thread *lgc_attach(void);
/* For a new thread. Only a signal handler can have used the library on it yet. */
void lgc_register(const struct lk_stack *stack);
void lgc_forget_thread(struct kgc_thread *kgc);
void lgc_correct_sp(struct kgc_stack *stack, void *data);
/* With the world stopped. */
void lgc_visit_stacks(void);

static inline struct lgc_thread *lgc_need_thread(void)
{
	return likely(lgc_self) ? lgc_self : lgc_attach();
}

/* markers.c */
/* @asked is $GC_MARKERS and @cpus is $GC_NPROCS, or 0. */
void lgc_markers_init(uint64_t asked, uint64_t cpus);
/* The program has shown that it does not mind threads. */
void lgc_allow_markers(void);
void lgc_markers_forked(void);
/* Whether the library must do without threads of its own. */
extern bool lgc_alone;

/* suspend.c */
void lgc_signals_init(void);
/* Waits if GC_suspend_thread() has asked the caller to, and that holds up no other thread. */
void lgc_obey_suspension(void);

/* world.c */
/* With the world stopped, and after it with the lock still held. */
void lgc_announce_stops(void);
void lgc_announce_restarts(void);

#pragma GCC visibility pop

#endif
