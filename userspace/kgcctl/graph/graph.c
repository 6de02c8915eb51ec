// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/graph/graph.h"

#define MAX_BUCKETS (1 << 22)
#define MAX_ADDRESS ((uint64_t)KGC_GRANULE << 48)
/* Objects, roots and holders are numbered together in places. */
#define MAX_COUNT (INT32_MAX - MAX_HOLDERS)

_Static_assert(KGC_MAX_KINDS <= 1 << 10 && KGC_MAX_OBJECT / KGC_GRANULE <= UINT32_MAX,
	       "struct object is too narrow");

/* @targets has the address that each edge leads to. @word is the last KGC_WALK_WORD. */
struct draft {
	FILE *objects, *words, *edges, *targets, *roots;
	uint32_t nr_edges;
	uint32_t nr_roots;
	struct object last;
	struct kgc_walk_record word;
};

const struct names root_names = NAMES("thread", "range", "registered", "uncollectable",
				      "finalizer-data", "code-unit", "metadata", "variable");
const struct names edge_names = NAMES("ambiguous", "precise", "callback", "soft", "weak", "final",
				      "phantom", "ephemeron-key", "ephemeron-value", "weak-table",
				      "variable");

static _Noreturn void reject(const char *problem)
{
	die(STATUS_FAILED, "the program sent a malformed walk: %s", problem);
}

static void count_one(uint32_t *count, uint32_t limit, const char *what)
{
	if (++*count > limit)
		die(STATUS_FAILED, "kgcctl can take at most %u %s", limit, what);
}

void graph_begin(struct graph *graph)
{
	struct draft *draft = graph->draft ?: xcalloc(1, sizeof(*draft));
	FILE **spools[] = { &draft->objects, &draft->words, &draft->edges, &draft->targets,
			    &draft->roots };

	for (size_t i = 0; i < ARRAY_SIZE(spools); i++) {
		if (*spools[i])
			fclose(*spools[i]);
		*spools[i] = spool_open();
	}
	draft->nr_edges = 0;
	draft->nr_roots = 0;
	*graph = (struct graph){ .draft = draft };
}

static void add_object(struct graph *graph, const struct kgc_walk_record *record)
{
	struct draft *draft = graph->draft;
	uint64_t word = draft->word.object == record->object ? draft->word.extra : 0;

	if (!record->extra || record->extra > KGC_MAX_OBJECT || record->extra % KGC_GRANULE ||
	    record->object + record->extra < record->object)
		reject("an object of impossible size");
	if (record->object % KGC_GRANULE)
		reject("a misaligned object");
	if (record->object >= MAX_ADDRESS)
		reject("an object at an impossible address");
	if (record->kind >= KGC_MAX_KINDS || record->detail >= scan_names.count)
		reject("an object of impossible kind");

	if (!graph->nr_objects || record->object < graph->low)
		graph->low = record->object;
	if (record->object > graph->high)
		graph->high = record->object;
	count_one(&graph->nr_objects, MAX_COUNT, "objects");
	draft->last = (struct object){
		.granule = record->object / KGC_GRANULE,
		.kind = record->kind,
		.scan = record->detail,
		.old = !!(record->state & KGC_STATE_OLD),
		.granules = record->extra / KGC_GRANULE,
		.first_edge = draft->nr_edges,
	};
	spool_write(draft->objects, &draft->last, sizeof(draft->last));
	spool_write(draft->words, &word, sizeof(word));
}

static void add_edge(struct graph *graph, const struct kgc_walk_record *record)
{
	struct draft *draft = graph->draft;
	uint64_t offset = record->extra - object_address(&draft->last);
	struct edge edge = { .word = NO_WORD, .type = record->detail };

	if (record->detail >= EDGE_VARIABLE)
		reject("an edge of unknown type");
	if (!graph->nr_objects)
		reject("an edge before any object");
	if (offset < object_size(&draft->last) && offset / sizeof(uint64_t) < NO_WORD)
		edge.word = offset / sizeof(uint64_t);
	count_one(&draft->nr_edges, UINT32_MAX - 1, "pointers");
	spool_write(draft->edges, &edge, sizeof(edge));
	spool_write(draft->targets, &record->object, sizeof(record->object));
}

void graph_add(struct graph *graph, const struct kgc_walk_record *records, size_t count)
{
	for (const struct kgc_walk_record *record = records; record < records + count; record++) {
		switch (record->type) {
		case KGC_WALK_ROOT:
			if (record->detail >= ROOT_VARIABLE)
				reject("a root of unknown type");
			count_one(&graph->draft->nr_roots, MAX_COUNT, "roots");
			spool_write(graph->draft->roots, record, sizeof(*record));
			break;
		case KGC_WALK_WORD:
			graph->draft->word = *record;
			break;
		case KGC_WALK_OBJECT:
			add_object(graph, record);
			break;
		case KGC_WALK_EDGE:
			add_edge(graph, record);
			break;
		default:
			reject("a record of unknown type");
		}
	}
}

static int compare_addresses(const void *a, const void *b, void *data)
{
	const struct object *objects = data;
	uint64_t x = objects[*(const uint32_t *)a].granule;
	uint64_t y = objects[*(const uint32_t *)b].granule;

	return (x > y) - (x < y);
}

static size_t bucket_of(const struct graph *graph, uint64_t address)
{
	return (address - graph->low) >> graph->shift;
}

