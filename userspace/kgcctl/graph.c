// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <stdlib.h>

#include "output.h"
#include "walk.h"

const struct names root_names = NAMES("thread", "range", "registered", "uncollectable",
				      "finalizer-data", "code-unit", "metadata");
const struct names edge_names = NAMES("ambiguous", "precise", "callback", "soft", "weak", "final",
				      "phantom", "ephemeron-key", "ephemeron-value", "weak-table");

static _Noreturn void reject(const char *problem)
{
	die(STATUS_FAILED, "the program sent a malformed walk: %s", problem);
}

static void check_record(const struct kgc_walk_record *record, size_t objects_so_far)
{
	switch (record->type) {
	case KGC_WALK_ROOT:
		if (record->detail >= root_names.count)
			reject("a root of unknown type");
		break;
	case KGC_WALK_OBJECT:
		if (!record->extra || record->extra > KGC_MAX_OBJECT ||
		    record->object + record->extra < record->object)
			reject("an object of impossible size");
		if (record->object % KGC_GRANULE)
			reject("a misaligned object");
		break;
	case KGC_WALK_EDGE:
		if (record->detail >= edge_names.count)
			reject("an edge of unknown type");
		if (!objects_so_far)
			reject("an edge before any object");
		break;
	default:
		reject("a record of unknown type");
	}
}

static int compare_addresses(const void *a, const void *b)
{
	const struct kgc_walk_record *const *x = a, *const *y = b;

	return ((*x)->object > (*y)->object) - ((*x)->object < (*y)->object);
}

void graph_index(struct graph *graph)
{
	size_t count = 0;

	for (size_t i = 0; i < graph->nr_records; i++) {
		check_record(&graph->records[i], count);
		count += graph->records[i].type == KGC_WALK_OBJECT;
	}

	graph->objects = xcalloc(count, sizeof(*graph->objects));
	for (size_t i = 0; i < graph->nr_records; i++)
		if (graph->records[i].type == KGC_WALK_OBJECT)
			graph->objects[graph->nr_objects++] = &graph->records[i];
	qsort(graph->objects, count, sizeof(*graph->objects), compare_addresses);

	for (size_t i = 1; i < count; i++)
		if (graph->objects[i]->object - graph->objects[i - 1]->object <
		    graph->objects[i - 1]->extra)
			reject("objects that overlap");
}

size_t graph_find(const struct graph *graph, uint64_t address)
{
	size_t low = 0, high = graph->nr_objects;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct kgc_walk_record *object = graph->objects[middle];

		if (address < object->object)
			high = middle;
		else if (address - object->object >= object->extra)
			low = middle + 1;
		else
			return middle;
	}
	return NO_OBJECT;
}

const struct kgc_walk_record *graph_next_edge(const struct graph *graph,
					      const struct kgc_walk_record *record)
{
	const struct kgc_walk_record *end = graph->records + graph->nr_records;

	while (++record < end && record->type != KGC_WALK_OBJECT)
		if (record->type == KGC_WALK_EDGE)
			return record;
	return NULL;
}

bool edge_is_weak(const struct kgc_walk_record *edge)
{
	return edge->detail == KGC_EDGE_WEAK || edge->detail == KGC_EDGE_PHANTOM ||
	       edge->detail == KGC_EDGE_EPHEMERON_KEY || edge->detail == KGC_EDGE_WEAK_TABLE;
}
