/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A recording is what a program writes of itself, to kgcctl's pipe or to a file: a head, and then
 * sections. Those of one type add up to one array.
 */
#ifndef BASE_RECORDING_H
#define BASE_RECORDING_H

#include <stdint.h>

#define LK_RECORDING_MAGIC "kgc recording\n"
/* Changes with the layout of anything that a section holds. Users keep these files. */
#define LK_RECORDING_VERSION 2 /* 1 had no KGC_WALK_WORD and no excerpts */
#define LK_EXCERPT_BYTES 88
#define LK_MAX_EXCERPTS (1 << 18)

struct lk_recording_head {
	char magic[16];
	uint32_t version; /* LK_RECORDING_VERSION */
	uint32_t pid;
	uint64_t collections;
};

enum lk_section_type {
	LK_SECTION_END, /* a uint32_t: 0, or the errno that ended the walk */
	LK_SECTION_MAPS, /* the text of /proc/self/maps */
	LK_SECTION_KIND_NAMES, /* LK_KIND_NAME_BYTES for each kind */
	LK_SECTION_PROFILE, /* struct lk_profile_head */
	LK_SECTION_SITES, /* struct lk_site */
	LK_SECTION_SAMPLES, /* struct lk_sample */
	LK_SECTION_RECORDS, /* struct kgc_walk_record */
	LK_SECTION_EXCERPTS, /* struct lk_excerpt */
	LK_NR_SECTION_TYPES,
};

struct lk_section {
	uint32_t type;
	uint32_t bytes;
};

/* The text that the second word of one of a runtime's names points at, with zeros after its end. */
struct lk_excerpt {
	uint64_t object;
	char bytes[LK_EXCERPT_BYTES];
};

#endif
