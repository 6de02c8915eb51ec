/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Walks, and what is worked out from them. */
#ifndef KGCCTL_GRAPH_H
#define KGCCTL_GRAPH_H

#include "kgcctl/program/program.h"

/* graph.c: A heap's graph, as its owner tells it. The owner may be another user, and may lie. */

#define NO_OBJECT UINT32_MAX
/* The slot of an edge is unknown, or not in the first 2 GiB of its object. */
#define NO_WORD ((1 << 28) - 1)
/* These follow those of enum kgc_root_type and enum kgc_edge_type. The root replaces the edge. */
#define ROOT_VARIABLE (KGC_ROOT_GROUP + 1)
#define EDGE_VARIABLE (KGC_EDGE_WEAK_TABLE + 1)

/* Its edges end where those of the next begin. */
struct object {
	uint64_t granule : 48;
	uint64_t kind : 10;
	uint64_t scan : 3;
	uint64_t old : 1;
	uint32_t granules;
	uint32_t first_edge;
};

/* @to is NO_OBJECT if the walk did not visit the target. @word is the index of its slot. */
struct edge {
	uint32_t to;
	uint32_t word : 28;
	uint32_t type : 4;
};

struct root {
	uint64_t slot;
	uint32_t to;
	uint32_t holder : 28;
	uint32_t type : 4;
};

/* All the roots of one name. @passing says that they are words of a stack, or likely a fiber's. */
struct holder {
	json_t *name;
	unsigned int type;
	bool passing;
};

/**
 * struct graph - a walk, checked and indexed. Its large arrays are mapped temporary files.
 * @program: whose heap it is
 * @census: it has garbage too, and neither roots nor edges; the program's memory tells the rest
 * @objects: in the walk's order, and one more that ends the last one's edges
 * @nr_objects: how many, without that one
 * @words: each one's first word, or 0 if that is not known; NULL once they have been named
 * @types: each one's, or NO_TYPE
 * @edges: of all objects
 * @roots: those that lead to an object
 * @nr_roots: how many
 * @holders: their names
 * @nr_holders: how many
 * @holder_numbers: their indexes, by name
 * @low: the lowest address of any object
 * @high: the highest
 * @by_address: the objects' numbers in address order
 * @shift: the logarithm of the bytes in a bucket
 * @buckets: for each stretch of addresses from @low on, its first place in @by_address
 * @nr_buckets: how many, not counting one more that ends the last
 * @draft: what has been received, until graph_index()
 */
struct graph {
	struct program *program;
	bool census;
	struct object *objects;
	uint32_t nr_objects;
	uint64_t *words;
	uint16_t *types;
	struct edge *edges;
	struct root *roots;
	uint32_t nr_roots;
	struct holder *holders;
	uint32_t nr_holders;
	json_t *holder_numbers;
	uint64_t low;
	uint64_t high;
	uint32_t *by_address;
	unsigned int shift;
	uint32_t *buckets;
	size_t nr_buckets;
	struct draft *draft;
};

extern const struct names edge_names, root_names;

/* Starts afresh, and forgets what was added before. */
void graph_begin(struct graph *graph);
/* These two exit if the records make no sense. The second needs the @program. */
void graph_add(struct graph *graph, const struct kgc_walk_record *records, size_t count);
void graph_index(struct graph *graph);
void graph_free(struct graph *graph);

/* The number of the object that holds @address, or NO_OBJECT. */
uint32_t graph_find(const struct graph *graph, uint64_t address);
/* The object that a word of @object points into. Either may be NO_OBJECT. */
uint32_t graph_follow(const struct graph *graph, uint32_t object, unsigned int word);
/* The edge from that word, if the graph has edges. */
struct edge *graph_edge_at(const struct graph *graph, uint32_t object, unsigned int word);
/* Up to LK_EXCERPT_BYTES of the text of one of a runtime's names, if that can be had. */
bool graph_excerpt(const struct graph *graph, uint32_t object, void *bytes);
/* Whether an edge does nothing to keep its target alive. */
bool edge_is_weak(const struct edge *edge);
/* For each object, the index of the site that allocated it plus one, or 0 if it is not a sample. */
uint32_t *graph_sites(const struct graph *graph);

static inline uint64_t object_address(const struct object *object)
{
	return (uint64_t)object->granule * KGC_GRANULE;
}

static inline uint64_t object_size(const struct object *object)
{
	return (uint64_t)object->granules * KGC_GRANULE;
}

#define graph_for_each_edge(graph, object, edge)                            \
	for ((edge) = (graph)->edges + (graph)->objects[object].first_edge; \
	     (edge) < (graph)->edges + (graph)->objects[(object) + 1].first_edge; (edge)++)

/* roots.c: What roots are called, the same in every command. */

/* Past this many names, a new root is called by its type. */
#define MAX_HOLDERS (1 << 16)

void roots_name(struct graph *graph, const struct kgc_walk_record *records, size_t count);
/* Makes a root of a word that a runtime keeps a global in, unless there are too many names. */
void roots_add_variable(struct graph *graph, const char *name, uint32_t object, unsigned int word);

