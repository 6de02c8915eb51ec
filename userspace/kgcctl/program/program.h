/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The program that owns a heap: its names, profile, recordings and files. */
#ifndef KGCCTL_PROGRAM_H
#define KGCCTL_PROGRAM_H

#include <libelf.h>
#include <stdbool.h>

#include "base/profile.h"
#include "base/recording.h"
#include "kgcctl/reach/reach.h"

/* program.c: What gives meaning to a heap's addresses and numbers. The program wrote it, and may lie. */

/**
 * struct program - the owner of a heap
 * @process: it, or NULL if this comes from a file
 * @recorded: that file's time
 * @recorder: the id of the process that wrote it
 * @owner: and of the file's owner
 * @maps: its mappings, or NULL
 * @kind_names: LK_KIND_NAME_BYTES for each kind, which need not end with a null
 * @collections: its heap's, ever
 * @profile: the counts of the next two, once program_check() has passed
 * @sites: the stacks of its profile
 * @samples: the sampled objects
 * @excerpts: those of its recording, by address
 * @nr_excerpts: how many
 * @symbols: private to symbols.c
 */
struct program {
	struct process *process;
	time_t recorded;
	uint32_t recorder;
	uint32_t owner;
	char *maps;
	char kind_names[KGC_MAX_KINDS][LK_KIND_NAME_BYTES];
	uint64_t collections;
	struct lk_profile_head profile;
	struct lk_site *sites;
	struct lk_sample *samples;
	struct lk_excerpt *excerpts;
	size_t nr_excerpts;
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
/* Copies the LK_EXCERPT_BYTES that its recording has for that object, if it has any. */
bool program_excerpt(const struct program *program, uint64_t address, void *bytes);

/* lines.c */

/* The name as its source has it, cut to a length that can be shown. For the caller to free. */
char *demangle(const char *symbol);

/* symbols.c: Names for a program's addresses, from the files that it has mapped. */

/* The variable at @address, or "MODULE+0xOFFSET". For the caller to free; NULL outside any module. */
char *symbols_variable(struct program *program, uint64_t address);
/* The same for an offset among the executable's thread-local variables. Never NULL. */
char *symbols_thread_local(struct program *program, uint64_t offset);
/*
 * The calls that return to @address, innermost first: there are several if some were inlined. Each has
 * a "function", and if known a "file", a "line" and its "module", as an index. "jit" is true if a
 * perf map file named it. Do not free it.
 */
json_t *symbols_calls(struct program *program, uint64_t address);
/* Each has a "path", a "start" and an "end". Do not free it. */
json_t *symbols_modules(struct program *program);

/* Its @name lasts. */
struct symbol {
	const char *name;
	uint64_t address;
	uint64_t size;
};

/* Those that any module defines. */
void symbols_for_each(struct program *program, void (*fn)(const struct symbol *symbol));
/* The module at @address, or NULL. @bias is what its addresses were moved by. */
Elf *symbols_file(struct program *program, uint64_t address, uint64_t *bias);

/* files.c: Opening what a program names. These return -1 for all but regular files. */

/* The file of a mapping, as it was when it was mapped. */
int files_open_mapped(const struct program *program, const struct mapping *mapping);
/* Its /tmp/perf-PID.map, unless that is some other user's. */
int files_open_perf_map(const struct program *program);

/* jit.c: Code that a program made as it ran. */

/* What its perf map file calls the code at @address. For the caller to free, or NULL. */
char *jit_name(const struct program *program, uint64_t address);

/* sites.c: The stacks of a profile, as the program's author would tell them. */

/* Its calls, innermost first, less kgc's own and a runtime's wrappers of them. Never empty. */
json_t *site_calls(struct program *program, const struct lk_site *site);
/* The same, from the first that is in the program's source and not in its language's library. */
json_t *site_own_calls(struct program *program, const struct lk_site *site);
/* Gives @object the function of the first of those as "allocated_by", and any place as "allocated_at". */
void site_describe(struct program *program, const struct lk_site *site, json_t *object);
/* "FILE:LINE" of a call, with no directory, or "" if that is not known. For the caller to free. */
char *call_place(const json_t *call);

/* executable.c: What can be told of a command before it runs. */

/* The file that execvp() would run, for the caller to free, or NULL. */
char *executable_find(const char *command);
/* False too if the file cannot be read, or is no 64-bit ELF file. */
bool executable_has_boehm(const char *path);
/* Whether D's runtime was linked into it, and kgc was not. */
bool executable_has_d_collector(const char *path);

#endif
