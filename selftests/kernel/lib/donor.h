/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A thread parked in KGC_IOC_DONATE. */
#ifndef SELFTESTS_KERNEL_DONOR_H
#define SELFTESTS_KERNEL_DONOR_H

#include <pthread.h>

#include "client.h"

struct donor {
	pthread_t thread;
	int fd;
	int result;
};

void donor_start(struct donor *donor, const struct heap *heap);
/* Returns what its call returned. */
int donor_dismiss(struct donor *donor);

#endif
