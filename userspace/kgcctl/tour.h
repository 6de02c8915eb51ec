/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A walk that is asked for on the panel, and comes through a pipe. */
#ifndef KGCCTL_TOUR_H
#define KGCCTL_TOUR_H

#include "recording.h"

/* A filter of system calls may kill a program that forks, unless it is one that we are under too. */
bool tour_may_copy(const struct process *process);
/* Fills in the @name and @fd of @recording, and reads it. Returns 0, or why the walk failed. */
int tour_take(struct heap *heap, bool in_place, struct recording *recording,
	      struct program *program);

#endif
