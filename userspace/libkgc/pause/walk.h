/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_WALK_H
#define LIBKGC_PAUSE_WALK_H

#include "libkgc/pause/safepoint.h"

struct lk_walk {
	struct lk_safepoint safepoint;
	enum kgc_walk_mode mode;
	void *object;
	/* Takes the first @count of the heap's records. Any result but 0 ends the walk. */
	int (*deliver)(struct lk_walk *walk, unsigned int count);
	kgc_walk_fn *fn;
	void *data;
};

/* For the @fn of its safepoint. */
int lk_walk_run(struct lk_safepoint *safepoint, struct kgc_safepoint *at);

#endif
