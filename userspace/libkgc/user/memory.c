// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Chunks, and the owner's memory, which here is the collector's too. */
#include "os.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* Nothing is mapped this low. A bad address above it is a segmentation fault. */
#define NULL_PAGE 4096

static void *chunk_at(const struct kgc_os *os, u32 index)
{
	return (void *)(os->base + index * KGC_CHUNK_SIZE);
}

static void *map_at(const struct kgc_os *os, u32 index)
{
	return (void *)os->status + KGC_MAP_OFFSET(index);
}

static int open_up(void *start, void *end)
{
	return mprotect(start, end - start, PROT_READ | PROT_WRITE) ? -ENOMEM : 0;
}

/* A small program must stay small, and half of each map's stride is never used. */
int lk_memory_init(struct kgc_os *os)
{
	madvise(chunk_at(os, 0), KGC_SPAN(os->reserved), MADV_NOHUGEPAGE);
	return open_up(os->status, map_at(os, 0));
}

/* Doubling costs few system calls, and keeps the rest of the reservation out of core dumps. */
static int make_accessible(struct kgc_os *os, u32 index)
{
	u32 first = os->accessible >> KGC_CHUNK_SHIFT, all = os->reserved >> KGC_CHUNK_SHIFT;
	u32 end = 2 * first > all ? all : 2 * first;

	if (index < first)
		return 0;
	if (end <= index || open_up(chunk_at(os, first), chunk_at(os, end))) {
		end = index + 1;
		if (open_up(chunk_at(os, first), chunk_at(os, end)))
			return -ENOMEM;
	}
	if (open_up(map_at(os, first), map_at(os, end)))
		return -ENOMEM;
	if (first <= 1 && end > 1)
		madvise(chunk_at(os, 1), os->reserved - KGC_CHUNK_SIZE, MADV_HUGEPAGE);
	os->accessible = end * KGC_CHUNK_SIZE;
	return 0;
}

int kgc_os_commit(struct kgc_os *os, u32 index, struct kgc_memory *memory)
{
	memory->words = chunk_at(os, index);
	memory->map = map_at(os, index);
	return make_accessible(os, index);
}

/* A program that has locked its memory keeps the pages, but they must still read as zeroes. */
static void discard(void *memory, size_t bytes)
{
	if (madvise(memory, bytes, MADV_DONTNEED))
		memset(memory, 0, bytes);
}

void kgc_os_release(struct kgc_os *os, u32 index)
{
	discard(chunk_at(os, index), KGC_CHUNK_SIZE);
	discard(map_at(os, index), KGC_MAP_STRIDE);
}

bool kgc_os_pinned(struct kgc_os *os, u32 index, u32 first_page, u32 nr_pages)
{
	return false;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

#ifdef SANITIZED
/* Stacks and data segments have red zones in them, and threads of other heaps running on them. */
__attribute__((no_sanitize("address", "thread"))) static void copy_unseen(void *to,
									  const void *from,
									  size_t size)
{
	const volatile char *byte = from;
	size_t done = 0;

	if (!(((uintptr_t)to | (uintptr_t)from) % sizeof(u64))) {
		for (; done + sizeof(u64) <= size; done += sizeof(u64))
			*(u64 *)(to + done) = *(const volatile u64 *)(byte + done);
	}
	for (; done < size; done++)
		*(char *)(to + done) = byte[done];
}
#else
#define copy_unseen memcpy
#endif

int kgc_os_read(void *to, u64 from, size_t size)
{
	if (!size)
		return 0;
	if (from < NULL_PAGE)
		return -EFAULT;
	copy_unseen(to, (const void *)(uintptr_t)from, size);
	return 0;
}

int kgc_os_read_nofault(void *to, u64 from, size_t size)
{
	return kgc_os_read(to, from, size);
}

int kgc_os_write(u64 to, const void *from, size_t size)
{
	if (!size)
		return 0;
	if (to < NULL_PAGE)
		return -EFAULT;
	memcpy((void *)(uintptr_t)to, from, size);
	return 0;
}
