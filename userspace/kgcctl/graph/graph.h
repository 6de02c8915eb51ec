/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Walks, and what is worked out from them. */
#ifndef KGCCTL_GRAPH_H
#define KGCCTL_GRAPH_H

#include "kgcctl/program/program.h"

/* walk.c: A heap's graph, as its owner tells it. The owner may be another user, and may lie. */

#define NO_OBJECT SIZE_MAX

/**
 * struct graph - the records of a walk, checked and indexed
 * @program: whose heap it is
 * @records: all of them, in a mapped temporary file
 * @nr_records: how many
 * @objects: the KGC_WALK_OBJECT records in address order; an object's number is its index here
 * @nr_objects: how many
 * @low: the lowest address of any
 * @shift: the logarithm of the bytes in a bucket
 * @buckets: for each stretch of addresses from @low on, the number of its first object
 * @nr_buckets: how many, not counting one more that ends the last
 */
struct graph {
	struct program *program;
	const struct kgc_walk_record *records;
	size_t nr_records;
	const struct kgc_walk_record **objects;
	size_t nr_objects;
	uint64_t low;
	unsigned int shift;
	uint32_t *buckets;
	size_t nr_buckets;
};

extern const struct names edge_names, root_names;

/* Has the program walk its heap, unless --from has a walk. It is running again by the time that this returns. */
void walk_heap(const struct args *args, struct graph *graph);
/* Rewrites one line of standard error if that is a terminal; a NULL @stage clears it. */
void show_progress(const char *stage, uint64_t done, uint64_t total);

/* There are fewer than UINT32_MAX objects. Fills in those, or exits if the records make no sense. */
void graph_index(struct graph *graph);
/* The number of the object that holds @address, or NO_OBJECT. */
size_t graph_find(const struct graph *graph, uint64_t address);
/* The edge after @record, which is an object or one of its edges; NULL after its last. */
const struct kgc_walk_record *graph_next_edge(const struct graph *graph,
					      const struct kgc_walk_record *record);
/* The object that has to be alive for an ephemeron to hold its value: itself, if it has no key. */
size_t graph_key_of(const struct graph *graph, size_t ephemeron);
/* Whether an edge does nothing to keep its target alive. */
bool edge_is_weak(const struct kgc_walk_record *edge);

#define graph_for_each_edge(graph, object, edge)                                \
	for ((edge) = graph_next_edge(graph, (graph)->objects[object]); (edge); \
	     (edge) = graph_next_edge(graph, edge))

/* tour.c: Asking a program for a walk, which comes through a pipe. */

/* A filter of system calls may kill a program that forks, unless it is one that we are under too. */
bool tour_may_copy(const struct process *process);
/* Fills in the @name and @fd of @recording, and reads it. Returns 0, or why the walk failed. */
int tour_take(struct heap *heap, bool in_place, struct recording *recording,
	      struct program *program);

/* holders.c: Which roots alone keep each object alive. A holder is all the roots of one name. */

/* The numbers that stand for no one holder. */
enum {
	NO_HOLDER,
	SEVERAL_HOLDERS,
	SEVERAL_STACKS,
};

/* @root is its first. @passing is root_is_passing() of that. */
struct holder {
	json_t *name;
	const struct kgc_walk_record *root;
	bool passing;
	uint64_t bytes;
	uint64_t objects;
};

/* @of has each object's index in @list. A stack holds only what no other sort of root does. */
struct holders {
	struct holder *list;
	size_t count;
	uint32_t *of;
};

void holders_find(const struct graph *graph, struct holders *holders);

/* names.c: What the roots and the objects of a walk are called, the same in every command. */

/* A JSON string, which lasts and is the same one for all roots of that name. */
json_t *root_name(const struct graph *graph, const struct kgc_walk_record *root);
/* Whether it is a word of a stack, or of what is likely to be a fiber's. */
bool root_is_passing(const struct graph *graph, const struct kgc_walk_record *root);
/* An adjective for objects whose scan has this name. */
const char *scan_text(const char *scan);
/* For each object, the index of the site that allocated it plus one, or 0 if it is not a sample. */
uint32_t *graph_sites(const struct graph *graph);

#endif
