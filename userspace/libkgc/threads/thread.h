/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Attached threads, and the part of a heap that stopping them needs. */
#ifndef LIBKGC_THREADS_THREAD_H
#define LIBKGC_THREADS_THREAD_H

#include "base/sys.h"
#include "base/tools.h"
#include "base/vec.h"
#include "libkgc/embed.h"

#include <pthread.h>
#include <sys/types.h>

/*
 * The pausing thread makes RUNNING into ASKED and BLOCKED into HELD, and at the restart PARKED into
 * RUNNING and HELD into BLOCKED. It may take ASKED back. Every other change is the thread's own.
 */
enum lk_thread_state {
	LK_RUNNING,
	LK_ASKED,
	LK_PARKED,
	LK_BLOCKED,
	LK_HELD,
};

/* Where a thread stopped. Its registers lie on the stack above @sp. */
struct lk_context {
	uintptr_t sp;
	uintptr_t signal_stack_high; /* 0 unless it is on an alternate signal stack */
	uintptr_t left_sp; /* on its own stack, if only a summons took it there; else 0 */
	void *fake_stack; /* see lk_fake_stack() */
};

/* See kgc_stop_too(). */
struct lk_stranger {
	pthread_t id;
	pid_t tid; /* 0 if it turned out to be attached */
	unsigned int state;
	struct lk_context context;
};

/* Keeps in place what a precise thread passed to a call that is a safepoint. It is on the stack. */
struct lk_kept {
	struct lk_kept *outer;
	const void *objects[2];
};

struct lk_thread {
	unsigned int state;
	unsigned int flags;
	pid_t tid;
	pthread_t id;
	bool guest; /* see lk_attach() */
	bool small_stacks;
	bool absent; /* it was not stopped for this pause; under the world lock */
	bool held; /* the module holds it for this pause, as @holding says; likewise */
	bool gone; /* it was found to have ended without running its destructors */
	bool blocking; /* inside kgc_blocking(), or on the way in or out */
	bool queued; /* it is blocked only to wait for a lock */
	struct lk_context context;
	struct kgc_held_thread holding;
	struct lk_stack stack;
	struct lk_stack own_stack;
	bool own_stack_grows; /* the main thread's is mapped only as far as it was used */
	struct lk_kept *kept;
	struct lk_thread *next, **link; /* in its heap, under the heap's lock */
	struct lk_thread *next_polling; /* in its heap, under the world lock */
	struct lk_thread *next_own; /* in lk_own_threads */
	struct kgc_thread public; /* last, as only some of its runs may be mapped */
};

#define LK_SPARE_THREADS 8

/* The first member of a heap. */
struct lk_world {
	struct lk_mutex lock;
	bool sanitized; /* lk_is_sanitized() */
	unsigned int lock_depth;
	unsigned int lent_depth; /* the part of it that is lk_lend_lock()'s */
	const void *lock_owner;

	struct lk_thread *threads; /* under that lock */
	unsigned int nr_threads;
	uint64_t nr_joined; /* ever */
	struct lk_thread *spares[LK_SPARE_THREADS]; /* cleared records for new threads; atomic */
	/* KGC_IOC_HOLD, or NULL once it is known that signals have to do. */
	int (*hold)(struct kgc_heap *heap, struct kgc_ioc_hold *arg);
	bool holding;
	struct lk_vec strangers; /* sorted by id, once they are all named */
	bool naming;
	int naming_error;

	/* Under the world lock: */
	struct lk_thread *polling_threads;
	uint64_t stopped_ns; /* when the first thread was asked to stop */
	sigset_t stopper_mask; /* what the thread that asked had masked until then */
};

static inline struct lk_world *lk_world_of(struct kgc_heap *heap)
{
	return (struct lk_world *)heap;
}

/* For ThreadSanitizer: the lock and each stop order what the threads do, so memory can be reused. */
static inline void lk_world_release(struct lk_world *world)
{
	if (__builtin_expect(world->sanitized, 0))
		lk_tools_release(world);
}

static inline void lk_world_acquire(struct lk_world *world)
{
	if (__builtin_expect(world->sanitized, 0))
		lk_tools_acquire(world);
}

/* The calling thread's attachments. */
extern __thread struct lk_thread *lk_own_threads;

struct lk_thread *lk_own_thread(const struct kgc_heap *heap);

static inline struct lk_thread *lk_thread_of(const struct kgc_thread *thread)
{
	return (struct lk_thread *)((uintptr_t)thread - offsetof(struct lk_thread, public));
}

static inline void lk_keep(struct kgc_thread *thread, struct lk_kept *kept, const void *first,
			   const void *second)
{
	struct lk_thread *self = lk_thread_of(thread);

	*kept = (struct lk_kept){ self->kept, { first, second } };
	lk_store_release(&self->kept, kept);
}

static inline void lk_unkeep(struct kgc_thread *thread, const struct lk_kept *kept)
{
	lk_store_release(&lk_thread_of(thread)->kept, kept->outer);
}

#endif
