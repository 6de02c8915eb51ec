// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the collector tells the program. */
#include "platform/os.h"

void kgc_os_wanted(struct kgc_os *os)
{
	lk_add(&os->wants, 1);
	lk_futex_wake(&os->wants, 1);
}

/* Only the module has listeners: the library learns of a pause from its report. */
void kgc_os_pause_done(struct kgc_os *os, int error, const struct kgc_report *report,
		       const struct kgc_timing *const *timings, unsigned int nr_workers)
{
}
