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
	if (!cued(CUE_MEDDLE))
		return;
	world.meddling = true;
	world.meddle();
	world.meddling = false;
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

static bool os_is_marking(const struct kgc_os *os)
{
	return os->job && os->job->background && os->status.cycle == KGC_CYCLE_MARKING;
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
	memset(os->lent[index], 0, sizeof(os->lent[index]));
	world.allocations--;
}

static void protect(struct kgc_os *os, u32 index, enum kgc_part part, bool writable)
{
	int access = writable ? PROT_READ | PROT_WRITE : PROT_READ;

	if (part == KGC_PART_WORDS)
		require(!mprotect(os->chunks[index].words, KGC_CHUNK_SIZE, access));
	else
		require(!mprotect(os->chunks[index].map, sizeof(struct kgc_map), access));
}

/* The child gets a copy, but either side traps if it writes to its own before it asks. */
int kgc_os_lend(struct kgc_os *os, struct kgc_os *child, u32 index, bool busy,
		struct kgc_memory *memory)
{
	int err = kgc_os_commit(child, index, true, memory);

	if (err)
		return err;
	memcpy(memory->words, os->chunks[index].words, KGC_CHUNK_SIZE);
	*memory->map = *os->chunks[index].map;
	for (enum kgc_part part = 0; part < KGC_NR_PARTS; part++) {
		os->lent[index][part] |= !busy;
		child->lent[index][part] = os->lent[index][part];
		protect(os, index, part, !os->lent[index][part]);
		protect(child, index, part, !os->lent[index][part]);
	}
	return 0;
}

int kgc_os_own(struct kgc_os *os, u32 index, enum kgc_part part, const struct kgc_terms *terms,
	       struct kgc_memory *memory)
{
	require(index < HEAP_CHUNKS && os->chunks[index].words);
	/* Only the sweep takes the space lock to read a map. */
	require(part == KGC_PART_WORDS || !os->job || !os->job->background ||
		os->status.cycle == KGC_CYCLE_SWEEPING);
	os->status.lost |= os->lent[index][part] && cued(CUE_NO_COPY);
	if (os->status.lost)
		return -ENOMEM;
	os->lent[index][part] = false;
	protect(os, index, part, true);
	*memory = os->chunks[index];
	return 0;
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

bool kgc_os_harvest_is_final(void)
{
	return true;
}

bool kgc_os_cool(struct kgc_os *os, u32 index, unsigned long *written)
{
	require(index < HEAP_CHUNKS && os->chunks[index].words && !os->job);
	bitmap_copy(written, os->dirty[index], KGC_CHUNK_PAGES);
	bitmap_zero(os->dirty[index], KGC_CHUNK_PAGES);
	return !cued(CUE_PINNED);
}

int kgc_os_find_stirred(struct kgc_os *os, const unsigned long *cold, unsigned long *active, u32 nr,
			bool paused)
{
	u32 index;

	for_each_set_bit(index, cold, nr) {
		require(os->chunks[index].words);
		if (!bitmap_empty(os->dirty[index], KGC_CHUNK_PAGES))
			set_bit(index, active);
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

static void protect_lent_maps(struct kgc_os *os, bool writable)
{
	for (u32 index = 0; index < HEAP_CHUNKS; index++)
		if (os->lent[index][KGC_PART_MAP])
			protect(os, index, KGC_PART_MAP, writable);
}

/* The marker alone may write to a map that is lent. */
bool os_run_helper(struct kgc_os *os)
{
	if (!os->job || os->helpers_run == os->job->helpers)
		return false;
	protect_lent_maps(os, os_is_marking(os));
	os->job->run(os->job, ++os->helpers_run);
	protect_lent_maps(os, false);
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
	if (write && world.os->lent[index][KGC_PART_WORDS] &&
	    (world.meddling || kgc_gc_own(world.os->gc, index, KGC_PART_WORDS, NULL)))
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

bool kgc_os_may_load(const u64 *word)
{
	return !cued(CUE_FAULT);
}

const u64 *kgc_os_in_place(u64 from)
{
	return NULL;
}

void kgc_os_filter(struct kgc_filter *filter)
{
	kgc_filter_scalar(filter);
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
