// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lengauer and Tarjan's algorithm, in its simple form. The variants that climb the tree at the end
 * take quadratic time on a list whose items are also in a table, which is a common heap.
 */
#include "kgcctl/graph/graph.h"

/**
 * struct search - the work in progress. Nodes are numbered in the order of a depth-first search.
 * @paths: says which edges count
 * @tree: the result. While a node waits, its dominator is the next that waits for the same.
 * @first_passing: the first node that only stacks lead to
 * @node: each object's, or 0
 * @ancestor: a node's parent in the search; once it is linked, one further up
 * @label: the node with the least @semi from it up to its @ancestor, which is left out
 * @semi: its semidominator
 * @first_source: where its part of @sources starts
 * @sources: the nodes that point at it, but for its parent
 * @waiting: the first of the nodes whose semidominator it is
 */
struct search {
	const struct paths *paths;
	struct tree *tree;
	uint32_t first_passing;
	uint32_t *node;
	uint32_t *ancestor;
	uint32_t *label;
	uint32_t *semi;
	uint32_t *first_source;
	uint32_t *sources;
	uint32_t *waiting;
};

static uint32_t add_node(struct search *search, uint32_t vertex, uint32_t parent)
{
	uint32_t node = search->tree->count++;

	search->tree->vertex[node] = vertex;
	search->ancestor[node] = parent;
	return node;
}

/* Until the search is over, a node's label is the number of its edges that have been tried. */
static void descend(struct search *search, uint32_t object, uint32_t holder)
{
	const struct graph *graph = search->paths->graph;
	uint32_t node = add_node(search, object, holder);

	search->node[object] = node;
	while (node != holder) {
		const struct edge *edge;
		uint32_t next;

		object = search->tree->vertex[node];
		next = graph->objects[object].first_edge + search->label[node]++;
		if (next == graph->objects[object + 1].first_edge) {
			node = search->ancestor[node];
			continue;
		}
		edge = &graph->edges[next];
		if (!paths_keeps(search->paths, object, edge) || search->node[edge->to] ||
		    !search->paths->from[edge->to])
			continue;
		node = add_node(search, edge->to, node);
		search->node[edge->to] = node;
	}
}

static void number_nodes(struct search *search)
{
	const struct graph *graph = search->paths->graph;
	uint32_t holder = 0;

	add_node(search, NO_OBJECT, 0);
	for (const struct root *root = graph->roots; root < graph->roots + graph->nr_roots;
	     root++) {
		if (!holder || root->holder != root[-1].holder)
			holder = add_node(search, graph->nr_objects + root->holder, 0);
		if (graph->holders[root->holder].passing && holder < search->first_passing)
			search->first_passing = holder;
		if (!search->node[root->to])
			descend(search, root->to, holder);
	}
}

/* Counts the sources of each node while there is no room for them, and then fills them in. */
static void note_source(struct search *search, uint32_t source, uint32_t object)
{
	uint32_t node = search->node[object];

	if (!node || node == source || search->ancestor[node] == source ||
	    (source >= search->first_passing && node < search->first_passing))
		return;
	if (search->sources)
		search->sources[--search->first_source[node]] = source;
	else
		search->first_source[node]++;
}

static void note_sources(struct search *search)
{
	const struct graph *graph = search->paths->graph;
	const struct root *root = graph->roots;
	const struct edge *edge;

	for (uint32_t node = 1; node < search->tree->count; node++) {
		uint32_t vertex = search->tree->vertex[node];

		if (vertex < graph->nr_objects) {
			graph_for_each_edge(graph, vertex, edge)
				if (paths_keeps(search->paths, vertex, edge))
					note_source(search, node, edge->to);
			continue;
		}
		for (; root < graph->roots + graph->nr_roots &&
		       graph->nr_objects + root->holder == vertex;
		     root++)
			note_source(search, node, root->to);
	}
}

static void gather_sources(struct search *search)
{
	uint32_t count = search->tree->count;

	search->first_source = spool_array(count + 1, sizeof(uint32_t));
	note_sources(search);
	for (uint32_t node = 0; node < count; node++)
		search->first_source[node + 1] += search->first_source[node];
	search->sources = spool_array(search->first_source[count], sizeof(uint32_t));
	note_sources(search);
}

static uint32_t lesser(const struct search *search, uint32_t a, uint32_t b)
{
	return search->semi[b] < search->semi[a] ? b : a;
}

/* The node with the least semidominator on the way up from @node, among those after @last. */
static uint32_t evaluate(struct search *search, uint32_t node, uint32_t last)
{
	uint32_t least = node;

	for (; node > last; node = search->ancestor[node]) {
		uint32_t up = search->ancestor[node];

		/* Halving the path needs no stack. */
		if (up > last) {
			search->label[node] = lesser(search, search->label[node],
						     search->label[up]);
			search->ancestor[node] = search->ancestor[up];
		}
		least = lesser(search, least, search->label[node]);
	}
	return least;
}

/* Leaves each with its dominator, or with an earlier node that has the same one. */
static void settle_waiting(struct search *search, uint32_t semi)
{
	uint32_t *dominator = search->tree->dominator, next;

	for (uint32_t node = search->waiting[semi]; node; node = next) {
		uint32_t least = evaluate(search, node, semi);

		next = dominator[node];
		dominator[node] = search->semi[least] < semi ? least : semi;
	}
}

static void solve(struct search *search)
{
	uint32_t *dominator = search->tree->dominator;

	for (uint32_t node = search->tree->count; --node;) {
		uint32_t semi = search->ancestor[node];

		settle_waiting(search, node);
		for (uint32_t i = search->first_source[node]; i < search->first_source[node + 1];
		     i++) {
			uint32_t source = search->sources[i];

			if (source > node)
				source = search->semi[evaluate(search, source, node)];
			semi = source < semi ? source : semi;
		}
		search->semi[node] = semi;
		search->label[node] = node;
		dominator[node] = search->waiting[semi];
		search->waiting[semi] = node;
	}
	settle_waiting(search, 0);
	for (uint32_t node = 1; node < search->tree->count; node++)
		if (dominator[node] != search->semi[node])
			dominator[node] = dominator[dominator[node]];
}

void dominators_find(const struct paths *paths, struct tree *tree)
{
	size_t most = 1 + paths->graph->nr_holders + paths->nr_alive;
	struct search search = {
		.paths = paths,
		.tree = tree,
		.first_passing = UINT32_MAX,
		.node = spool_array(paths->graph->nr_objects, sizeof(uint32_t)),
		.ancestor = spool_array(most, sizeof(uint32_t)),
		.label = spool_array(most, sizeof(uint32_t)),
	};

	*tree = (struct tree){ .vertex = spool_array(most, sizeof(uint32_t)) };
	number_nodes(&search);
	gather_sources(&search);
	spool_free(search.node);

	search.semi = spool_array(most, sizeof(uint32_t));
	search.waiting = spool_array(most, sizeof(uint32_t));
	tree->dominator = spool_array(most, sizeof(uint32_t));
	solve(&search);
	spool_free(search.ancestor);
	spool_free(search.label);
	spool_free(search.semi);
	spool_free(search.first_source);
	spool_free(search.sources);
	spool_free(search.waiting);
}
