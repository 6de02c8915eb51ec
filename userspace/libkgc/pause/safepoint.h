/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_SAFEPOINT_H
#define LIBKGC_PAUSE_SAFEPOINT_H

#include "libkgc/heap/heap.h"

/**
 * struct lk_safepoint - something to do with the world stopped; only @fn is required
 * @heap: whose world
 * @needed: asked once it is this thread's turn, when another may have done the job
 * @begin: runs with the heap's lock held, and can refuse with an error
 * @fn: runs with the world stopped
 * @done: runs after the restart, with the lock still held
 * @reason: what the stop goes on record as
 * @stopped_ns: for @done, the time from the stop to the restart
 * @error: the result
 */
struct lk_safepoint {
	struct kgc_heap *heap;
	bool (*needed)(const struct kgc_heap *heap);
	int (*begin)(struct lk_safepoint *safepoint);
	int (*fn)(struct lk_safepoint *safepoint, struct kgc_safepoint *at);
	void (*done)(struct lk_safepoint *safepoint);
	enum kgc_stop_reason reason;
	uint64_t stopped_ns;
	int error;
};

int lk_at_safepoint(struct lk_safepoint *safepoint);

#endif
