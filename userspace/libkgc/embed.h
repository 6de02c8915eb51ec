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

#define LK_DEFAULT_RESERVE (64ULL << 30)

/*
 * The allocation lock. It is recursive, so its holder may call any function of <kgc.h>, but gets
 * no pause: the heap grows instead. A pause holds it from before the stop until after the restart.
 */
void lk_lock(struct kgc_heap *heap);
void lk_unlock(struct kgc_heap *heap);

/**
 * struct lk_hooks - calls around each pause, in this order; any may be NULL
 * @may_pause: lock held. False makes the pause fail as if collection were disabled.
 * @before_stop: lock held, world running.
 * @segment: lock and loader's lock held, world running; also for walks. Called for each writable
 *	segment while kgc_scan_data_segments() is on, to report those parts of it that are roots.
 *	No library is unmapped between this and the stop.
 * @before_restart: world stopped, links cleared and finalizers queued. Not after a failure.
 * @after_restart: lock held, world running. @error is 0 or the pause's negative errno.
 *
 * The kgc_on_roots() function runs after @segment with the world stopped, before the stacks' bounds
 * are read, so it may call kgc_set_stack() for any thread. The kgc_on_pause() function runs last,
 * with the lock released; it need not return. With KGC_ATTACH, all of them may run on a thread of
 * libkgc's own, for which kgc_current() is NULL.
 */
struct lk_hooks {
	bool (*may_pause)(void);
	void (*before_stop)(void);
	void (*segment)(struct kgc_visitor *visitor, const char *file, void *start, void *end);
	void (*before_restart)(const struct kgc_report *report);
	void (*after_restart)(int error);
};

/* @hooks must outlive the heap. */
void lk_set_hooks(struct kgc_heap *heap, const struct lk_hooks *hooks);

/* Stop and restart every other attached thread. The lock is held in between. */
int lk_stop_world(struct kgc_heap *heap);
void lk_start_world(struct kgc_heap *heap);
int lk_stop_signal(void);

/* The end of the stack that is scanned for @thread. */
void *lk_stack_high(const struct kgc_thread *thread);
/* Whether a stack that ends at @high is the one that @thread started on, or part of it. */
bool lk_is_own_stack(const struct kgc_thread *thread, const void *high);
bool lk_is_blocking(const struct kgc_thread *thread);
/* For a signal handler on @thread: whether it can wait there and hold up no other thread. */
bool lk_may_suspend(const struct kgc_thread *thread);

/* From now on, objects of this KGC_SCAN_NONE kind are not zeroed. */
void lk_skip_zeroing(struct kgc_heap *heap, unsigned int kind);

/* With stops deferred: replaces a used-up run with the next in its block, if there is one. */
bool lk_run_advance(struct kgc_thread *thread, unsigned int kind, unsigned int size_class);

/*
 * Like kgc_alloc(), but stores in *@list one object or more, up to about @max_bytes, linked through
 * their first words. No pause comes between their allocation and that store. Returns how many.
 */
size_t lk_alloc_list(struct kgc_thread *thread, unsigned int kind, size_t size, size_t max_bytes,
		     void **list);

/* Bytes handed to threads, a block at a time: since the last collection, and ever. */
uint64_t lk_bytes_since_collection(const struct kgc_heap *heap);
uint64_t lk_bytes_ever(const struct kgc_heap *heap);

/* The address range reserved for objects. */
void *lk_heap_base(const struct kgc_heap *heap);
size_t lk_heap_reserved(const struct kgc_heap *heap);

/* With KGC_HEAP_BASE_POINTERS: pointers @offset bytes into an object count too. */
int lk_add_displacement(struct kgc_heap *heap, size_t offset);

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

/* Starts a log as KGC_LOG would, unless there is one. @path may be "stderr". */
int lk_log_to(struct kgc_heap *heap, const char *path);

#endif
