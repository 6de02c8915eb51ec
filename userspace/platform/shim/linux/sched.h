/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_SCHED_H
#define KGC_SHIM_SCHED_H

/* User space is always preemptible. */
static inline void cond_resched(void)
{
}

#endif
