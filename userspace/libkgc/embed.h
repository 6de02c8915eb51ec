/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a library that is linked with libkgc's objects can use beyond <kgc.h>. None of it is
 * exported.
 *
 * Such a library gets the following with no call: fork handlers, recovery from closed descriptors,
 * and detaching at thread exit after other thread-specific destructors. Stopped threads are
 * restarted through a futex, so there is no restart signal.
 */
#ifndef LIBKGC_EMBED_H
#define LIBKGC_EMBED_H

#include <kgc.h>

/* kgc_heap_create(), with another default for kgc_config.reserve. Less is taken if it must be. */
struct kgc_heap *lk_heap_create(const struct kgc_config *config, uint64_t default_reserve);

/* Whether the library may start threads other than that of KGC_ATTACH. It may at first. */
void lk_allow_helpers(struct kgc_heap *heap, bool allowed);
/* Starts them now, so that no thread that pauses has to call malloc() for it. */
void lk_start_helpers(struct kgc_heap *heap);

/* For a way of forking that runs no handlers: before it, and after it on each side. They nest. */
void lk_fork_prepare(void);
void lk_fork_finish(void);

struct lk_stack {
	uintptr_t low; /* 0 if not known */
	uintptr_t high;
};

/* This calls malloc(), which gives a thread's first call an arena of 64 MiB of address space. */
struct lk_stack lk_stack_of(pthread_t thread);

#define LK_INLINE_KINDS 16
#define LK_THREAD_ROOM 1664

/*
 * kgc_attach() with flags of 0, for a thread whose kgc_thread.runs end at LK_INLINE_KINDS. @stack
 * may be NULL. A @guest has KGC_THREAD_ANY_MASK instead.
 */
struct kgc_thread *lk_attach(struct kgc_heap *heap, bool guest, const struct lk_stack *stack);
/* The caller, which has the lock, becomes a guest or ceases to be one. */
void lk_set_guest(struct kgc_thread *thread, bool guest);
/* LK_THREAD_ROOM zeroed bytes that last as long as the attachment. */
void *lk_thread_room(struct kgc_thread *thread);
/* The run of a kind from LK_INLINE_KINDS up. */
struct kgc_run *lk_outer_run(struct kgc_thread *thread, unsigned int kind, unsigned int size_class);

/*
 * The allocation lock. It is recursive, so its holder may call any function of <kgc.h>, but gets
 * no pause: the heap grows instead. A pause holds it from before the stop until after the restart.
 */
void lk_lock(struct kgc_heap *heap);
void lk_unlock(struct kgc_heap *heap);
/* The same, for the program's own code to hold. A bare clone meanwhile finds the heap whole. */
void lk_lend_lock(struct kgc_heap *heap);
void lk_return_lock(struct kgc_heap *heap);

/**
 * struct lk_embedding - what the library does in libkgc's place or beside it; all is optional
 * @reports_failures: it has resorts of its own when an allocation fails, and knows which was the
 *	last, so it calls lk_allocation_failed() itself
 * @may_pause: lock held. False makes the pause fail as if collection were disabled.
 * @segment: lock and loader's lock held, world running; also for walks. Called for each writable
 *	segment while kgc_scan_data_segments() is on, to report those parts of it that are roots.
 *	No library is unmapped between this and the stop.
 * @goes_on: world stopped, each time that the collector returns in mid-pause. False gives the
 *	pause up, with -EAGAIN.
 * @buried: lock held. The thread has vanished, or was left behind by a fork.
 * @forked: lock held, in a new process.
 * @name_size: world stopped, for a recording. If @object, whose first word is @word, is one of a
 *	runtime's names, returns the size of the text that its second word points at; otherwise 0.
 * @signalled: ends the handler of the stop signal, of which the process has one
 *
 * The kgc_on_roots() function runs after @segment with the world stopped, before the stacks' bounds
 * are read, unless it calls lk_visit_threads(). So it may call kgc_set_stack() for any thread. The
 * kgc_on_pause() function need not return. These may run on the same threads as struct kgc_hooks.
 */
struct lk_embedding {
	bool reports_failures;
	bool (*may_pause)(void);
	void (*segment)(struct kgc_visitor *visitor, const char *file, void *start, void *end);
	bool (*goes_on)(enum kgc_stage stage);
	void (*buried)(struct kgc_thread *thread);
	void (*forked)(void);
	size_t (*name_size)(const void *const *object, uint64_t word);
	void (*signalled)(void);
};

