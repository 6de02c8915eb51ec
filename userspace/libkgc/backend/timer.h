/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_BACKEND_TIMER_H
#define LIBKGC_BACKEND_TIMER_H

#include "platform/os.h"

struct lk_timer {
	struct kgc_os *os;
	bool enabled;
	bool running; /* it has a thread */
	unsigned int state; /* a futex, changed under kgc_os.lock */
	uint64_t trimmed_ns; /* under that lock: when a pause last stood in for the thread */
};

void lk_timer_arm(struct lk_timer *timer, bool may_spawn);
void lk_timer_cancel(struct lk_timer *timer);

#endif