/* sorts.c: What objects are called: by type where a namer gave one, and else by kind and size. */

#define NO_TYPE 0
#define MAX_TYPES (1 << 16)

/* The same number for the same name, or NO_TYPE if there are too many. */
uint16_t type_named(const char *name);
/* That of the storage behind a container of type @owner. */
uint16_t type_of_buffer(uint16_t owner);
bool type_is_buffer(uint16_t type);
/* A JSON string that lasts, or NULL for NO_TYPE. */
json_t *type_name(uint16_t type);
/* Objects that are called the same have the same sort. */
uint32_t sort_of(const struct graph *graph, uint32_t object);
/* Gives @row the object's "kind" and "scan", and its "kind_name" and "type" if it has them. */
void sort_describe(const struct graph *graph, uint32_t object, json_t *row);
/* The size of the object that a request for @bytes gives. */
uint64_t size_taken(uint64_t bytes);
/* Whether such a request can have given @object. libgc may add a byte to it. */
bool object_fits(const struct object *object, uint64_t bytes);
/* An adjective for objects whose scan has this name. */
const char *scan_text(const char *scan);

/* walk.c: Getting a graph. */

/* Has the program walk its heap, unless --from has a walk. It is running again by the time that this returns. */
void walk_heap(const struct args *args, struct graph *graph);
/* The rows of a histogram, and the same objects as a census. The heap has a panel. */
json_t *count_heap(const struct args *args, struct program *program, struct graph *graph);
/* Rewrites one line of standard error if that is a terminal; a NULL @stage clears it. */
void show_progress(const char *stage, uint64_t done, uint64_t total);

/* tour.c: Asking a program for a walk, which comes through a pipe. */

/* A filter of system calls may kill a program that forks, unless it is one that we are under too. */
bool tour_may_copy(const struct process *process);
/* Fills in the @name and @fd of @recording, and reads it. Returns 0, or why the walk failed. */
int tour_take(struct heap *heap, bool in_place, struct recording *recording,
	      struct program *program);

/* paths.c: A shortest path to each object: by strong pointers, and not from a stack, if it can be. */

/**
 * struct paths - the result of that search
 * @graph: whose roots it has sorted by holder, with the passing ones last
 * @from: for each object 0 if it is not alive, or one more than the object before it; roots are
 *	numbered after the objects
 * @order: the live objects, each after the one before it
 * @nr_alive: how many
 */
struct paths {
	const struct graph *graph;
	uint32_t *from;
	uint32_t *order;
	uint32_t nr_alive;
};

void paths_find(struct graph *graph, struct paths *paths);
void paths_free(struct paths *paths);
/* Whether @edge of the live @object keeps another alive. */
bool paths_keeps(const struct paths *paths, uint32_t object, const struct edge *edge);
/* What points at a live object on its path. One gives NO_OBJECT, or the other NULL. */
uint32_t paths_before(const struct paths *paths, uint32_t object);
const struct root *paths_root(const struct paths *paths, uint32_t object);
/* The edge from paths_before(). */
const struct edge *paths_edge(const struct paths *paths, uint32_t object);
/* The last step to it, as `why --json` prints it. @sites is from graph_sites(). */
json_t *paths_step(const struct paths *paths, uint32_t object, const uint32_t *sites);

/* dominators.c: What each object's life depends on. A stack holds only what no other root does. */

/**
 * struct tree - the dominators. Node 0 stands above the holders, and a node comes after its own.
 * @count: its nodes
 * @vertex: for each but 0 its object, or its holder; those are numbered after the objects
 * @dominator: for each the nearest node that every path to it goes through
 */
struct tree {
	uint32_t count;
	uint32_t *vertex;
	uint32_t *dominator;
};

void dominators_find(const struct paths *paths, struct tree *tree);

/* suspects.c: Divides the live objects among those that are worth looking at. */

/* A longer path is cut after these. */
#define SUSPECT_STEPS 12

/**
 * struct suspect - an object and what it dominates, less the other suspects
 * @holder: the start of its path; NULL for the odds and ends that several roots share
 * @object: it, or one of @count; NO_OBJECT for the odds and ends of @holder
 * @count: how many objects that are reached alike it stands for
 * @shared: other holders reach it too
 * @route: tells it from the holder's others, in a later walk too; it starts with those of the
 *	suspects that it lies in. A JSON string.
 * @bytes: what it retains
 * @objects: likewise
 */
struct suspect {
	const struct holder *holder;
	uint32_t object;
	uint32_t count;
	bool shared;
	json_t *route;
	uint64_t bytes;
	uint64_t objects;
};

/* @of has each live object's index in @list, and @cut the last step of its path that is shown. */
struct suspects {
	struct suspect *list;
	uint32_t count;
	uint32_t *of;
	uint32_t *cut;
};

void suspects_find(const struct paths *paths, struct suspects *suspects);
void suspects_free(struct suspects *suspects);
/* Fills @steps with the objects from the root to @object or to its cut, and returns how many. */
unsigned int suspects_path(const struct paths *paths, const struct suspects *suspects,
			   uint32_t object, uint32_t steps[SUSPECT_STEPS]);

#endif
