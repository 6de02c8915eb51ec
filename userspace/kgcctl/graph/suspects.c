// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * From the top of the dominator tree, each object that retains much is opened in turn, until one is
 * a collection: there the bytes spread out over many items, and that is what a programmer can empty.
 * What no one holder dominates is grouped by its sort and by the holder that is nearest to it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/graph/graph.h"

/* Much is this share of the heap, and at least these bytes. */
#define MUCH_SHARE 1024
#define MUCH_BYTES (64 << 10)
/* In a collection, no item has this share. */
#define ITEM_SHARE 8
/* A list or a tree is a sort that comes again so soon, and so often within MAX_DEPTH steps. */
#define RECURS_WITHIN 4
#define RECURRENCES 8
#define MAX_DEPTH 32
/* In a larger object, or a buffer, a pointer's place is likely to change. */
#define MAX_RECORD_BYTES 512
#define ODDS_AND_ENDS 0

/* @heir gets its objects if they turn out to be few, or if that has the same route. */
struct candidate {
	struct suspect suspect;
	uint32_t heir;
	uint8_t depth;
	bool open;
	bool group;
};

/* @retained and @heaviest, which is the child that retains most, are for each node of @tree. */
struct division {
	const struct paths *paths;
	const struct graph *graph;
	struct suspects *suspects;
	struct tree tree;
	uint64_t *retained;
	uint32_t *heaviest;
	uint64_t much;
	struct candidate *list;
	uint32_t count;
	struct map groups;
};

static unsigned int trace_back(const struct paths *paths, uint32_t object, uint32_t *steps)
{
	unsigned int count = 0;

	for (; object != NO_OBJECT; object = paths_before(paths, object))
		steps[count++] = object;
	return count;
}

static uint32_t *find_cuts(const struct paths *paths)
{
	uint32_t *cut = spool_array(paths->graph->nr_objects, sizeof(*cut)), steps[SUSPECT_STEPS];

	for (uint32_t i = 0; i < paths->nr_alive; i++) {
		uint32_t object = paths->order[i], before = paths_before(paths, object);

		cut[object] = object;
		if (before != NO_OBJECT &&
		    (cut[before] != before || trace_back(paths, before, steps) == SUSPECT_STEPS))
			cut[object] = cut[before];
	}
	return cut;
}

unsigned int suspects_path(const struct paths *paths, const struct suspects *suspects,
			   uint32_t object, uint32_t steps[SUSPECT_STEPS])
{
	uint32_t back[SUSPECT_STEPS];
	unsigned int count = trace_back(paths, suspects->cut[object], back);

	for (unsigned int i = 0; i < count; i++)
		steps[i] = back[count - 1 - i];
	return count;
}

static uint32_t nearest_holder(const struct division *division, uint32_t object)
{
	const struct root *root;

	object = division->suspects->cut[object];
	while (!(root = paths_root(division->paths, object)))
		object = paths_before(division->paths, object);
	return root->holder;
}

static void weigh(struct division *division)
{
	const struct tree *tree = &division->tree;
	uint64_t *retained = spool_array(tree->count, sizeof(*retained));
	uint32_t *heaviest = spool_array(tree->count, sizeof(*heaviest));

	for (uint32_t node = tree->count; --node;) {
		uint32_t up = tree->dominator[node];

		if (tree->vertex[node] < division->graph->nr_objects)
			retained[node] +=
				object_size(&division->graph->objects[tree->vertex[node]]);
		retained[up] += retained[node];
		if (!heaviest[up] || retained[node] > retained[heaviest[up]])
			heaviest[up] = node;
	}
	division->retained = retained;
	division->heaviest = heaviest;
	division->much = *retained / MUCH_SHARE > MUCH_BYTES ? *retained / MUCH_SHARE : MUCH_BYTES;
}

static bool recurs(const struct division *division, uint32_t node)
{
	uint32_t sort = sort_of(division->graph, division->tree.vertex[node]);
	unsigned int count = 0;

	for (unsigned int step = 0; step < MAX_DEPTH && (count || step < RECURS_WITHIN); step++) {
		node = division->heaviest[node];
		if (!node)
			break;
		count += sort_of(division->graph, division->tree.vertex[node]) == sort;
	}
	return count >= RECURRENCES;
}

