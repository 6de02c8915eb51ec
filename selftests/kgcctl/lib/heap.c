// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap.h"

#define SPACE (KGC_SPAN(KGC_CHUNK_SIZE) + KGC_CHUNK_SIZE)

int bare_heap_create(struct bare_heap *heap)
{
	struct kgc_ioc_create create = { .size = sizeof(create), .reserved = KGC_CHUNK_SIZE };
	int device, error;

	heap->space = mmap(NULL, SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (heap->space == MAP_FAILED)
		return errno;
	device = open(KGC_DEVICE, O_RDWR);
	if (device < 0)
		return errno;

	create.base = ((uintptr_t)heap->space + KGC_CHUNK_SIZE - 1) & -KGC_CHUNK_SIZE;
	error = ioctl(device, KGC_IOC_CREATE, &create) ? errno : 0;
	close(device);
	heap->fd = create.out_fd;
	heap->status = (void *)(uintptr_t)(create.base + create.reserved);
	return error;
}

int bare_heap_take_walk(const struct bare_heap *heap)
{
	struct kgc_ioc_take_walk take = { .size = sizeof(take) };

	return ioctl(heap->fd, KGC_IOC_TAKE_WALK, &take) ? -errno : take.out_fd;
}

void bare_heap_destroy(struct bare_heap *heap)
{
	if (!heap->space)
		return;
	munmap(heap->space, SPACE);
	close(heap->fd);
	heap->space = NULL;
}
