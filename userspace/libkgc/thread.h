/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Attached threads: their stacks, their blocks, and stopping them. */
#ifndef LIBKGC_THREAD_H
#define LIBKGC_THREAD_H

#include <kgc.h>
#include <sys/types.h>

/*
 * The pausing thread makes RUNNING into ASKED and BLOCKED into HELD, and at the restart PARKED into
 * RUNNING and HELD into BLOCKED. Every other change is the thread's own.
 */
enum lk_thread_state {
	LK_RUNNING,
	LK_ASKED,
	LK_PARKED,
	LK_BLOCKED,
	LK_HELD,
};

struct lk_stack {
	uintptr_t low; /* 0 if not known */
	uintptr_t high;
};

/* Where a thread stopped. Its registers lie on the stack above @sp. */
struct lk_context {
	uintptr_t sp;
	uintptr_t signal_stack_high; /* 0 unless it is on an alternate signal stack */
};

/* The block behind a struct kgc_run. */
struct lk_cursor {
	struct lk_cursor *next_used;
	uintptr_t block; /* 0 if there is none */
	const uint64_t *states;
	uint64_t free; /* slots after the run, among the last 64 searched */
	uint16_t slots;
	uint16_t searched;
	uint16_t flags; /* KGC_GRANT_*; KGC_GRANT_ZEROED also if the kind needs no zeroing */
	uint32_t uncharged; /* bytes that count against the budget once the block is used up */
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
	struct lk_cursor *used_cursors;
	struct kgc_thread public;
	struct lk_cursor cursors[KGC_MAX_KINDS][KGC_RUNS_PER_KIND];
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
int lk_stack_init(struct lk_thread *thread);
/* Calls @fn with the caller's registers saved on the stack above its first argument. */
void lk_with_registers(void (*fn)(uintptr_t sp, void *arg), void *arg);
/* With @thorough, it spends a system call to find a signal stack that lies inside the stack. */
void lk_save_context(struct lk_thread *thread, uintptr_t sp, bool thorough);
int lk_visit_thread(struct kgc_visitor *visitor, const struct lk_thread *thread);

/* park.c: the side of the thread that is stopped */
int lk_prepare_stop_signal(void);
bool lk_block(struct lk_thread *thread, uintptr_t sp);
void lk_unblock(struct lk_thread *thread);

/* world.c: the side of the thread that stops the others; it holds the world lock */
void lk_stop_polling_threads(struct kgc_heap *heap);
/* Takes the heap's lock for granted too. */
void lk_stop_other_threads(struct kgc_heap *heap);
void lk_restart_threads(struct kgc_heap *heap);

/* run.c */
void lk_run_install(struct lk_thread *thread, const struct kgc_order *order,
		    const struct kgc_grant *grant);
/* Gives back what is left of the thread's blocks. It is stopped, gone, or the caller. */
bool lk_runs_retire(struct lk_thread *thread);
/* If they cannot be given back: makes the rest of them harmless garbage. */
void lk_runs_zero(struct lk_thread *thread);
/* For a thread that vanished at an unknown point: what it may have used stays allocated. */
void lk_runs_abandon(struct lk_thread *thread);

#endif
