/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The program that owns a heap: its names, profile, recordings and files. */
#ifndef KGCCTL_PROGRAM_H
#define KGCCTL_PROGRAM_H

#include <stdbool.h>

#include "base/profile.h"
#include "kgcctl/reach/reach.h"

/* program.c: What gives meaning to a heap's addresses and numbers. The program wrote it, and may lie. */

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
 * @symbols: private to symbols.c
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

/* recording.c: Reads what a program wrote of itself, to a pipe or a file. */

typedef void take_records_fn(const struct kgc_walk_record *records, size_t count, void *data);

/**
 * struct recording - one that is being read
 * @name: what messages call it
 * @fd: where it comes from
 * @args: for the time that a pipe may stay silent
 * @take: gets the records of its walk, a batch at a time; may be NULL
 * @data: for @take
 * @error: once it has been read, the errno that ended its walk, or 0
 */
struct recording {
	const char *name;
	int fd;
	const struct args *args;
	take_records_fn *take;
	void *data;
	uint32_t error;
};

/* Returns false if it is cut short, and exits if it is malformed. */
bool recording_read(struct recording *recording, struct program *program);
/* The same for the file of --from, which has to be whole. Leaves @name and @fd to this call. */
struct program *recording_load(struct recording *recording);

/* symbols.c: Names for a program's addresses, from the files that it has mapped. */

/* The variable at @address, or "MODULE+0xOFFSET". For the caller to free; NULL outside any module. */
char *symbols_variable(struct program *program, uint64_t address);
/*
 * The calls that return to @address, innermost first: there are several if some were inlined. Each has
 * a "function", and if known a "file", a "line" and its "module", as an index. Do not free it.
 */
json_t *symbols_calls(struct program *program, uint64_t address);
/* Each has a "path", a "start" and an "end". Do not free it. */
json_t *symbols_modules(struct program *program);

/* sites.c: The stacks of a profile, as the program's author would tell them. */

/* Its calls, innermost first, less kgc's own and a runtime's wrappers of them. Never empty. */
json_t *site_calls(struct program *program, const struct lk_site *site);
/* The same, from the first that is in the program's source and not in its language's library. */
json_t *site_own_calls(struct program *program, const struct lk_site *site);
/* The function of the first of those, as a JSON string. */
json_t *site_function(struct program *program, const struct lk_site *site);

/* executable.c: What can be told of a command before it runs. */

/* The file that execvp() would run, for the caller to free, or NULL. */
char *executable_find(const char *command);
/* False too if the file cannot be read, or is no 64-bit ELF file. */
bool executable_has_boehm(const char *path);

#endif
