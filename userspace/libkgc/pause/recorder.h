/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writing a recording. None of it takes a lock of libc's, so the world may be stopped. */
#ifndef LIBKGC_PAUSE_RECORDER_H
#define LIBKGC_PAUSE_RECORDER_H

#include "libkgc/pause/walk.h"

/* A walk from the roots that goes to @fd. The first error stays in @error, and ends the writing. */
struct lk_recorder {
	struct lk_walk walk;
	int fd;
	int error;
	int64_t patience_ns;
};

/* Leaves @fd, and the safepoint's @needed and @fn, to the caller. */
void lk_recorder_init(struct lk_recorder *recorder, struct kgc_heap *heap);
/* Writes the head, the names of the kinds and the profile. The caller has the heap's lock. */
void lk_recorder_begin(struct lk_recorder *recorder);
void lk_recorder_add_maps(struct lk_recorder *recorder);
/* @error is the walk's. */
void lk_recorder_end(struct lk_recorder *recorder, int error);

#endif
