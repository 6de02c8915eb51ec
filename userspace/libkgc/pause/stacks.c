// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reporting the stopped threads' stacks as roots. */
#include "libkgc/heap/heap.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_mapped(uintptr_t end, size_t bytes)
{
	if (bytes >= end)
		return false;
	if (!syscall(SYS_msync, end - bytes, bytes, MS_ASYNC))
		return true;
	/* A sandbox that refuses one of these may allow the other. */
	return errno != ENOMEM && !madvise((void *)(end - bytes), bytes, MADV_NORMAL);
}

/* The kernel keeps a gap below the main stack, so the first hole is where it ends. 0: unknown. */
static uintptr_t mapped_low(uintptr_t high)
{
	size_t page = getpagesize(), mapped = 0, step = page;
	uintptr_t end = high & -page;

	while (is_mapped(end, step))
		step *= 2;
	for (; step >= page; step /= 2) {
		if (is_mapped(end, mapped + step))
			mapped += step;
	}
	return mapped ? end - mapped : 0;
}

/* A function keeps the address of its fake frame until it returns, on the stack or in a register. */
__attribute__((no_sanitize("address"))) static void visit_fake_frames(struct kgc_visitor *visitor,
								      void *fake_stack,
								      uintptr_t low, uintptr_t high)
{
	void *start, *end, *last = NULL;

	for (void **word = (void **)roundup(low, sizeof(*word)); (uintptr_t)(word + 1) <= high;
	     word++) {
		if (lk_find_fake_frame(fake_stack, *word, &start, &end) && start != last) {
			kgc_visit_range(visitor, start, end, KGC_RANGE_THREAD);
			last = start;
		}
	}
}

/* A stopped thread, attached or not. */
struct stopped {
	pthread_t id;
	pid_t tid;
	struct lk_context context;
	struct lk_stack stack;
	uintptr_t growing_low; /* of a stack that is mapped only as far as it was used */
	const struct kgc_held_thread *held;
};

static void visit(struct kgc_visitor *visitor, const struct stopped *thread, uintptr_t low,
		  uintptr_t high)
{
	kgc_visit_range(visitor, (void *)low, (void *)high, KGC_RANGE_THREAD);
	if (thread->context.fake_stack)
		visit_fake_frames(visitor, thread->context.fake_stack, low, high);
}

/* Visits the thread's stack from @low up, or from where it begins if that is higher. */
static int visit_from(struct kgc_visitor *visitor, const struct stopped *thread, uintptr_t low)
{
	const struct lk_stack *stack = &thread->stack;
	uintptr_t begin = stack->low;

	if (begin && begin == thread->growing_low)
		begin = mapped_low(stack->high);
	if (!begin)
		return lk_fail(-EFAULT, "thread %d has left a stack whose low end is not known",
			       thread->tid);
	visit(visitor, thread, MAX(low, begin), stack->high);
	return 0;
}

/* Returns the stack pointer to go by. */
static uintptr_t ask_runtime(const struct kgc_hooks *hooks, struct stopped *thread, uintptr_t sp)
{
	struct kgc_stack stack = { thread->id, (void *)sp, (void *)thread->stack.low,
				   (void *)thread->stack.high };

	if (hooks->stack)
		hooks->stack(&stack, hooks->data);
	thread->stack = (struct lk_stack){ (uintptr_t)stack.low, (uintptr_t)stack.high };
	return (uintptr_t)stack.sp;
}

static int visit_stack(struct kgc_heap *heap, struct stopped *thread)
{
	const struct lk_context *context = &thread->context;
	const struct lk_stack *stack = &thread->stack;
	uintptr_t seen = context->signal_stack_high ? context->left_sp : context->sp;
	uintptr_t sp = ask_runtime(&heap->hooks, thread, seen);
	struct kgc_visitor *visitor = &heap->visitor;

	if (!stack->high)
		return 0;
	if (thread->held)
		visit(visitor, thread, (uintptr_t)thread->held->out_words,
		      (uintptr_t)(thread->held->out_words + thread->held->out_nr_words));
	if (context->signal_stack_high) {
		visit(visitor, thread, context->sp, context->signal_stack_high);
		/* The handler may have declared the signal stack to be the thread's. */
		if (stack->high > context->sp && stack->high <= context->signal_stack_high)
			return 0;
	}
	/* If the thread runs elsewhere, where it left this stack is not known. */
	if (!sp || !lk_stack_holds(stack, sp))
		return visit_from(visitor, thread, 0);
	if (sp != seen && stack->low)
		return visit_from(visitor, thread, sp);
	visit(visitor, thread, sp, stack->high);
	return 0;
}

static int visit_thread(struct kgc_heap *heap, const struct lk_thread *thread)
{
	const struct kgc_held_thread *held = thread->held ? &thread->holding : NULL;
	struct stopped stopped = {
		.id = thread->id,
		.tid = thread->tid,
		.context = thread->context,
		.stack = thread->stack,
		.growing_low = thread->own_stack_grows ? thread->own_stack.low : 0,
		.held = held,
	};

	if (thread->flags == KGC_THREAD_PRECISE) {
		for (const struct lk_kept *kept = thread->kept; kept; kept = kept->outer) {
			kgc_visit(&heap->visitor, kept->objects[0]);
			kgc_visit(&heap->visitor, kept->objects[1]);
		}
		return 0;
	}
	if (held)
		stopped.context = (struct lk_context){
			.sp = held->out_stack, .signal_stack_high = held->out_signal_stack_high
		};
	return visit_stack(heap, &stopped);
}

void lk_visit_threads(struct kgc_heap *heap)
{
	const struct lk_stranger *stranger;

	if (heap->threads_visited)
		return;
	heap->threads_visited = true;
	for (struct lk_thread *thread = heap->world.threads; thread; thread = thread->next) {
		if (!thread->absent && !heap->threads_error)
			heap->threads_error = visit_thread(heap, thread);
	}
	lk_vec_for_each(stranger, &heap->world.strangers) {
		struct stopped stopped = { .id = stranger->id,
					   .tid = stranger->tid,
					   .context = stranger->context };

		if (stranger->state == LK_PARKED && !heap->threads_error)
			heap->threads_error = visit_stack(heap, &stopped);
	}
}
