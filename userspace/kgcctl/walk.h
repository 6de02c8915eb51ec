/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap's graph, as its owner tells it. The owner may be another user, and may lie. */
#ifndef KGCCTL_WALK_H
#define KGCCTL_WALK_H

#include "decode.h"
#include "program.h"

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

#endif
