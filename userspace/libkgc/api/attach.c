// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Attaching and detaching. */
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int exit_key_error;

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
		lk_accept_summons();
	else if (!error)
		lk_unmask_stop_signal();
	return error;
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

/* Without a handler to say why, such a process ends with SIGBUS. The user back end has no such call. */
static void ask_for_loss_signal(struct kgc_heap *heap)
{
	struct kgc_ioc_loss_signal arg = { .size = sizeof(arg), .signal = lk_stop_signal() };

	if (!heap->has_loss_signal)
		lk_call(heap, KGC_IOC_LOSS_SIGNAL, &arg);
	heap->has_loss_signal = true;
}

static int join(struct kgc_heap *heap, struct lk_thread *thread)
{
	bool polls = thread->flags & KGC_THREAD_POLLS;
	int error;

	lock_lists(heap, polls);
	if (!polls)
		ask_for_loss_signal(heap);
	error = lk_start_watcher(heap);
	if (!error)
		lk_member_join(thread);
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
	thread = lk_member_new(heap, inline_kinds);
	if (!thread)
		return NULL;
	thread->flags = flags;
	thread->tid = gettid();
	thread->id = pthread_self();
	thread->guest = guest;
	if (prepare(thread, stack) || join(heap, thread)) {
		lk_member_free(thread);
		return NULL;
	}
	return &thread->public;
}

static int prepare_side_stack(void)
{
	int error;

	lk_lock_world();
	error = lk_prepare_side_stack();
	lk_unlock_world();
	return error ? lk_no_memory() : 0;
}

struct kgc_thread *kgc_attach(struct kgc_heap *heap, unsigned int flags)
{
	unsigned int manner = flags & ~KGC_THREAD_SMALL_STACKS;
	/* A sanitizer would lose track of the thread, and gives it a large stack anyway. */
	bool small_stacks = flags != manner && !heap->world.sanitized;
	bool guest = manner == KGC_THREAD_ANY_MASK;
	struct kgc_thread *thread;

	if (manner && manner != KGC_THREAD_POLLS && manner != KGC_THREAD_PRECISE && !guest) {
		lk_set_error(-EINVAL, "%#x is not a KGC_THREAD_* value", flags);
		return NULL;
	}
	if (small_stacks && prepare_side_stack())
		return NULL;
	thread = attach(heap, guest ? 0 : manner, KGC_MAX_KINDS, guest, NULL);
	if (thread)
		lk_thread_of(thread)->small_stacks = small_stacks;
	return thread;
}

struct kgc_thread *lk_attach(struct kgc_heap *heap, bool guest, const struct lk_stack *stack)
{
	return attach(heap, 0, LK_INLINE_KINDS, guest, stack);
}

void lk_set_guest(struct kgc_thread *thread, bool guest)
{
	if (!guest)
		lk_unmask_stop_signal();
	lk_store(&lk_thread_of(thread)->guest, guest);
}

void kgc_detach(struct kgc_thread *thread)
{
	struct lk_thread *self = lk_thread_of(thread);
	bool polls = self->flags & KGC_THREAD_POLLS;
	struct kgc_heap *heap = thread->heap;
	bool spared;

	lock_lists(heap, polls);
	lk_member_leave(self);
	if (!heap->world.threads)
		lk_end_helpers(heap);
	spared = lk_member_spare(self);
	unlock_lists(heap, polls);
	if (!spared)
		lk_member_free(self);
}
