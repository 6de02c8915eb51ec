// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "kgcctl/namers/namers.h"

/* The first that has a name gives it. A table of virtual functions is the surest sign. */
static const struct namer *const namers[] = { &vtable_namer, &crystal_namer, &guile_namer };

/* Fills @chosen, which has room for all and a NULL after them. */
static bool choose(struct program *program, const struct namer **chosen)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(namers); i++)
		if (namers[i]->knows(program))
			chosen[count++] = namers[i];
	chosen[count] = NULL;
	return count;
}

static void name_objects(struct graph *graph, const struct namer *const *chosen)
{
	const struct namer *const *namer;

	for (uint32_t i = 0; *chosen && i < graph->nr_objects; i++) {
		for (namer = chosen; *namer && graph->words[i] && !graph->types[i]; namer++)
			graph->types[i] = (*namer)->type_of(graph, i, graph->words[i]);
		show_progress("naming objects", i, graph->nr_objects);
	}
	for (namer = chosen; *namer; namer++)
		if ((*namer)->finish)
			(*namer)->finish(graph);
	show_progress(NULL, 0, 0);
	spool_free(graph->words);
	graph->words = NULL;
}

void walk_and_name(const struct args *args, struct graph *graph)
{
	const struct namer *chosen[ARRAY_SIZE(namers) + 1];

	walk_heap(args, graph);
	choose(graph->program, chosen);
	name_objects(graph, chosen);
}

/* To read what the module has lent to a child is to copy it. */
static bool shares_memory(struct heap *heap)
{
	json_t *description = heap->transport->describe(heap);
	bool shares = number_of(json_object_get(description, "stats"), "shared_bytes");

	json_decref(description);
	if (shares)
		say("process %u shares its heap since a fork; 'kgcctl retainers' can give its types",
		    heap->target.pid);
	return shares;
}

json_t *count_and_name(const struct args *args, struct graph *graph)
{
	const struct namer *chosen[ARRAY_SIZE(namers) + 1];
	struct heap *heap = heap_open(args->target);
	json_t *rows;

	*graph = (struct graph){ .program = program_of(heap) };
	if (!heap->panel || !choose(graph->program, chosen) || shares_memory(heap))
		return heap->transport->census(heap);
	rows = count_heap(args, graph->program, graph);
	name_objects(graph, chosen);
	return rows;
}
