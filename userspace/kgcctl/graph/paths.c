// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "kgcctl/graph/graph.h"

/* A stack's word is often stale, and gone by the next look. A runtime's variable says most. */
static uint64_t rank_of(const struct graph *graph, const struct root *root)
{
	const struct holder *holder = &graph->holders[root->holder];

	return (uint64_t)(holder->passing ? 2 : holder->type != ROOT_VARIABLE) << 32 | root->holder;
}

static int compare_roots(const void *a, const void *b, void *graph)
{
	uint64_t x = rank_of(graph, a), y = rank_of(graph, b);

	return (x > y) - (x < y);
}

static void reach(struct paths *paths, uint32_t object, uint32_t from)
{
	if (paths->from[object])
		return;
	paths->from[object] = from + 1;
	paths->order[paths->nr_alive++] = object;
}

static bool key_is_alive(const struct paths *paths, uint32_t ephemeron)
{
	const struct edge *edge;

	/* It is in the header, and so among the first. */
	graph_for_each_edge(paths->graph, ephemeron, edge) {
		if (edge->type == KGC_EDGE_EPHEMERON_KEY)
			return edge->to != NO_OBJECT && paths->from[edge->to];
		if (edge - paths->graph->edges >=
		    paths->graph->objects[ephemeron].first_edge + KGC_REF_WORDS)
			break;
	}
	return true;
}

bool paths_keeps(const struct paths *paths, uint32_t object, const struct edge *edge)
{
	return edge->to != NO_OBJECT && !edge_is_weak(edge) &&
	       (edge->type != KGC_EDGE_EPHEMERON_VALUE || key_is_alive(paths, object));
}

static bool edge_is_strong(const struct edge *edge)
{
	return edge->type <= KGC_EDGE_CALLBACK;
}

static void follow_edges(struct paths *paths, uint32_t object, bool strong_only)
{
	const struct edge *edge;

	graph_for_each_edge(paths->graph, object, edge)
		if ((!strong_only || edge_is_strong(edge)) && paths_keeps(paths, object, edge))
			reach(paths, edge->to, object);
}

static void search_from(struct paths *paths, bool passing)
{
	const struct graph *graph = paths->graph;
	uint32_t scanned = paths->nr_alive;

	for (uint32_t i = 0; i < graph->nr_roots; i++)
		if (graph->holders[graph->roots[i].holder].passing == passing)
			reach(paths, graph->roots[i].to, graph->nr_objects + i);

	while (scanned < paths->nr_alive) {
		while (scanned < paths->nr_alive)
			follow_edges(paths, paths->order[scanned++], true);
		for (uint32_t i = 0; i < scanned; i++)
			if (graph->objects[paths->order[i]].scan == KGC_SCAN_REFERENCE)
				follow_edges(paths, paths->order[i], false);
	}
}

void paths_find(struct graph *graph, struct paths *paths)
{
	qsort_r(graph->roots, graph->nr_roots, sizeof(*graph->roots), compare_roots, graph);
	*paths = (struct paths){
		.graph = graph,
		.from = spool_array(graph->nr_objects, sizeof(*paths->from)),
		.order = spool_array(graph->nr_objects, sizeof(*paths->order)),
	};
	search_from(paths, false);
	search_from(paths, true);
}

void paths_free(struct paths *paths)
{
	spool_free(paths->from);
	spool_free(paths->order);
}

uint32_t paths_before(const struct paths *paths, uint32_t object)
{
	uint32_t from = paths->from[object] - 1;

	return from < paths->graph->nr_objects ? from : NO_OBJECT;
}

const struct root *paths_root(const struct paths *paths, uint32_t object)
{
	uint32_t from = paths->from[object] - 1, nr_objects = paths->graph->nr_objects;

	return from < nr_objects ? NULL : &paths->graph->roots[from - nr_objects];
}

const struct edge *paths_edge(const struct paths *paths, uint32_t object)
{
	uint32_t before = paths_before(paths, object);
	const struct edge *edge, *best = NULL;

	graph_for_each_edge(paths->graph, before, edge) {
		if (edge->to != object || !paths_keeps(paths, before, edge))
			continue;
		if (edge_is_strong(edge))
			return edge;
		best = best ?: edge;
	}
	return best;
}

json_t *paths_step(const struct paths *paths, uint32_t object, const uint32_t *sites)
{
	const struct graph *graph = paths->graph;
	const struct root *root = paths_root(paths, object);
	const struct object *it = &graph->objects[object];
	uint64_t slot = 0;
	json_t *step;

	if (root) {
		step = json_pack("{s:s, s:O}", "root", name_of(&root_names, root->type), "name",
				 graph->holders[root->holder].name);
		slot = root->slot;
	} else {
		const struct edge *edge = paths_edge(paths, object);

		step = json_pack("{s:s}", "edge", name_of(&edge_names, edge->type));
		if (edge->word != NO_WORD)
			slot = object_address(&graph->objects[paths_before(paths, object)]) +
			       edge->word * sizeof(uint64_t);
	}
	json_object_set_new(step, "slot", slot ? json_address(slot) : json_null());
	json_object_set_new(step, "object", json_address(object_address(it)));
	json_object_set_new(step, "size", json_u64(object_size(it)));
	json_object_set_new(step, "old", json_boolean(it->old));
	sort_describe(graph, object, step);
	if (sites[object])
		site_describe(graph->program, &graph->program->sites[sites[object] - 1], step);
	return step;
}
