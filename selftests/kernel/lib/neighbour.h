/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A well-behaved process, which keeps checking its heap while another misbehaves. */
#ifndef SELFTESTS_KERNEL_NEIGHBOUR_H
#define SELFTESTS_KERNEL_NEIGHBOUR_H

#include <stdbool.h>
#include <sys/types.h>

struct neighbour {
	pid_t pid;
	long *rounds;
};

void neighbour_start(struct neighbour *neighbour);
/* Returns whether it was still going, having found nothing wrong. */
bool neighbour_stop(struct neighbour *neighbour);

#endif
