/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_THREADS_STACK_H
#define LIBKGC_THREADS_STACK_H

#include "libkgc/threads/thread.h"

static inline bool lk_stack_holds(const struct lk_stack *stack, uintptr_t sp)
{
	return sp >= stack->low && sp < stack->high;
}

/* @known may be NULL. */
void lk_stack_init(struct lk_thread *thread, const struct lk_stack *known);
/* Calls @fn with the caller's registers saved on the stack above its first argument. */
void lk_with_registers(void (*fn)(uintptr_t sp, void *arg), void *arg);
/* With @thorough, it spends a system call to find a signal stack that lies inside the stack. */
void lk_save_context(struct lk_thread *thread, uintptr_t sp, bool thorough);

#endif
