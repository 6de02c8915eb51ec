// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Attaching and detaching. */
#include "heap.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

__thread struct lk_thread *lk_own_threads;

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int exit_key_error;

struct lk_thread *lk_own_thread(const struct kgc_heap *heap)
{
	struct lk_thread *thread = lk_own_threads;

	while (thread && thread->public.heap != heap)
		thread = thread->next_own;
	return thread;
}

struct kgc_thread *kgc_current(const struct kgc_heap *heap)
{
	struct lk_thread *thread = lk_own_thread(heap);

	return thread ? &thread->public : NULL;
}

/* The program's own destructors may use the heap, so let them go first. The value counts rounds. */
static void on_thread_exit(void *round)
{
	if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
		pthread_setspecific(exit_key, round + 1);
		return;
	}
	while (lk_own_threads)
		kgc_detach(&lk_own_threads->public);
}

static void create_exit_key(void)
{
	exit_key_error = pthread_key_create(&exit_key, on_thread_exit);
}

static int detach_at_exit(void)
{
	int error;

	pthread_once(&exit_key_once, create_exit_key);
	error = exit_key_error ?: pthread_setspecific(exit_key, (void *)1);
	return error ? lk_fail_to(-error, "arrange to detach the thread at its exit") : 0;
}

static int prepare(struct lk_thread *thread, const struct lk_stack *stack)
{
	int error = detach_at_exit();

	if (thread->flags != KGC_THREAD_PRECISE)
		lk_stack_init(thread, stack);
	if (error || thread->flags & KGC_THREAD_POLLS)
		return error;
	error = lk_prepare_stop_signal();
	if (thread->guest)
		thread->deaf = lk_stop_signal_is_masked();
	else if (!error)
		lk_unmask_stop_signal();
	return error;
}

static size_t thread_size(unsigned int inline_kinds)
{
	return offsetof(struct lk_thread, public.runs) +
	       inline_kinds * sizeof(struct kgc_run[KGC_RUNS_PER_KIND]);
}

static void free_thread(struct lk_thread *thread)
{
	lk_allocator_free(&thread->allocator);
	munmap(thread, thread_size(thread->allocator.inline_kinds));
}

static void lock_lists(struct kgc_heap *heap, bool polls)
{
	if (polls)
		lk_lock_world();
	lk_lock(heap);
}

static void unlock_lists(struct kgc_heap *heap, bool polls)
{
	lk_unlock(heap);
	if (polls)
		lk_unlock_world();
}

static int join(struct kgc_heap *heap, struct lk_thread *thread)
{
	bool polls = thread->flags & KGC_THREAD_POLLS;
	int error;

	lock_lists(heap, polls);
	error = lk_start_watcher(heap);
	if (!error) {
		thread->next = heap->threads;
		heap->threads = thread;
		lk_store(&heap->nr_threads, heap->nr_threads + 1);
		if (polls) {
			thread->next_polling = heap->polling_threads;
			heap->polling_threads = thread;
		}
		thread->next_own = lk_own_threads;
		/* Another heap's stop signal may walk this list at any time. */
		lk_store_release(&lk_own_threads, thread);
	}
	unlock_lists(heap, polls);
	return error;
}

static struct kgc_thread *attach(struct kgc_heap *heap, unsigned int flags,
				 unsigned int inline_kinds, bool guest,
				 const struct lk_stack *stack)
{
	struct lk_thread *thread;

	if (lk_own_thread(heap)) {
		lk_set_error(-EEXIST, "the thread is already attached to this heap");
		return NULL;
	}
	thread = lk_map(thread_size(inline_kinds));
	if (!thread) {
		lk_no_memory();
		return NULL;
	}
	thread->public.heap = heap;
	thread->flags = flags;
	thread->tid = gettid();
	thread->id = pthread_self();
	thread->guest = guest;
	thread->allocator.heap = heap;
	thread->allocator.inline_runs = thread->public.runs;
	thread->allocator.inline_kinds = inline_kinds;
	if (prepare(thread, stack) || join(heap, thread)) {
		free_thread(thread);
		return NULL;
	}
	return &thread->public;
}

struct kgc_thread *kgc_attach(struct kgc_heap *heap, unsigned int flags)
{
	if (flags && flags != KGC_THREAD_POLLS && flags != KGC_THREAD_PRECISE) {
		lk_set_error(-EINVAL, "%#x is not a KGC_THREAD_* value", flags);
		return NULL;
	}
	return attach(heap, flags, KGC_MAX_KINDS, false, NULL);
}

struct kgc_thread *lk_attach(struct kgc_heap *heap, bool guest, const struct lk_stack *stack)
{
	return attach(heap, 0, LK_INLINE_KINDS, guest, stack);
}

void lk_admit_guest(struct kgc_thread *thread)
{
	struct lk_thread *self = lk_thread_of(thread);

	lk_lock(thread->heap);
	self->guest = false;
	lk_store(&self->deaf, false);
	lk_unlock(thread->heap);
	lk_unmask_stop_signal();
}

void *lk_thread_room(struct kgc_thread *thread)
{
	return lk_thread_of(thread)->room;
}

#define unlink_thread(head, thread, member)                \
	do {                                               \
		struct lk_thread **link_ = (head);         \
		while (*link_ != (thread))                 \
			link_ = &(*link_)->member;         \
		lk_store_release(link_, (thread)->member); \
	} while (0)

static void leave(struct lk_thread *thread)
{
	struct kgc_heap *heap = thread->public.heap;

	unlink_thread(&heap->threads, thread, next);
	lk_store(&heap->nr_threads, heap->nr_threads - 1);
	if (thread->flags & KGC_THREAD_POLLS)
		unlink_thread(&heap->polling_threads, thread, next_polling);
	if (!lk_runs_retire(&thread->allocator))
		lk_runs_zero(&thread->allocator);
	free_thread(thread);
}

void lk_thread_bury(struct lk_thread *thread)
{
	const struct lk_hooks *hooks = thread->public.heap->hooks;

	if (hooks->buried)
		hooks->buried(&thread->public);
	lk_runs_abandon(&thread->allocator);
	leave(thread);
}

void kgc_detach(struct kgc_thread *thread)
{
	struct lk_thread *self = lk_thread_of(thread);
	bool polls = self->flags & KGC_THREAD_POLLS;
	struct kgc_heap *heap = thread->heap;

	lock_lists(heap, polls);
	unlink_thread(&lk_own_threads, self, next_own);
	leave(self);
	if (!heap->threads)
		lk_end_helpers(heap);
	unlock_lists(heap, polls);
}
