// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A pause takes more stack than a fiber may have left. The world lock's holder can borrow this one. */
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_BYTES (512 << 10)

/* It is mapped, as the library's variables may be roots. */
static struct side {
	char stack[STACK_BYTES];
	ucontext_t caller;
	ucontext_t callee;
	void (*fn)(uintptr_t sp, void *arg);
	uintptr_t sp;
	void *arg;
} * side;

int lk_prepare_side_stack(void)
{
	if (side)
		return 0;
	side = lk_map(sizeof(*side));
	if (!side)
		return -ENOMEM;
	mprotect(side->stack, getpagesize(), PROT_NONE);
	return 0;
}

static void enter(void)
{
	side->fn(side->sp, side->arg);
	/* Or the return would let in the signals that @fn has masked. */
	pthread_sigmask(SIG_BLOCK, NULL, &side->caller.uc_sigmask);
}

void lk_on_side_stack(void (*fn)(uintptr_t sp, void *arg), uintptr_t sp, void *arg)
{
	side->fn = fn;
	side->sp = sp;
	side->arg = arg;
	getcontext(&side->callee);
	side->callee.uc_stack = (stack_t){ .ss_sp = side->stack, .ss_size = sizeof(side->stack) };
	side->callee.uc_link = &side->caller;
	makecontext(&side->callee, enter, 0);
	swapcontext(&side->caller, &side->callee);
}