/* A container stands for its buffer, and any object for a nameless one that is nearly all of it. */
static bool is_collection(const struct division *division, uint32_t node)
{
	const uint64_t *retained = division->retained;

	for (unsigned int step = 0; step < MAX_DEPTH; step++) {
		uint32_t child = division->heaviest[node];
		uint16_t type;

		if (!child || retained[child] < division->much ||
		    retained[child] < retained[node] / ITEM_SHARE || recurs(division, node))
			break;
		type = division->graph->types[division->tree.vertex[child]];
		if (type ? !type_is_buffer(type) :
			   retained[node] - retained[child] >= division->much)
			return false;
		node = child;
	}
	return true;
}

static uint32_t add_candidate(struct division *division, struct candidate candidate)
{
	division->list = xgrow(division->list, division->count + 1, sizeof(candidate));
	division->list[division->count] = candidate;
	return division->count++;
}

static uint32_t add_object(struct division *division, uint32_t node, uint32_t above)
{
	const struct candidate *outer = &division->list[above];
	uint32_t object = division->tree.vertex[node];

	return add_candidate(division, (struct candidate){
		.suspect = {
			.holder = &division->graph->holders[nearest_holder(division, object)],
			.object = object,
			.count = 1,
			.shared = outer->suspect.shared,
		},
		.heir = above,
		.depth = outer->depth + 1,
		.open = outer->depth < MAX_DEPTH && !is_collection(division, node),
	});
}

static uint32_t join_group(struct division *division, uint32_t object)
{
	uint32_t holder = nearest_holder(division, object);
	uint32_t *group = map_at(&division->groups,
				 (uint64_t)holder << 32 | sort_of(division->graph, object));
	struct suspect *suspect;

	if (!*group)
		*group = add_candidate(
			division, (struct candidate){
					  .suspect = { .holder = &division->graph->holders[holder],
						       .shared = true },
					  .heir = ODDS_AND_ENDS,
					  .group = true,
				  });
	suspect = &division->list[*group].suspect;
	/* One from the middle is more likely to be like the rest than the first is. */
	if (!(suspect->count & (suspect->count + 1)))
		suspect->object = object;
	suspect->count++;
	return *group;
}

/* A node's dominator is needed no longer once it has a candidate, which takes its place. */
static void choose(struct division *division)
{
	const struct graph *graph = division->graph;
	uint32_t *chosen = division->tree.dominator;

	chosen[0] = add_candidate(division,
				  (struct candidate){
					  .suspect = { .object = NO_OBJECT, .shared = true },
					  .open = true,
				  });
	for (uint32_t node = 1; node < division->tree.count; node++) {
		uint32_t vertex = division->tree.vertex[node], up = chosen[node],
			 above = chosen[up];
		struct suspect *suspect;

		if (vertex >= graph->nr_objects) {
			chosen[node] = add_candidate(
				division,
				(struct candidate){
					.suspect = { .holder = &graph->holders[vertex -
									       graph->nr_objects],
						     .object = NO_OBJECT },
					.heir = division->count,
					.open = true,
				});
			continue;
		}
		if (division->retained[node] >= division->much && division->list[above].open)
			chosen[node] = add_object(division, node, above);
		else
			chosen[node] = up ? above : join_group(division, vertex);
		suspect = &division->list[chosen[node]].suspect;
		suspect->bytes += object_size(&graph->objects[vertex]);
		suspect->objects++;
	}
}

static void put_sort(const struct graph *graph, uint32_t object, FILE *route)
{
	fprintf(route, "%s;", json_string_value(type_name(graph->types[object])) ?: "?");
}