/* Comes before the first thread attaches. */
void lk_embed(struct kgc_heap *heap, const struct lk_embedding *embedding);

void lk_visit_threads(struct kgc_heap *heap);
/* Returns each pointer that kgc_visit() has been given since the collector last looked, then NULL. */
const void *lk_recall_visit(struct kgc_visitor *visitor);

/* For kgc_hooks.marked: the other threads run while @fn does, without the lock. */
void lk_let_world_run(struct kgc_heap *heap, void (*fn)(void));
/* Likewise: the objects that these words point into lose their marks, unless they are reported. */
void lk_unmark_range(struct kgc_visitor *visitor, const void *start, const void *end);

/* Stop and restart every other attached thread. The lock is held in between. */
int lk_stop_world(struct kgc_heap *heap);
void lk_start_world(struct kgc_heap *heap);
void lk_unmask_stop_signal(void);

/* The end of the stack that is scanned for @thread. */
void *lk_stack_high(const struct kgc_thread *thread);
/* Whether a stack that ends at @high is the one that @thread started on, or part of it. */
bool lk_is_own_stack(const struct kgc_thread *thread, const void *high);
bool lk_is_blocking(const struct kgc_thread *thread);
/* Ends the caller's blocking region, if any, ahead of its function's return. */
void lk_end_blocking(struct kgc_thread *thread);
/* For a signal handler on @thread: whether it can wait there and hold up no other thread. */
bool lk_may_suspend(const struct kgc_thread *thread);

/* Overrules kgc_skip_zeroing() for good. */
void lk_zero_every_kind(struct kgc_heap *heap);

/* Zeroes an object of whole pages, and leaves alone those that were never used. */
void lk_zero_large(char *object, size_t bytes);

/* With the lock held: all pauses whose roots have yet to be gathered will be full. */
void lk_rely_on(struct kgc_heap *heap, enum kgc_reliance reliance);

/* With stops deferred: replaces a used-up run with the next in its block, if any, and takes an object. */
void *lk_alloc_in_next_run(struct kgc_thread *thread, unsigned int kind, unsigned int size_class);

/*
 * Like kgc_alloc(), but stores in *@list one object or more, up to about @max_bytes, linked through
 * their first words. No pause comes between their allocation and that store. Returns the first.
 */
void *lk_alloc_list(struct kgc_thread *thread, unsigned int kind, size_t size, size_t max_bytes,
		    void **list);

/* Adds to kgc_bytes_allocated(), and brings the next pause nearer. */
void lk_count_bytes(struct kgc_heap *heap, size_t bytes);

/*
 * Under the lock: lets code run in a heap that does not move. Where the system forbids that, the
 * process aborts with a message, now or when the heap grows.
 */
void lk_make_executable(struct kgc_heap *heap);

/* With KGC_HEAP_BASE_POINTERS: pointers @offset bytes into an object count too. */
int lk_add_displacement(struct kgc_heap *heap, size_t offset);
/* Takes that flag away, or gives it. */
int lk_set_interior(struct kgc_heap *heap, bool on);

/* Makes every registered finalizer ready, reachable or not, and returns how many there were. */
size_t lk_ready_all_finalizers(struct kgc_heap *heap);

/*
 * Offers @take each ready finalizer but the oldest @skip, and dequeues those for which it returns
 * true. The caller has the lock. @take may register finalizers.
 */
void lk_sift_finalizers(struct kgc_heap *heap, size_t skip,
			bool (*take)(void *object, kgc_finalize_fn *fn, void *data));

/* Calls @fn, under the lock, for each link, and with no slot for each finalizer. */
void lk_list_weak_entries(struct kgc_heap *heap, void (*fn)(void *object, void **slot));

/*
 * The program is about to learn that it cannot have @bytes, for the reason in kgc_error(). Counts
 * that, and does what KGC_EVIDENCE and KGC_EXIT_ON_OOM ask for.
 */
void lk_allocation_failed(struct kgc_heap *heap, size_t bytes);

/* Starts a log as KGC_LOG would, unless there is one. "%p" means something only if it @expands. */
int lk_log_to(struct kgc_heap *heap, const char *path, bool expands);
/* Has the log go on at a descriptor above 0, which stays the caller's. */
void lk_log_redirect(struct kgc_heap *heap, int fd);

#endif
