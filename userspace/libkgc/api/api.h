/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_API_API_H
#define LIBKGC_API_API_H

#include "libkgc/heap/heap.h"

/* environment.c */
int lk_config_from_environment(struct kgc_config *config, uint64_t default_reserve);
int lk_options_from_environment(struct kgc_heap *heap);

/* evidence.c */
/* Reads the variables that ask for files. The caller has the world lock. */
int lk_evidence_from_environment(void);
/* Writes what KGC_EVIDENCE asks for, if anything. */
void lk_leave_evidence(struct kgc_heap *heap);

/* fork.c */
int lk_watch_for_forks(void);

/* range.c */
/* Every heap that has a range, under the world lock. */
extern struct kgc_heap *lk_heaps;

/* The caller has that lock. Takes the largest size that fits. */
int lk_range_choose(struct kgc_heap *heap, uint64_t most, uint64_t least);

/* trap.c */
/* Has a crash on the verifier's poison say so first, unless the program handles SIGSEGV itself. */
void lk_trap_poison(void);

#endif