/* It has no sizes, since buffers grow, and does not count the steps along a list or down a tree. */
static json_t *route_of(const struct division *division, const struct candidate *candidate)
{
	const struct graph *graph = division->graph;
	uint32_t object = candidate->suspect.object, steps[SUSPECT_STEPS];
	unsigned int count = 0;
	char *text = NULL;
	size_t length;
	json_t *result;
	FILE *route = open_memstream(&text, &length);

	if (!route)
		die(STATUS_FAILED, "out of memory");
	if (object != NO_OBJECT && !candidate->group)
		count = suspects_path(division->paths, division->suspects, object, steps);
	for (unsigned int i = 0; i < count; i++) {
		if (i && graph->types[steps[i]] &&
		    graph->types[steps[i]] == graph->types[steps[i - 1]])
			continue;
		if (i && object_size(&graph->objects[steps[i - 1]]) <= MAX_RECORD_BYTES &&
		    !type_is_buffer(graph->types[steps[i - 1]]))
			fprintf(route, "%u:", paths_edge(division->paths, steps[i])->word);
		put_sort(graph, steps[i], route);
	}
	if (object != NO_OBJECT && (!count || steps[count - 1] != object)) {
		fprintf(route, "*%" PRIu64 ":",
			graph->types[object] ? 0 : (uint64_t)sort_of(graph, object) - MAX_TYPES);
		put_sort(graph, object, route);
	}
	fclose(route);
	result = json_string(text);
	free(text);
	return result;
}

static void bequeath(struct suspect *from, struct suspect *to)
{
	to->bytes += from->bytes;
	to->objects += from->objects;
	from->objects = 0;
}

/* Leaves in each candidate's @heir the suspect that has its objects. */
static void merge(struct division *division)
{
	struct suspects *suspects = division->suspects;
	json_t *numbers = json_object();

	for (uint32_t i = division->count; i--;) {
		struct candidate *candidate = &division->list[i];

		if (candidate->heir != i && candidate->suspect.bytes < division->much)
			bequeath(&candidate->suspect, &division->list[candidate->heir].suspect);
	}
	for (uint32_t i = 0; i < division->count; i++) {
		struct candidate *candidate = &division->list[i];
		struct suspect *suspect = &candidate->suspect;
		json_t *key;

		if (!suspect->objects) {
			candidate->heir = division->list[candidate->heir].heir;
			continue;
		}
		suspect->route = route_of(division, candidate);
		key = json_sprintf("%p %s", suspect->holder, json_string_value(suspect->route));
		if (json_object_get(numbers, json_string_value(key))) {
			candidate->heir = number_of(numbers, json_string_value(key));
			suspects->list[candidate->heir].count += suspect->count;
			suspects->list[candidate->heir].shared |= suspect->shared;
			bequeath(suspect, &suspects->list[candidate->heir]);
			json_decref(suspect->route);
		} else {
			candidate->heir = suspects->count++;
			json_object_set_new(numbers, json_string_value(key),
					    json_u64(candidate->heir));
			suspects->list = xgrow(suspects->list, suspects->count, sizeof(*suspect));
			suspects->list[candidate->heir] = *suspect;
		}
		json_decref(key);
	}
	json_decref(numbers);
}

void suspects_find(const struct paths *paths, struct suspects *suspects)
{
	struct division division = { .paths = paths, .graph = paths->graph, .suspects = suspects };
	const struct tree *tree = &division.tree;

	dominators_find(paths, &division.tree);
	*suspects = (struct suspects){ .cut = find_cuts(paths) };
	weigh(&division);
	choose(&division);
	spool_free(division.retained);
	spool_free(division.heaviest);
	map_clear(&division.groups);
	merge(&division);

	suspects->of = spool_array(paths->graph->nr_objects, sizeof(*suspects->of));
	for (uint32_t node = 1; node < tree->count; node++)
		if (tree->vertex[node] < paths->graph->nr_objects)
			suspects->of[tree->vertex[node]] =
				division.list[tree->dominator[node]].heir;
	spool_free(tree->vertex);
	spool_free(tree->dominator);
	free(division.list);
}

void suspects_free(struct suspects *suspects)
{
	for (uint32_t i = 0; i < suspects->count; i++)
		json_decref(suspects->list[i].route);
	free(suspects->list);
	spool_free(suspects->of);
	spool_free(suspects->cut);
}
