/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One large object with a known pattern, for watching what a fork does to whole chunks. */
#ifndef SELFTESTS_KERNEL_SLAB_H
#define SELFTESTS_KERNEL_SLAB_H

#include <sys/types.h>

#include "client.h"

struct slab {
	__u64 *words;
	size_t bytes;
};

/* It is rooted in @heap, and stamped with 1. */
bool slab_create(struct slab *slab, struct heap *heap, size_t bytes);
/* A stamp goes into one word of each page. */
void slab_stamp(const struct slab *slab, __u64 stamp);
bool slab_bears(const struct slab *slab, __u64 stamp);

/* Steps by which processes take turns, in memory from shared(). */
void reach(int *step, int value);
bool await(int *step, int value);

/* Of a process, or of the caller if @pid is 0. */
long resident_bytes(pid_t pid);

#endif
