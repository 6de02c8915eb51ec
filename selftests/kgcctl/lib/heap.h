/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap with no library around it, for tests that play its owner. */
#ifndef KGCCTL_TEST_HEAP_H
#define KGCCTL_TEST_HEAP_H

#include <kgc/ioctl.h>
#include <stddef.h>

struct bare_heap {
	int fd;
	void *space;
	const volatile struct kgc_status *status;
};

/* Returns 0 or an errno. */
int bare_heap_create(struct bare_heap *heap);
/* Returns the pipe, or a negative errno. */
int bare_heap_take_walk(const struct bare_heap *heap);
void bare_heap_destroy(struct bare_heap *heap);

#endif
