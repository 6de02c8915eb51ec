/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The types of objects, from their first words and what each runtime means by them. */
#ifndef KGCCTL_NAMERS_H
#define KGCCTL_NAMERS_H

#include <libelf.h>

#include "kgcctl/graph/graph.h"

/**
 * struct namer - knows one runtime's objects, in one program at a time. Where it doubts, it is silent.
 * @knows: whether the program has that runtime, in a version that it can read. Comes first.
 * @type_of: the type of an object whose first word is @word, or NO_TYPE
 * @finish: once all have been asked about, names buffers and variables; may be NULL
 */
struct namer {
	bool (*knows)(struct program *program);
	uint16_t (*type_of)(const struct graph *graph, uint32_t object, uint64_t word);
	void (*finish)(struct graph *graph);
};

extern const struct namer crystal_namer, guile_namer, vtable_namer;

/* walk_heap(), with the types. */
void walk_and_name(const struct args *args, struct graph *graph);
/*
 * The rows of a histogram, without stopping the program. Fills in @graph with the same objects and
 * their types, or gives it none if the types cannot be had.
 */
json_t *count_and_name(const struct args *args, struct graph *graph);

/* crystal_code.c: Where a Crystal program's machine code gives a new object its type id. */

#define CRYSTAL_MAX_IDS (1 << 16)
/* The initializers of an object's variables may allocate between it and the store. */
#define CRYSTAL_RECENT 6

struct crystal_allocation {
	uint64_t address;
	uint32_t bytes;
	bool pointer_free;
};

/* A store of what may be an id, and the allocations before it, latest first. @next is another of the same id. */
struct crystal_store {
	uint64_t address;
	struct crystal_allocation recent[CRYSTAL_RECENT];
	struct crystal_store *next;
};

/* Puts each in the list of its id, of which there are CRYSTAL_MAX_IDS. */
void crystal_find_stores(Elf *elf, uint64_t bias, struct crystal_store **by_id);

#endif
