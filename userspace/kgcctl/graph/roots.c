// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "kgcctl/graph/graph.h"

static const struct names source_names = NAMES("(root ranges)", "(handles)", "(pins)",
					       "(finalizer queue)", "(pushed by the program)");
static const struct names type_names = NAMES("(stacks)", "(root ranges)", "(registered ranges)",
					     "(uncollectable objects)", "(data of finalizers)",
					     "(code units)", "(metadata groups)");

static uint32_t label_of(const struct kgc_walk_record *root)
{
	return root->kind | (uint32_t)root->state << 16;
}

static char *thread_name(const struct program *program, uint32_t tid)
{
	char *comm = program->process ? process_thread_name(program->process, tid) : NULL;
	char *name = xasprintf("(stack of thread %u%s%s)", tid, comm ? ", " : "", comm ?: "");

	free(comm);
	return name;
}

/* For the caller to free, or NULL if only its type is known. */
static char *own_name(struct program *program, const struct kgc_walk_record *root)
{
	uint32_t label = label_of(root);

	if (root->detail == KGC_ROOT_THREAD)
		return label ? thread_name(program, label) : NULL;
	if (root->detail == KGC_ROOT_RANGE && label >= KGC_SOURCE_THREAD_LOCAL)
		return symbols_thread_local(program, label - KGC_SOURCE_THREAD_LOCAL);
	if (root->detail == KGC_ROOT_RANGE && label && label < source_names.count)
		return xasprintf("%s", source_names.list[label]);
	return symbols_variable(program, root->extra);
}

static uint32_t holder_named(struct graph *graph, const char *text, unsigned int type, bool passing)
{
	json_t *name = json_text(text);
	const json_t *known = json_object_get(graph->holder_numbers, json_string_value(name));

	if (known) {
		json_decref(name);
		return json_integer_value(known);
	}
	json_object_set_new(graph->holder_numbers, json_string_value(name),
			    json_integer(graph->nr_holders));
	graph->holders = xgrow(graph->holders, graph->nr_holders + 1, sizeof(*graph->holders));
	graph->holders[graph->nr_holders] = (struct holder){ name, type, passing };
	return graph->nr_holders++;
}

static bool is_passing(const struct kgc_walk_record *root, bool named)
{
	if (root->detail != KGC_ROOT_RANGE)
		return root->detail == KGC_ROOT_THREAD;
	return label_of(root) ? label_of(root) == KGC_SOURCE_CALLBACK : !named;
}

static uint32_t holder_of(struct graph *graph, const struct kgc_walk_record *root)
{
	char *own = graph->nr_holders < MAX_HOLDERS ? own_name(graph->program, root) : NULL;
	uint32_t holder = holder_named(graph, own ?: name_of(&type_names, root->detail),
				       root->detail, is_passing(root, own));

	free(own);
	return holder;
}

void roots_name(struct graph *graph, const struct kgc_walk_record *records, size_t count)
{
	const struct kgc_walk_record *last = NULL;
	uint32_t holder = 0;

	graph->holder_numbers = json_object();
	graph->roots = spool_array(count + MAX_HOLDERS, sizeof(*graph->roots));
	for (const struct kgc_walk_record *root = records; root < records + count; root++) {
		uint32_t to = graph_find(graph, root->object);

		if (to == NO_OBJECT)
			continue;
		/* Roots come in long runs of one stack, or of objects that have no slot. */
		if (!last || root->detail != last->detail || label_of(root) != label_of(last) ||
		    (!label_of(root) && root->extra != last->extra))
			holder = holder_of(graph, root);
		last = root;
		graph->roots[graph->nr_roots++] = (struct root){ root->extra, to, holder,
								 root->detail };
	}
}

void roots_add_variable(struct graph *graph, const char *name, uint32_t object, unsigned int word)
{
	uint64_t slot = object_address(&graph->objects[object]) + word * sizeof(uint64_t);
	struct edge *edge = graph_edge_at(graph, object, word);
	uint32_t next = graph->nr_holders;

	if (!edge || edge->to == NO_OBJECT || edge_is_weak(edge) || next >= MAX_HOLDERS ||
	    holder_named(graph, name, ROOT_VARIABLE, false) != next)
		return;
	graph->roots[graph->nr_roots++] = (struct root){ slot, edge->to, next, ROOT_VARIABLE };
	edge->type = EDGE_VARIABLE;
}
