/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What gives meaning to a heap's addresses and numbers. The program wrote it, and may lie. */
#ifndef KGCCTL_PROGRAM_H
#define KGCCTL_PROGRAM_H

#include "base/profile.h"
#include "heap.h"

/**
 * struct program - the owner of a heap
 * @process: it, or NULL if this comes from a file
 * @recorded: that file's time
 * @maps: its mappings, or NULL
 * @kind_names: LK_KIND_NAME_BYTES for each kind, which need not end with a null
 * @collections: its heap's, ever
 * @profile: the counts of the next two, once program_check() has passed
 * @sites: the stacks of its profile
 * @samples: the sampled objects
 * @symbols: see symbols.h
 */
struct program {
	struct process *process;
	time_t recorded;
	char *maps;
	char kind_names[KGC_MAX_KINDS][LK_KIND_NAME_BYTES];
	uint64_t collections;
	struct lk_profile_head profile;
	struct lk_site *sites;
	struct lk_sample *samples;
	struct symbols *symbols;
};

/* Has the mappings, and the names of the kinds if the heap has a panel. */
struct program *program_of(struct heap *heap);
/* Takes the profile as it is now, without stopping the program. */
void program_read_profile(struct program *program, struct heap *heap);
/* Returns NULL, or what is wrong with the profile. */
const char *program_check(const struct program *program);
/* Gives @object a "kind_name", if that kind has one. */
void program_name_kind(const struct program *program, uint64_t kind, json_t *object);

#endif
