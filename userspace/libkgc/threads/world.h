/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_THREADS_WORLD_H
#define LIBKGC_THREADS_WORLD_H

#include "libkgc/threads/thread.h"

/* The caller holds the world lock, and from the second on the heap's too. */
void lk_stop_polling_threads(struct kgc_heap *heap);
int lk_stop_other_threads(struct kgc_heap *heap);
void lk_release_thread(struct lk_thread *thread);
void lk_restart_threads(struct kgc_heap *heap);
/* Drops both locks, and then lets the caller's signals in. */
void lk_end_stop(struct kgc_heap *heap);

#endif
