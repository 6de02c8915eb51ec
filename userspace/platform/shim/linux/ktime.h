/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_KTIME_H
#define KGC_SHIM_KTIME_H

#include <linux/types.h>
#include <time.h>

#define NSEC_PER_USEC 1000L
#define NSEC_PER_MSEC 1000000L
#define NSEC_PER_SEC 1000000000L

static inline u64 ktime_get_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif
