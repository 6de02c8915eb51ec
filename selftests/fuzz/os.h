/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A platform for the fuzzer. It has one thread, so an input does much the same each time that it
 * runs. The owner's address space is made up, so a bad address is EFAULT as it is in the kernel.
 */
#ifndef FUZZ_OS_H
#define FUZZ_OS_H

#include <linux/bitmap.h>
#include <stdio.h>
#include <stdlib.h>

#include "gc/gc.h"

#define HEAP_BASE (1ULL << 32)
#define HEAP_CHUNKS 6
#define HEAP_BYTES (HEAP_CHUNKS * KGC_CHUNK_SIZE)
#define USER_BASE 0x10000ULL

#define require(condition)                                                                      \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

struct kgc_os {
	struct kgc_status status;
	struct kgc_memory chunks[HEAP_CHUNKS];
	bool lent[HEAP_CHUNKS][KGC_NR_PARTS];
	struct kgc_gc *gc;
	DECLARE_BITMAP(dirty[HEAP_CHUNKS], KGC_CHUNK_PAGES);
	struct kgc_gang_job *job;
	unsigned int helpers_run;
};

enum cue {
	CUE_NO_MEMORY,
	CUE_FAULT,
	CUE_KILL,
	CUE_UNTRACKED,
	CUE_PINNED,
	CUE_MEDDLE,
	CUE_NO_COPY,
	NR_CUES,
};

/**
 * struct world - what the collector's calls without a heap argument see
 * @os: the heap that is mapped
 * @user: the memory at USER_BASE
 * @user_size: its size
 * @cues: each counts down the chances that it gets, and acts on reaching 0
 * @meddle: what CUE_MEDDLE does: a thread that was not stopped
 * @meddling: it is doing that, perhaps with the space lock held
 * @killed: CUE_KILL has acted
 * @allocations: those not freed yet
 */
struct world {
	struct kgc_os *os;
	void *user;
	size_t user_size;
	unsigned int cues[NR_CUES];
	void (*meddle)(void);
	bool meddling;
	bool killed;
	long allocations;
};

extern struct world world;

/* The owner's own accesses, which no cue affects. False for a bad address. */
bool owner_read(void *to, u64 from, size_t size);
bool owner_write(u64 to, const void *from, size_t size);
/* Lets the next helper do its whole part in the job on offer. False if there is none. */
bool os_run_helper(struct kgc_os *os);

#endif
