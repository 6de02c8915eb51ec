// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that change how the process takes signals. */
#include "events.h"

void event_ticks(struct dice *dice)
{
	int flags = one_in(dice, 2) ? SA_RESTART : 0;

	if (one_in(dice, 3))
		flags |= SA_ONSTACK;
	note("  with%s SA_RESTART, with%s SA_ONSTACK", flags & SA_RESTART ? "" : "out",
	     flags & SA_ONSTACK ? "" : "out");
	ticks_enable(flags);
	grove_tend(main_grove, 2 * MIB);
}

/* A lone thread needs no signal to stop it. */
void event_mask_signals(struct dice *dice)
{
	sigset_t all, before;

	threads_join();
	sigfillset(&all);
	must(sigprocmask(SIG_BLOCK, &all, &before));
	grove_prove(main_grove);
	must(sigprocmask(SIG_SETMASK, &before, NULL));
}

/* As a daemon does, or a child that means to exec. */
void event_reset_signals(struct dice *dice)
{
	threads_join();
	for (int number = 1; number < NSIG; number++)
		if (number != TICK_SIGNAL)
			signal(number, SIG_DFL);
	facts |= NO_STOP_SIGNAL;
}
