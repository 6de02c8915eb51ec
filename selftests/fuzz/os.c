// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/errno.h>
#include <linux/kernel.h>
#include <string.h>
#include <sys/mman.h>

#include "os.h"

/* Like a memory cgroup, this refuses the tables that a huge id or count asks for. */
#define MAX_ALLOCATION (4 << 20)
#define GUARD KGC_CHUNK_SIZE

struct world world;

static bool cued(enum cue cue)
{
	return world.cues[cue] && !--world.cues[cue];
}

static void let_others_run(void)
{
	if (cued(CUE_MEDDLE))
		world.meddle();
}

void *kgc_os_alloc(struct kgc_os *os, size_t size)
{
	let_others_run();
	if (size > MAX_ALLOCATION || cued(CUE_NO_MEMORY))
		return NULL;
	world.allocations++;
	return calloc(1, size);
}

void kgc_os_free(void *memory)
{
	world.allocations -= !!memory;
	free(memory);
}

/* Chunks are not neighbours in the kernel either, so running off the end of one has to trap. */
static void *map_guarded(size_t size)
{
	void *all = mmap(NULL, size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(all != MAP_FAILED && !mprotect(all + GUARD, size, PROT_READ | PROT_WRITE));
	return all + GUARD;
}

static void unmap_guarded(void *memory, size_t size)
{
	require(!munmap(memory - GUARD, size + 2 * GUARD));
}

int kgc_os_commit(struct kgc_os *os, u32 index, bool dense, struct kgc_memory *memory)
{
	require(index < HEAP_CHUNKS && !os->chunks[index].words);
	if (cued(CUE_NO_MEMORY))
		return -ENOMEM;
	memory->words = map_guarded(KGC_CHUNK_SIZE);
	memory->map = map_guarded(sizeof(*memory->map));
	os->chunks[index] = *memory;
	world.allocations++;
	return 0;
}

void kgc_os_release(struct kgc_os *os, u32 index)
{
	require(index < HEAP_CHUNKS && os->chunks[index].words);
	unmap_guarded(os->chunks[index].words, KGC_CHUNK_SIZE);
	unmap_guarded(os->chunks[index].map, sizeof(struct kgc_map));
	os->chunks[index] = (struct kgc_memory){};
	memset(os->dirty[index], 0, sizeof(os->dirty[index]));
	world.allocations--;
}

int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written)
{
	require(index < HEAP_CHUNKS && os->chunks[index].words);
	if (cued(CUE_UNTRACKED))
		return -EIO;
	for (size_t i = 0; i < ARRAY_SIZE(os->dirty[index]); i++) {
		written[i] |= os->dirty[index][i] & wanted[i];
		os->dirty[index][i] &= ~wanted[i];
	}
	return 0;
}

bool kgc_os_pinned(struct kgc_os *os, u32 index, u32 first_page, u32 nr_pages)
{
	require(index < HEAP_CHUNKS && first_page + nr_pages <= KGC_CHUNK_PAGES);
	return cued(CUE_PINNED);
}

void kgc_os_gang_start(struct kgc_os *os, struct kgc_gang_job *job)
{
	require(!os->job && job->helpers < KGC_MAX_WORKERS);
	os->job = job;
	os->helpers_run = 0;
}

bool os_run_helper(struct kgc_os *os)
{
	if (!os->job || os->helpers_run == os->job->helpers)
		return false;
	os->job->run(os->job, ++os->helpers_run);
	return true;
}

/* Helpers turn up at the last moment, when they cannot have to wait for anyone. */
void kgc_os_gang_finish(struct kgc_os *os)
{
	while (os_run_helper(os))
		;
	os->job = NULL;
}

bool kgc_os_gang_is_empty(struct kgc_os *os)
{
	return false;
}

void kgc_os_relax(unsigned int round)
{
}

bool kgc_os_killed(void)
{
	let_others_run();
	world.killed |= cued(CUE_KILL);
	return world.killed;
}

/* Where @address is, or NULL. Shortens *@size to what follows it there. */
static void *translate(u64 address, size_t *size, bool write)
{
	u64 offset = address - HEAP_BASE, index = offset / KGC_CHUNK_SIZE;

	if (address - USER_BASE < world.user_size) {
		*size = min_t(u64, *size, USER_BASE + world.user_size - address);
		return world.user + (address - USER_BASE);
	}
	if (index >= HEAP_CHUNKS || !world.os->chunks[index].words)
		return NULL;
	offset %= KGC_CHUNK_SIZE;
	*size = min_t(u64, *size, KGC_PAGE_SIZE - offset % KGC_PAGE_SIZE);
	if (write)
		__set_bit(offset / KGC_PAGE_SIZE, world.os->dirty[index]);
	return (void *)world.os->chunks[index].words + offset;
}

static bool transfer(void *buffer, u64 address, size_t size, bool write)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		void *memory;

		piece = size - done;
		memory = translate(address + done, &piece, write);
		if (!memory)
			return false;
		memcpy(write ? memory : buffer + done, write ? buffer + done : memory, piece);
	}
	return true;
}

bool owner_read(void *to, u64 from, size_t size)
{
	return transfer(to, from, size, false);
}

bool owner_write(u64 to, const void *from, size_t size)
{
	return transfer((void *)from, to, size, true);
}

int kgc_os_read(void *to, u64 from, size_t size)
{
	let_others_run();
	return !cued(CUE_FAULT) && owner_read(to, from, size) ? 0 : -EFAULT;
}

int kgc_os_read_nofault(void *to, u64 from, size_t size)
{
	return kgc_os_read(to, from, size);
}

int kgc_os_write(u64 to, const void *from, size_t size)
{
	let_others_run();
	return !cued(CUE_FAULT) && owner_write(to, from, size) ? 0 : -EFAULT;
}

void kgc_os_wanted(struct kgc_os *os)
{
}

void kgc_os_pause_done(struct kgc_os *os, int error, const struct kgc_report *report,
		       const struct kgc_timing *const *timings, unsigned int nr_workers)
{
	require(nr_workers <= KGC_MAX_WORKERS && report->kind < KGC_NR_PAUSE_KINDS);
	/* The books are out of the owner's reach, whatever it has done. */
	require(report->failure.check != KGC_CHECK_ACCOUNTS);
}
