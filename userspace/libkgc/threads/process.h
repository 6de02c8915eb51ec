/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_THREADS_PROCESS_H
#define LIBKGC_THREADS_PROCESS_H

#include "base/sys.h"

#include <sys/types.h>

/* The id of the process that the heaps belong to. */
extern pid_t lk_pid;
/* Points at a word that every new address space finds zeroed. */
extern const bool *lk_same_process;

/* Has @fn called once in each new process, by the first thread that checks. */
int lk_on_new_process(void (*fn)(pid_t parent));
void lk_enter_process(void);
/* In a child that only looks at its copy of the heaps: keeps it from adopting them. */
void lk_pose_as_parent(void);

/* Comes before every lock. */
static inline void lk_check_process(void)
{
	if (__builtin_expect(!lk_load_acquire(lk_same_process), 0))
		lk_enter_process();
}

#endif
