/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A random object graph, kept twice: in a heap, and as plain arrays that a simple tracer can judge.
 *
 * Threads mutate both in rounds, and after each round the two are compared. A thread changes only
 * the nodes that it made, though it points at anyone's, so a seed decides the whole history.
 */
#ifndef SELFTESTS_MODEL_H
#define SELFTESTS_MODEL_H

#include "rig.h"

#define MODEL_THREADS 3
#define MODEL_THREAD_NODES 1024
#define MODEL_NODES (MODEL_THREADS * MODEL_THREAD_NODES)
#define MODEL_PRECISE_ROOTS 40
#define MODEL_ROOTS 48 /* of each thread; the rest are ambiguous */
#define MODEL_HANDLES 16 /* weak ones of each thread; the odd ones are long */

/**
 * struct model_config - one run
 * @seed: decides the graph and the pauses
 * @workers: in the gang
 * @rounds: at least this many
 * @cycles: and until this many remarks have been made; 0 for no concurrent cycles
 * @mark_stack: KGC_OPT_MARK_STACK, or 0
 * @switches: KGC_TEST_* bits
 * @moving: on a moving heap
 * @strict: under KGC_VERIFY_STRICT, and so with no decoys
 * @unattended: the threads' allocations start pauses too, whenever the policy likes
 */
struct model_config {
	uint64_t seed;
	unsigned int workers;
	unsigned int rounds;
	unsigned int cycles;
	unsigned int mark_stack;
	unsigned int switches;
	bool moving;
	bool strict;
	bool unattended;
};

/* What a run came across, so that a test can tell that it was not vacuous. */
struct model_result {
	uint64_t digest; /* of every death, clearing and finalization, and when it came */
	uint64_t exact_checks;
	uint64_t survivals;
	uint64_t deaths;
	uint64_t moves;
	uint64_t ambiguous_moves; /* of objects that pin others */
	uint64_t finalized;
	uint64_t enqueued[KGC_NR_REF_TYPES];
	uint64_t links_cleared;
	uint64_t table_slots_cleared;
	uint64_t handles_cleared;
	uint64_t overflows;
	uint64_t failed_copies;
	uint64_t most_workers;
	uint64_t unswept_pauses;
	uint64_t pauses[KGC_NR_PAUSE_KINDS];
};

void model_run(const struct model_config *config, struct model_result *result);

/* The references come first, in the order of enum kgc_ref_type. */
enum shape {
	SHAPE_SOFT,
	SHAPE_WEAK,
	SHAPE_FINAL,
	SHAPE_PHANTOM,
	SHAPE_EPHEMERON,
	SHAPE_TABLE,
	SHAPE_LEAF,
	SHAPE_FIELDS,
	SHAPE_ARRAY,
	SHAPE_TAGGED,
	SHAPE_BOXED,
	SHAPE_CONSERVATIVE,
	SHAPE_AMBIGUOUS,
	SHAPE_CALLBACK,
	NR_SHAPES,
};

/* A node's edges: up to MAX_FIELDS in its body, then these. */
enum {
	MAX_FIELDS = 6,
	EDGE_REFERENT = MAX_FIELDS,
	EDGE_VALUE,
	EDGE_LINK,
	NR_EDGES,
};

/* Node 0 is never used, and stands for a null pointer. */
struct edge {
	uint32_t node;
	uint32_t offset;
};

enum reach {
	UNREACHED,
	REACHED_LATE, /* only from something that awaits finalization */
	REACHED,
};

struct node {
	uint64_t stamp; /* also in the object; 0 while the node is unused */
	uint64_t *address; /* as of its birth or the last comparison */
	uint64_t decoy; /* an address in a word that is not a pointer */
	uint64_t hash;
	uint32_t size;
	uint32_t nr_fields;
	enum shape shape;
	unsigned int age;
	struct edge edges[NR_EDGES];
	unsigned int link_flags;
	bool enqueued;
	uint32_t finalizer_data; /* not 0 while it has a finalizer */
	enum kgc_finalizer_order order;

	/* What the tracer says. */
	enum reach reach;
	bool due; /* its finalizer */
	bool final_due; /* as a final reference */

	/* What the heap says. */
	uint64_t *found;
	unsigned int found_age;
	bool taken;
	bool finalized;
	bool usable;
};

struct mutator {
	struct model *model;
	struct kgc_thread *thread;
	pthread_t pthread;
	unsigned int index;
	uint64_t random;
	uint64_t births;
	uint32_t next_node;
	void *roots[MODEL_ROOTS];
	struct edge root_edges[MODEL_ROOTS];
	void *const *handles[MODEL_HANDLES];
	uint32_t handle_nodes[MODEL_HANDLES];
};

struct model {
	struct rig rig;
	struct model_config config;
	struct model_result *result;
	unsigned int kinds[NR_SHAPES];
	uint64_t random;
	unsigned int round;
	bool over;
	bool swept; /* the last comparison met no garbage that a sweep was about to free */
	pthread_barrier_t barrier;
	struct mutator mutators[MODEL_THREADS];
	struct node nodes[MODEL_NODES];
};

#define for_each_node(node, model)                                                         \
	for ((node) = (model)->nodes + 1; (node) < (model)->nodes + MODEL_NODES; (node)++) \
		if ((node)->stamp)

#define MODEL_REQUIRE(model, node, condition, what)                                               \
	CHECK_THAT(condition, "seed %lu, round %u, pause %u: node %td (shape %u, age %u, %p) %s", \
		   (model)->config.seed, (model)->round, (model)->rig.report.kind,                \
		   (node) - (model)->nodes, (node)->shape, (node)->age, (void *)(node)->address,  \
		   what)

/* model_shape.c */
#define STAMP_WORD 3
#define DECOY_WORD 5

static inline bool shape_is_reference(enum shape shape)
{
	return shape <= SHAPE_EPHEMERON;
}

void model_add_kinds(struct model *model);
bool shape_is_precise(enum shape shape);
void node_choose_size(struct node *node, uint64_t *random);
uint64_t *node_slot(const struct node *node, uint64_t *object, unsigned int edge);
char *node_load(const struct node *node, uint64_t *object, unsigned int edge);
void node_store(const struct node *node, uint64_t *object, unsigned int edge, const char *pointer);
struct node *model_node_of(struct model *model, const void *object);

/* model_mutate.c */
void mutator_step(struct mutator *mutator);

/* model_trace.c */
void model_trace(struct model *model, bool young, bool clear_soft);
bool model_should_clear(const struct model *model, const struct node *node, unsigned int edge);
bool model_target_is_dead(const struct model *model, uint32_t target, bool early);

/* model_compare.c */
enum strictness {
	EXACT, /* the heap does just what the tracer does */
	SAFE, /* it may keep more, as a concurrent cycle does */
	INTACT, /* after pauses that the model did not see: whatever is reachable is whole */
};

void model_compare(struct model *model, enum strictness strictness, unsigned int agings);

#endif
