/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A stream of signals at one thread, whose handler moves references about. */
#ifndef SELFTESTS_DIFFERENTIAL_TICKS_H
#define SELFTESTS_DIFFERENTIAL_TICKS_H

#include <time.h>

#include "object.h"

#define TICK_SIGNAL SIGALRM

struct ticks {
	bool running;
	timer_t timer;
	/* In the heap, each in an object of its own. */
	struct ref *refs[2];
	/* The alternate stack that the thread had before. */
	stack_t stack;
};

/* Until this is called, ticks_start() does nothing. @flags are those of sigaction(). */
void ticks_enable(int flags);
/* The calling thread must be registered, and @ticks on its stack. */
void ticks_start(struct ticks *ticks, struct dice *dice);
void ticks_stop(struct ticks *ticks, struct dice *dice);

#endif
