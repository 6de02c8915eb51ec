// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One node dominates another if, with it taken out, the other cannot be reached. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/graph/graph.h"

#define GRAPHS 300
#define MAX_OBJECTS 48
#define LIST_LENGTH 300000
#define NONE (NO_OBJECT - 1)

static struct program program;

static uint64_t address_of(uint32_t object)
{
	return (object + 1ULL) * KGC_GRANULE;
}

static void add(struct graph *graph, unsigned int type, unsigned int detail, uint32_t object)
{
	struct kgc_walk_record record = { .type = type,
					  .detail = detail,
					  .object = address_of(object) };

	record.extra = type == KGC_WALK_OBJECT ? KGC_GRANULE : 0;
	graph_add(graph, &record, 1);
}

static void solve(struct graph *graph, struct paths *paths, struct tree *tree)
{
	graph->program = &program;
	graph_index(graph);
	paths_find(graph, paths);
	dominators_find(paths, tree);
}

static void visit(const struct graph *graph, uint32_t object, uint32_t without, bool *seen)
{
	const struct edge *edge;

	if (object == without || seen[object])
		return;
	seen[object] = true;
	graph_for_each_edge(graph, object, edge)
		if (!edge_is_weak(edge))
			visit(graph, edge->to, without, seen);
}

static void visit_roots(const struct graph *graph, bool passing, uint32_t without, bool *seen)
{
	for (const struct root *root = graph->roots; root < graph->roots + graph->nr_roots; root++)
		if (graph->holders[root->holder].passing == passing &&
		    graph->nr_objects + root->holder != without)
			visit(graph, root->to, without, seen);
}

/* Stacks count only for what nothing else reaches, and so do the objects that only they reach. */
static bool is_reached(const struct graph *graph, uint32_t object, uint32_t without)
{
	bool lasting[MAX_OBJECTS] = {}, seen[MAX_OBJECTS] = {};

	visit_roots(graph, false, NONE, lasting);
	if (!lasting[object])
		memcpy(seen, lasting, sizeof(seen));
	visit_roots(graph, !lasting[object], without, seen);
	return seen[object];
}

static void check(const struct graph *graph, const struct tree *tree, int seed)
{
	bool above[MAX_OBJECTS][2 * MAX_OBJECTS] = {}, in_tree[MAX_OBJECTS] = {};

	for (uint32_t node = 1; node < tree->count; node++) {
		if (tree->vertex[node] >= graph->nr_objects)
			continue;
		in_tree[tree->vertex[node]] = true;
		for (uint32_t up = node; up; up = tree->dominator[up])
			above[tree->vertex[node]][tree->vertex[up]] = true;
	}
	for (uint32_t object = 0; object < graph->nr_objects; object++) {
		if (in_tree[object] != is_reached(graph, object, NONE))
			errx(1, "seed %d: %u is wrongly alive or dead", seed, object);
		for (uint32_t other = 0; other < graph->nr_objects + graph->nr_holders; other++)
			if (in_tree[object] &&
			    above[object][other] == is_reached(graph, object, other))
				errx(1, "seed %d: wrong about %u above %u", seed, other, object);
	}
}

/* Edges to the next few objects make the trees deep. */
static void try_random_graph(int seed)
{
	static const unsigned int types[] = { KGC_ROOT_THREAD, KGC_ROOT_REGISTERED, KGC_ROOT_UNIT };
	uint32_t count = 1 + lrand48() % MAX_OBJECTS;
	struct graph graph = {};
	struct paths paths;
	struct tree tree;

	graph_begin(&graph);
	for (long left = 1 + lrand48() % 4; left--;)
		add(&graph, KGC_WALK_ROOT, types[lrand48() % 3], lrand48() % count);
	for (uint32_t object = 0; object < count; object++) {
		add(&graph, KGC_WALK_OBJECT, KGC_SCAN_CONSERVATIVE, object);
		for (long left = 1 + lrand48() % 3; left--;)
			add(&graph, KGC_WALK_EDGE,
			    lrand48() % 16 ? KGC_EDGE_PRECISE : KGC_EDGE_WEAK,
			    (object + 1 + lrand48() % (lrand48() % 4 ? 3 : count)) % count);
	}
	solve(&graph, &paths, &tree);
	check(&graph, &tree, seed);
	spool_free(tree.vertex);
	spool_free(tree.dominator);
	paths_free(&paths);
	graph_free(&graph);
}

/* Object 0 has the list, and then a table of its items. In quadratic time this would take minutes. */
static void try_indexed_list(void)
{
	struct graph graph = {};
	struct paths paths;
	struct tree tree;

	graph_begin(&graph);
	add(&graph, KGC_WALK_ROOT, KGC_ROOT_REGISTERED, 0);
	add(&graph, KGC_WALK_OBJECT, KGC_SCAN_CONSERVATIVE, 0);
	add(&graph, KGC_WALK_EDGE, KGC_EDGE_PRECISE, 1);
	for (uint32_t link = 1; link < 2 * LIST_LENGTH; link += 2)
		add(&graph, KGC_WALK_EDGE, KGC_EDGE_PRECISE, link + 1);
	for (uint32_t link = 1; link < 2 * LIST_LENGTH; link += 2) {
		add(&graph, KGC_WALK_OBJECT, KGC_SCAN_CONSERVATIVE, link);
		add(&graph, KGC_WALK_EDGE, KGC_EDGE_PRECISE, link + 1);
		add(&graph, KGC_WALK_EDGE, KGC_EDGE_PRECISE, link + 2);
		add(&graph, KGC_WALK_OBJECT, KGC_SCAN_NONE, link + 1);
	}
	solve(&graph, &paths, &tree);
	for (uint32_t node = 3; node < tree.count; node++) {
		uint32_t object = tree.vertex[node];

		if (tree.vertex[tree.dominator[node]] !=
		    (object % 2 && object > 1 ? object - 2 : 0))
			errx(1, "wrong about %u of the list", object);
	}
	if (tree.count != 3 + 2 * LIST_LENGTH)
		errx(1, "the list has %u nodes", tree.count);
}

int main(void)
{
	for (int seed = 0; seed < GRAPHS; seed++) {
		srand48(seed);
		try_random_graph(seed);
	}
	try_indexed_list();
	return 0;
}
