/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_PAUSE_PAUSE_H
#define LIBKGC_PAUSE_PAUSE_H

#include "libkgc/heap/heap.h"

/* callbacks.c */
/* Traces the batch that @arg returned, and makes it the argument of the KGC_IOC_RESUME. */
int lk_answer_batch(struct kgc_heap *heap, struct kgc_ioc_pause *arg);

/* helpers.c */
/* The caller has the heap's lock, except for the last. */
void lk_start_donors(struct kgc_heap *heap);
int lk_start_watcher(struct kgc_heap *heap);
void lk_end_helpers(struct kgc_heap *heap);
void lk_wait_for_helpers(struct kgc_heap *heap);

/* labels.c */
/* Says whose the roots are among the first @count of the heap's records. The world is stopped. */
void lk_label_roots(struct kgc_heap *heap, unsigned int count);

/* log.c */
void lk_log_pause(struct kgc_heap *heap, uint64_t stopped_ns);

/* pause.c */
bool lk_may_pause(const struct kgc_heap *heap);
int lk_pause(struct kgc_heap *heap, enum kgc_pause_kind kind, unsigned int flags);
/* Returns 0 also if collection is disabled. */
int lk_pause_if_due(struct kgc_heap *heap);

/* tour.c */
/* Does what is due of a walk for kgcctl. The caller has no lock. */
void lk_serve_tours(struct kgc_heap *heap);

/* verdict.c */
/* Sets the error from the failure in the heap's report, and returns -EUCLEAN. */
int lk_explain_verdict(const struct kgc_heap *heap);
/* If @address is near the heap's poison, sets the error to say what an access there means. */
bool lk_explain_fault(const struct kgc_heap *heap, uintptr_t address);

/* safepoint.c */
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

/* walk.c */
struct lk_walk {
	struct lk_safepoint safepoint;
	enum kgc_walk_mode mode;
	unsigned int flags;
	void *object;
	/* Takes the first @count of the heap's records. Any result but 0 ends the walk. */
	int (*deliver)(struct lk_walk *walk, unsigned int count);
	kgc_walk_fn *fn;
	void *data;
};

/* For the @fn of its safepoint. */
int lk_walk_run(struct lk_safepoint *safepoint, struct kgc_safepoint *at);

/* recorder.c: Writing a recording. None of it takes a lock of libc's, so the world may be stopped. */

/* A walk from the roots that goes to @fd. The first error stays in @error, and ends the writing. */
struct lk_recorder {
	struct lk_walk walk;
	int fd;
	int error;
	int64_t patience_ns;
	unsigned int nr_excerpts;
};

/* Leaves @fd, and the safepoint's @needed and @fn, to the caller. */
void lk_recorder_init(struct lk_recorder *recorder, struct kgc_heap *heap);
/* Writes the head, the names of the kinds and the profile. The caller has the heap's lock. */
void lk_recorder_begin(struct lk_recorder *recorder);
void lk_recorder_add_maps(struct lk_recorder *recorder);
/* @error is the walk's. */
void lk_recorder_end(struct lk_recorder *recorder, int error);

#endif