/* Sorting them all at once would take a second array, in memory that cannot be paged out. */
static void sort_objects(struct graph *graph)
{
	uint32_t *buckets;

	while (bucket_of(graph, graph->high) >= MAX_BUCKETS ||
	       bucket_of(graph, graph->high) > graph->nr_objects)
		graph->shift++;
	graph->nr_buckets = bucket_of(graph, graph->high) + 1;
	buckets = xcalloc(graph->nr_buckets + 1, sizeof(*buckets));
	graph->buckets = buckets;
	graph->by_address = spool_array(graph->nr_objects, sizeof(*graph->by_address));

	for (uint32_t i = 0; i < graph->nr_objects; i++)
		buckets[bucket_of(graph, object_address(&graph->objects[i]))]++;
	for (size_t i = 0; i < graph->nr_buckets; i++)
		buckets[i + 1] += buckets[i];
	for (uint32_t i = 0; i < graph->nr_objects; i++)
		graph->by_address[--buckets[bucket_of(graph, object_address(&graph->objects[i]))]] =
			i;
	for (size_t i = 0; i < graph->nr_buckets; i++)
		qsort_r(graph->by_address + buckets[i], buckets[i + 1] - buckets[i],
			sizeof(*graph->by_address), compare_addresses, graph->objects);

	for (uint32_t i = 1; i < graph->nr_objects; i++) {
		const struct object *before = &graph->objects[graph->by_address[i - 1]];

		if (object_address(&graph->objects[graph->by_address[i]]) <
		    object_address(before) + object_size(before))
			reject("objects that overlap");
	}
}

void graph_index(struct graph *graph)
{
	struct draft *draft = graph->draft;
	struct kgc_walk_record *roots;
	uint64_t *targets;

	spool_write(draft->objects, &(struct object){ .first_edge = draft->nr_edges },
		    sizeof(struct object));
	graph->objects = spool_map(draft->objects);
	graph->words = spool_map(draft->words);
	graph->edges = spool_map(draft->edges);
	sort_objects(graph);

	targets = spool_map(draft->targets);
	for (uint32_t i = 0; i < draft->nr_edges; i++)
		graph->edges[i].to = graph_find(graph, targets[i]);
	spool_free(targets);
	roots = spool_map(draft->roots);
	roots_name(graph, roots, draft->nr_roots);
	spool_free(roots);

	graph->types = spool_array(graph->nr_objects, sizeof(*graph->types));
	graph->draft = NULL;
	free(draft);
}

void graph_free(struct graph *graph)
{
	spool_free(graph->objects);
	spool_free(graph->words);
	spool_free(graph->types);
	spool_free(graph->edges);
	spool_free(graph->roots);
	spool_free(graph->by_address);
	free(graph->buckets);
	for (uint32_t i = 0; i < graph->nr_holders; i++)
		json_decref(graph->holders[i].name);
	free(graph->holders);
	json_decref(graph->holder_numbers);
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
	size_t bucket = bucket_of(graph, address), low, high;

	if (address < graph->low)
		return NO_OBJECT;
	if (bucket >= graph->nr_buckets)
		bucket = graph->nr_buckets - 1;
	/* The object may start before the bucket does. */
	low = graph->buckets[bucket] - !!graph->buckets[bucket];
	high = graph->buckets[bucket + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct object *object = &graph->objects[graph->by_address[middle]];

		if (address < object_address(object))
			high = middle;
		else if (address - object_address(object) >= object_size(object))
			low = middle + 1;
		else
			return graph->by_address[middle];
	}
	return NO_OBJECT;
}

struct edge *graph_edge_at(const struct graph *graph, uint32_t object, unsigned int word)
{
	struct edge *edge;
	unsigned int left = word;

	/* Only a callback's edges come in any other order than that of their words. */
	graph_for_each_edge(graph, object, edge)
		if (edge->word >= word || !left--)
			return edge->word == word ? edge : NULL;
	return NULL;
}

uint32_t graph_follow(const struct graph *graph, uint32_t object, unsigned int word)
{
	uint64_t offset = word * sizeof(uint64_t), value;
	const struct edge *edge;

	if (object == NO_OBJECT || offset >= object_size(&graph->objects[object]))
		return NO_OBJECT;
	if (graph->census &&
	    process_read(graph->program->process, object_address(&graph->objects[object]) + offset,
			 &value, sizeof(value)))
		return graph_find(graph, value);
	edge = graph_edge_at(graph, object, word);
	return edge ? edge->to : NO_OBJECT;
}

bool graph_excerpt(const struct graph *graph, uint32_t object, void *bytes)
{
	uint64_t address = object_address(&graph->objects[object]), text;
	const struct process *process = graph->program->process;

	if (!graph->census)
		return program_excerpt(graph->program, address, bytes);
	/* Its mapping may end sooner. */
	memset(bytes, 0, LK_EXCERPT_BYTES);
	return process_read(process, address + sizeof(text), &text, sizeof(text)) &&
	       pread(process->memory, bytes, LK_EXCERPT_BYTES, (off_t)text) > 0;
}

bool edge_is_weak(const struct edge *edge)
{
	return edge->type == KGC_EDGE_WEAK || edge->type == KGC_EDGE_PHANTOM ||
	       edge->type == KGC_EDGE_EPHEMERON_KEY || edge->type >= KGC_EDGE_WEAK_TABLE;
}

uint32_t *graph_sites(const struct graph *graph)
{
	uint32_t *sites = spool_array(graph->nr_objects, sizeof(*sites));
	const struct program *program = graph->program;

	for (size_t i = 0; i < program->profile.nr_samples; i++) {
		uint32_t object = graph_find(graph, program->samples[i].object);

		if (object != NO_OBJECT)
			sites[object] = program->samples[i].site + 1;
	}
	return sites;
}
