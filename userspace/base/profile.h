/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The samples of an allocation profile, as the program keeps them and kgcctl reads them. */
#ifndef BASE_PROFILE_H
#define BASE_PROFILE_H

#include <stdint.h>

#define LK_DEFAULT_PROFILE_BYTES (1 << 20)
#define LK_MAX_FRAMES 64
#define LK_MAX_SITES (1 << 15)
#define LK_MAX_SAMPLES (1 << 20)

/* A stack, innermost first, and all that it is estimated to have allocated. */
struct lk_site {
	uint64_t bytes;
	double objects;
	uint32_t next; /* in its bucket */
	uint32_t depth;
	uint64_t frames[LK_MAX_FRAMES];
};

/**
 * struct lk_sample - an object that stands for @bytes of those like it
 * @object: its address, or 0 once it is dead
 * @bytes: the sampling interval, or its size if that is more
 * @size: its size
 * @collections: the heap's, when it was made
 * @site: the index of its stack
 * @next_free: if it is dead, the index of another that is, plus one
 */
struct lk_sample {
	uint64_t object;
	uint64_t bytes;
	uint64_t size;
	uint64_t collections;
	uint32_t site;
	uint32_t next_free;
};

/* @lost counts samples that there was no room to follow. */
struct lk_profile_head {
	uint64_t nr_sites;
	uint64_t nr_samples;
	uint64_t lost;
	uint64_t interval;
};

/* Site 0 has no frames, and takes the stacks that there is no room for. */
struct lk_profile {
	struct lk_profile_head head;
	uint32_t free_sample;
	uint32_t buckets[LK_MAX_SITES];
	struct lk_site sites[LK_MAX_SITES];
	struct lk_sample samples[LK_MAX_SAMPLES];
};

#endif
