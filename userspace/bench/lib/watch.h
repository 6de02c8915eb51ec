/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A stopwatch that also notes stalls: the long gaps between one thread's ticks. */
#ifndef BENCH_WATCH_H
#define BENCH_WATCH_H

#include "bench.h"

struct watch {
	uint64_t threshold_ns;
	uint64_t start_ns;
	uint64_t last_ns;
	uint64_t *stalls_ns;
	size_t nr_stalls;
	size_t capacity;
};

void watch_start(struct watch *watch);
void watch_tick(struct watch *watch);
void watch_put(struct watch *watch);

#endif
