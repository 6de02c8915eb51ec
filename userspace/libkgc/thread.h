/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Attached threads: their stacks, their blocks, and stopping them. */
#ifndef LIBKGC_THREAD_H
#define LIBKGC_THREAD_H

#include "embed.h"
#include "run.h"
#include "sys.h"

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
	bool deaf; /* a guest that the stop signal does not reach */
	bool absent; /* it was not stopped for this pause; under the world lock */
	uint64_t mask_read_at; /* while it is deaf: the collections that there had been then */
	bool blocking; /* inside kgc_blocking() */
	uintptr_t blocked_sp; /* where that began */
	struct lk_context context;
	struct lk_stack stack;
	struct lk_stack own_stack;
	bool own_stack_grows; /* the main thread's is mapped only as far as it was used */
	struct lk_kept *kept;
	struct lk_thread *next; /* in its heap, under the heap's lock */
	struct lk_thread *next_polling; /* in its heap, under the world lock */
	struct lk_thread *next_own; /* in lk_own_threads */
	uint64_t room[LK_THREAD_ROOM / sizeof(uint64_t)];
	struct lk_allocator allocator;
	struct kgc_thread public; /* mapped as far as the allocator's inline kinds */
};

/* The calling thread's attachments. */
extern __thread struct lk_thread *lk_own_threads;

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

/* thread.c */
struct lk_thread *lk_own_thread(const struct kgc_heap *heap);
/* Ends the attachment of a thread that will not run again. The caller has both locks. */
void lk_thread_bury(struct lk_thread *thread);

/* stack.c */
/* @known may be NULL. */
void lk_stack_init(struct lk_thread *thread, const struct lk_stack *known);
/* Calls @fn with the caller's registers saved on the stack above its first argument. */
void lk_with_registers(void (*fn)(uintptr_t sp, void *arg), void *arg);
/* With @thorough, it spends a system call to find a signal stack that lies inside the stack. */
void lk_save_context(struct lk_thread *thread, uintptr_t sp, bool thorough);
int lk_visit_thread(struct kgc_visitor *visitor, const struct lk_thread *thread);

/* park.c: the side of the thread that is stopped */
int lk_prepare_stop_signal(void);
void lk_unmask_stop_signal(void);
bool lk_stop_signal_is_masked(void);
/* Keep the program's handlers off this thread, and let them back. */
void lk_hold_signals(sigset_t *old);
void lk_admit_signals(const sigset_t *old);
bool lk_block(struct lk_thread *thread, uintptr_t sp);
void lk_unblock(struct lk_thread *thread);

/* world.c: the side of the thread that stops the others; it holds the world lock */
void lk_stop_polling_threads(struct kgc_heap *heap);
/* Takes the heap's lock for granted too. */
int lk_stop_other_threads(struct kgc_heap *heap);
void lk_release_thread(struct lk_thread *thread);
void lk_restart_threads(struct kgc_heap *heap);
/* Drops both locks, and then lets the caller's signals in. */
void lk_end_stop(struct kgc_heap *heap);

/* task.c */
struct lk_task {
	char name[16]; /* printable */
	bool asleep;
	bool masks; /* the signal is waiting for it, masked */
};

bool lk_task_look(pid_t tid, int signal, struct lk_task *task);

#endif
