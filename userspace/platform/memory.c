// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Chunks, and the owner's memory, which here is the collector's too. */
#include "base/sys.h"
#include "base/tools.h"
#include "platform/os.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* Nothing is mapped this low. A bad address above it is a segmentation fault. */
#define NULL_PAGE 4096
#define MAX_CPU_PAGE (64 << 10)
/* MADV_COLLAPSE of Linux 6.1, which older headers lack. */
#define ADVICE_COLLAPSE 25
#define SLOW_HUGE_NS 1000000
#define SMALL_CHUNKS 7
/* The first few become resident only as they are used, so that a small program stays small. */
#define SPARE_CHUNKS 4

static void *chunk_at(const struct kgc_os *os, u32 index)
{
	return (void *)(os->base + index * KGC_CHUNK_SIZE);
}

static void *map_at(const struct kgc_os *os, u32 index)
{
	return (void *)os->status + KGC_MAP_OFFSET(index);
}

struct lk_chunk *lk_chunk_at(const struct kgc_os *os, u32 index)
{
	static_assert(sizeof(struct kgc_map) <= KGC_MAP_STRIDE - MAX_CPU_PAGE);
	return (struct lk_chunk *)map_at(os, index + 1) - 1;
}

/* Maps the chunks up to @end, and their part of the window. */
static int extend(struct kgc_os *os, u32 end)
{
	u32 first = os->status->mapped >> KGC_CHUNK_SHIFT;
	size_t bytes = (end - first) * KGC_CHUNK_SIZE;

	if (lk_map_at((uintptr_t)chunk_at(os, first), bytes))
		return -ENOMEM;
	if (lk_map_at((uintptr_t)map_at(os, first), (end - first) * KGC_MAP_STRIDE)) {
		munmap(chunk_at(os, first), bytes);
		return -ENOMEM;
	}
	lk_store(&os->status->mapped, end * KGC_CHUNK_SIZE);
	lk_tracker_extend(os, (uintptr_t)chunk_at(os, first), bytes);
	return 0;
}

/* Going a little ahead saves system calls, and takes little from the rest under a limit. */
static int cover(struct kgc_os *os, u32 index)
{
	u32 ahead = index + 1 + index / 16, all = os->reserved >> KGC_CHUNK_SHIFT;

	if (index < os->status->mapped >> KGC_CHUNK_SHIFT)
		return 0;
	return extend(os, ahead < all ? ahead : all) ? extend(os, index + 1) : 0;
}

/* One call costs little more than half of the faults. Where it fails, they come instead. */
static void populate(void *memory, size_t bytes)
{
	madvise(memory, bytes, MADV_POPULATE_WRITE);
}

/* The advice is taken back at once, or each chunk could end up a mapping of its own. */
static bool make_huge(char *chunk)
{
	if (madvise(chunk, KGC_CHUNK_SIZE, MADV_HUGEPAGE))
		return false;
	populate(chunk, KGC_CHUNK_SIZE);
	madvise(chunk, KGC_CHUNK_SIZE, MADV_NOHUGEPAGE);
	return true;
}

/*
 * Makes a chunk resident, and returns whether it is one huge page. A virtual machine may have given its
 * free huge pages back to the host. One then costs sixteen times as much, and three times as much as the
 * small pages that the guest still has. So while small pages prove cheaper, most chunks get those.
 */
static bool fill(struct kgc_os *os, char *chunk)
{
	uint64_t start = lk_now_ns();

	if (os->small_chunks) {
		populate(chunk, KGC_CHUNK_SIZE);
		os->small_chunks = lk_now_ns() - start < os->huge_ns ? os->small_chunks - 1 : 0;
		return false;
	}
	if (!make_huge(chunk)) {
		populate(chunk, KGC_CHUNK_SIZE);
		return false;
	}
	os->huge_ns = lk_now_ns() - start;
	if (os->huge_ns > SLOW_HUGE_NS)
		os->small_chunks = SMALL_CHUNKS;
	return true;
}

/* For a chunk that is not armed. */
bool lk_chunk_collapse(const struct kgc_os *os, u32 index)
{
	void *chunk = chunk_at(os, index);
	bool huge = !madvise(chunk, KGC_CHUNK_SIZE, MADV_HUGEPAGE) &&
		    !madvise(chunk, KGC_CHUNK_SIZE, ADVICE_COLLAPSE);

	madvise(chunk, KGC_CHUNK_SIZE, MADV_NOHUGEPAGE);
	return huge;
}

/* The pages of a large object may never be used. */
int kgc_os_commit(struct kgc_os *os, u32 index, bool dense, struct kgc_memory *memory)
{
	struct lk_chunk *chunk;

	if (cover(os, index))
		return -ENOMEM;
	/* A fork may have cut its release short. */
	if (lk_chunk_at(os, index)->committed)
		kgc_os_release(os, index);
	chunk = lk_chunk_at(os, index);
	chunk->committed = true;
	chunk->dense = dense && index >= SPARE_CHUNKS;
	chunk->huge = chunk->dense && fill(os, chunk_at(os, index));
	/* A collection reads each page of it and then writes there, which would take two faults. */
	if (chunk->dense && os->status->collections)
		populate(map_at(os, index), sizeof(struct kgc_map));
	chunk->deferrals = 0;
	chunk->cooled_at = 0;
	memory->words = chunk_at(os, index);
	memory->map = map_at(os, index);
	return 0;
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
	discard(map_at(os, index), sizeof(struct kgc_map));
	lk_store_release(&lk_chunk_at(os, index)->committed, false);
}

/* Here the kernel copies the heap at a fork, so no collector is cloned and nothing is lent. */
int kgc_os_lend(struct kgc_os *os, struct kgc_os *child, u32 index, bool busy,
		struct kgc_memory *memory)
{
	return -EOPNOTSUPP;
}

int kgc_os_own(struct kgc_os *os, u32 index, enum kgc_part part, const struct kgc_terms *terms,
	       struct kgc_memory *memory)
{
	return -EOPNOTSUPP;
}

/* Stacks and data segments have red zones in them, and threads of other heaps running on them. */
__attribute__((no_sanitize("address", "thread"))) static void *copy_unseen(void *to,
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
	return to;
}

int kgc_os_read(void *to, u64 from, size_t size)
{
	if (!size)
		return 0;
	if (from < NULL_PAGE)
		return -EFAULT;
	(lk_is_sanitized() ? copy_unseen : memcpy)(to, (const void *)(uintptr_t)from, size);
	lk_tools_define(to, size);
	return 0;
}

int kgc_os_read_nofault(void *to, u64 from, size_t size)
{
	return kgc_os_read(to, from, size);
}

/* A tool would report the red zones and the words that were never written. */
const u64 *kgc_os_in_place(u64 from)
{
	return from < NULL_PAGE || lk_is_sanitized() || lk_is_emulated() ? NULL : (const u64 *)from;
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

bool kgc_os_may_load(const u64 *word)
{
	return lk_is_readable(word);
}
