// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds a shortest path from a root, through strong pointers alone if there is such a path. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "json.h"
#include "output.h"
#include "walk.h"

/* How an object was first reached: by a root, or by an edge of the object @from. */
struct step {
	const struct kgc_walk_record *by;
	size_t from;
};

/* The objects in @queue have been reached, and those before @scanned had their edges followed. */
struct search {
	const struct graph *graph;
	struct step *steps;
	size_t *queue;
	size_t reached;
	size_t scanned;
};

static void reach(struct search *search, const struct kgc_walk_record *by, size_t from)
{
	size_t object = graph_find(search->graph, by->object);

	if (object == NO_OBJECT || search->steps[object].by)
		return;
	search->steps[object] = (struct step){ by, from };
	search->queue[search->reached++] = object;
}

static bool key_is_alive(const struct search *search, size_t ephemeron)
{
	const struct kgc_walk_record *edge;

	graph_for_each_edge(search->graph, ephemeron, edge) {
		if (edge->detail == KGC_EDGE_EPHEMERON_KEY) {
			size_t key = graph_find(search->graph, edge->object);

			return key != NO_OBJECT && search->steps[key].by;
		}
	}
	return true;
}

static bool edge_is_strong(const struct kgc_walk_record *edge)
{
	return edge->detail <= KGC_EDGE_CALLBACK;
}

static void follow_edges(struct search *search, size_t object, bool strong_only)
{
	const struct kgc_walk_record *edge;

	graph_for_each_edge(search->graph, object, edge) {
		if (strong_only ? !edge_is_strong(edge) : edge_is_weak(edge))
			continue;
		if (edge->detail != KGC_EDGE_EPHEMERON_VALUE || key_is_alive(search, object))
			reach(search, edge, object);
	}
}

static void search_for(struct search *search, size_t wanted)
{
	const struct graph *graph = search->graph;

	for (size_t i = 0; i < graph->nr_records; i++)
		if (graph->records[i].type == KGC_WALK_ROOT)
			reach(search, &graph->records[i], NO_OBJECT);

	while (search->scanned < search->reached && !search->steps[wanted].by) {
		while (search->scanned < search->reached)
			follow_edges(search, search->queue[search->scanned++], true);
		for (size_t i = 0; i < search->scanned; i++)
			if (graph->objects[search->queue[i]]->detail == KGC_SCAN_REFERENCE)
				follow_edges(search, search->queue[i], false);
	}
}

static json_t *describe_step(const struct search *search, size_t number)
{
	const struct kgc_walk_record *object = search->graph->objects[number];
	const struct kgc_walk_record *by = search->steps[number].by;
	bool root = by->type == KGC_WALK_ROOT;

	return json_pack("{s:s, s:o, s:o, s:I, s:i, s:s, s:b}", root ? "root" : "edge",
			 name_of(root ? &root_names : &edge_names, by->detail), "slot",
			 by->extra ? json_address(by->extra) : json_null(), "object",
			 json_address(object->object), "size", (json_int_t)object->extra, "kind",
			 object->kind, "scan", name_of(&scan_names, object->detail), "old",
			 object->state & KGC_STATE_OLD);
}

static void print_step(const json_t *step)
{
	bool root = json_object_get(step, "root");

	printf("%-15s %-4s %-16s %-16s %8" PRIu64 " %4" PRIu64 " %-12s %s\n",
	       string_of(step, root ? "root" : "edge"), root ? "root" : "edge",
	       *string_of(step, "slot") ? string_of(step, "slot") : "-", string_of(step, "object"),
	       number_of(step, "size"), number_of(step, "kind"), string_of(step, "scan"),
	       flag_of(step, "old") ? "old" : "young");
}

/* A path down a long list has millions of steps, so each is printed and dropped. */
static void print_path(struct search *search, size_t object, bool json)
{
	size_t *path = search->queue, length = 0;

	for (; object != NO_OBJECT; object = search->steps[object].from)
		path[length++] = object;

	puts(json ? "[" :
		    "HELD BY              SLOT             OBJECT               SIZE KIND SCAN         AGE");
	while (length--) {
		json_t *step = describe_step(search, path[length]);

		if (json) {
			json_dumpf(step, stdout, JSON_COMPACT);
			puts(length ? "," : "\n]");
		} else {
			print_step(step);
		}
		json_decref(step);
	}
}

static uint64_t parse_address(const char *text)
{
	uint64_t address;
	char *end;

	errno = 0;
	address = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)*text) || *end || errno)
		die(STATUS_USAGE, "'%s' is not an address in hexadecimal", text);
	return address;
}

enum status cmd_why(const struct args *args)
{
	uint64_t address = parse_address(args->operands[0]);
	struct graph graph;
	struct search search = { .graph = &graph };
	size_t object;

	walk_heap(args, &graph);
	object = graph_find(&graph, address);
	if (object == NO_OBJECT)
		die(STATUS_UNREACHABLE, "0x%" PRIx64 " is not in any object that the roots reach",
		    address);

	search.steps = xcalloc(graph.nr_objects, sizeof(*search.steps));
	search.queue = xcalloc(graph.nr_objects, sizeof(*search.queue));
	search_for(&search, object);
	if (!search.steps[object].by)
		die(STATUS_UNREACHABLE, "only weak pointers lead to 0x%" PRIx64, address);

	print_path(&search, object, args->json);
	free(search.steps);
	free(search.queue);
	return STATUS_OK;
}
