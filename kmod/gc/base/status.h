/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reading the page of figures and options, which any thread may be changing. */
#ifndef KGC_GC_STATUS_H
#define KGC_GC_STATUS_H

#include <linux/compiler.h>

#include "gc/base/platform.h"

/* Where the build does not ask for them, the compiler drops all that they guard. */
#ifndef KGC_TEST_SWITCHES
#define KGC_TEST_SWITCHES 0
#endif

static inline u64 kgc_option(const struct kgc_status *status, enum kgc_option option)
{
	return READ_ONCE(status->options[option]);
}

static inline bool kgc_testing(const struct kgc_status *status, u64 test)
{
	return KGC_TEST_SWITCHES && kgc_option(status, KGC_OPT_TEST) & test;
}

static inline enum kgc_cycle_state kgc_cycle_state(const struct kgc_status *status)
{
	return READ_ONCE(status->cycle);
}

/* Whether the marks on old objects are the marker's. */
static inline bool kgc_cycle_has_marks(const struct kgc_status *status)
{
	enum kgc_cycle_state state = kgc_cycle_state(status);

	return state == KGC_CYCLE_MARKING || state == KGC_CYCLE_MARKED;
}

#endif
