// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "watch.h"

#include <stdlib.h>

#define DEFAULT_THRESHOLD_US 100

void watch_start(struct watch *watch)
{
	const char *us = getenv("BENCH_STALL_US");

	*watch = (struct watch){
		.threshold_ns = (us ? strtoull(us, NULL, 10) : DEFAULT_THRESHOLD_US) * 1000,
		.start_ns = bench_now(),
	};
	watch->last_ns = watch->start_ns;
}

static void note_stall(struct watch *watch, uint64_t ns)
{
	if (watch->nr_stalls == watch->capacity) {
		watch->capacity = watch->capacity * 2 ?: 1024;
		watch->stalls_ns = reallocarray(watch->stalls_ns, watch->capacity, sizeof(ns));
		bench_check(watch->stalls_ns);
	}
	watch->stalls_ns[watch->nr_stalls++] = ns;
}

void watch_tick(struct watch *watch)
{
	uint64_t now = bench_now();

	if (now - watch->last_ns > watch->threshold_ns)
		note_stall(watch, now - watch->last_ns);
	watch->last_ns = now;
}

void watch_put(struct watch *watch)
{
	watch_tick(watch);
	bench_put("start_ns", watch->start_ns);
	bench_put("elapsed_ns", watch->last_ns - watch->start_ns);
	bench_put_list("stalls_ns", watch->stalls_ns, watch->nr_stalls);
	free(watch->stalls_ns);
}
