// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which memory holds a stopped thread's frames and registers. */
#include "libkgc/threads/thread.h"
#include "libkgc/threads/threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED_STACK (1UL << 36)

extern void *__libc_stack_end;

/* For the main thread pthread_getattr_np() would read /proc, which is slow and may be missing. */
static bool find_main_stack(struct lk_stack *stack)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_STACK, &limit))
		return false;
	stack->high = (uintptr_t)__libc_stack_end;
	stack->low = stack->high - MIN(limit.rlim_cur, UNLIMITED_STACK);
	return lk_stack_holds(stack, (uintptr_t)__builtin_frame_address(0));
}

struct lk_stack lk_stack_of(pthread_t thread)
{
	pthread_attr_t attr;
	size_t size;
	void *low;

	/* A sandbox or a limit can fail this. glibc keeps a thread's descriptor above its stack. */
	if (pthread_getattr_np(thread, &attr))
		return (struct lk_stack){ 0, thread };
	pthread_attr_getstack(&attr, &low, &size);
	pthread_attr_destroy(&attr);
	return (struct lk_stack){ (uintptr_t)low, (uintptr_t)low + size };
}

void lk_stack_init(struct lk_thread *thread, const struct lk_stack *known)
{
	if (known)
		thread->own_stack = *known;
	else if (thread->tid != getpid() || !find_main_stack(&thread->own_stack))
		thread->own_stack = lk_stack_of(thread->id);
	thread->own_stack_grows = lk_stack_holds(&thread->own_stack,
						 (uintptr_t)__libc_stack_end - 1);
	thread->stack = thread->own_stack;
}

void kgc_set_stack(struct kgc_thread *thread, void *low, void *high)
{
	struct lk_thread *self = lk_thread_of(thread);
	struct lk_stack stack = { (uintptr_t)low, (uintptr_t)high };
	bool stoppable = !thread->deferring && self == lk_own_thread(thread->heap);

	if (!high)
		stack = self->own_stack;
	else if (!low && lk_stack_holds(&self->own_stack, stack.high - 1))
		stack.low = self->own_stack.low;

	/* Half of each would be no stack at all. A polling thread cannot be stopped here. */
	stoppable &= !(self->flags & KGC_THREAD_POLLS);
	if (stoppable)
		kgc_defer_begin(thread);
	self->stack = stack;
	if (stoppable)
		kgc_defer_end(thread, NULL);
}

void *lk_stack_high(const struct kgc_thread *thread)
{
	return (void *)lk_thread_of(thread)->stack.high;
}

/* pthread_getattr_np() rounds the end of the main stack up to a page. */
bool lk_is_own_stack(const struct kgc_thread *thread, const void *high)
{
	const struct lk_stack *own = &lk_thread_of(thread)->own_stack;

	return (uintptr_t)high > own->low && (uintptr_t)high <= own->high + getpagesize();
}

static __attribute__((noinline)) void call_below(void (*fn)(uintptr_t sp, void *arg), void *arg)
{
	fn((uintptr_t)__builtin_frame_address(0), arg);
	__asm__ volatile("" ::: "memory");
}

/* The barriers forbid tail calls, which would pop the saved registers first. */
__attribute__((noinline)) void lk_with_registers(void (*fn)(uintptr_t sp, void *arg), void *arg)
{
	__builtin_unwind_init();
	call_below(fn, arg);
	__asm__ volatile("" ::: "memory");
}

/* glibc has the signal of a summons taken on that stack. */
void lk_find_signal_stack(struct lk_context *context)
{
	stack_t alternate;

	if (sigaltstack(NULL, &alternate) ||
	    context->sp - (uintptr_t)alternate.ss_sp >= alternate.ss_size)
		return;
	context->signal_stack_high = (uintptr_t)alternate.ss_sp + alternate.ss_size;
	if (lk_summoned_at - (uintptr_t)alternate.ss_sp >= alternate.ss_size)
		context->left_sp = lk_summoned_at;
}

void lk_save_context(struct lk_thread *thread, uintptr_t sp, bool thorough)
{
	struct lk_world *world = lk_world_of(thread->public.heap);

	thread->context = (struct lk_context){ .sp = sp };
	if (__builtin_expect(world->sanitized, 0))
		thread->context.fake_stack = lk_fake_stack();
	lk_world_release(world);
	if (thread->flags == KGC_THREAD_PRECISE ||
	    (!thorough && lk_stack_holds(&thread->stack, sp)))
		return;
	lk_find_signal_stack(&thread->context);
}
