// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "kgcctl/graph/graph.h"

/* @buffer is the type of its storage, once that has been asked for. */
static struct {
	json_t *name;
	uint16_t buffer;
	bool is_buffer;
} types[MAX_TYPES];

uint16_t type_named(const char *name)
{
	static json_t *numbers;
	json_t *text = json_text(name);
	size_t number;

	numbers = numbers ?: json_object();
	number = number_of(numbers, json_string_value(text));
	if (!number && json_object_size(numbers) < MAX_TYPES - 1) {
		number = json_object_size(numbers) + 1;
		json_object_set_new(numbers, json_string_value(text), json_u64(number));
		types[number].name = json_incref(text);
	}
	json_decref(text);
	return number;
}

uint16_t type_of_buffer(uint16_t owner)
{
	if (owner && !types[owner].buffer) {
		char *name = xasprintf("buffer of %s", json_string_value(types[owner].name));

		types[owner].buffer = type_named(name);
		types[types[owner].buffer].is_buffer = types[owner].buffer;
		free(name);
	}
	return types[owner].buffer;
}

bool type_is_buffer(uint16_t type)
{
	return types[type].is_buffer;
}

json_t *type_name(uint16_t type)
{
	return types[type].name;
}

uint32_t sort_of(const struct graph *graph, uint32_t object)
{
	uint64_t size = object_size(&graph->objects[object]);

	if (graph->types[object])
		return graph->types[object];
	return MAX_TYPES + graph->objects[object].kind * (KGC_CLASS_LARGE + 1) +
	       (size > KGC_MAX_SMALL ? KGC_CLASS_LARGE : kgc_size_class(size));
}

void sort_describe(const struct graph *graph, uint32_t object, json_t *row)
{
	const struct object *it = &graph->objects[object];

	json_object_set_new(row, "kind", json_u64(it->kind));
	json_object_set_new(row, "scan", json_string(name_of(&scan_names, it->scan)));
	program_name_kind(graph->program, it->kind, row);
	if (graph->types[object])
		json_object_set(row, "type", type_name(graph->types[object]));
}

uint64_t size_taken(uint64_t bytes)
{
	return bytes > KGC_MAX_SMALL ? (bytes + KGC_PAGE_SIZE - 1) & -KGC_PAGE_SIZE :
				       KGC_CLASS_SIZE(kgc_size_class(bytes));
}

bool object_fits(const struct object *object, uint64_t bytes)
{
	return object_size(object) == size_taken(bytes) ||
	       object_size(object) == size_taken(bytes + 1);
}

const char *scan_text(const char *scan)
{
	return strcmp(scan, "none") ? scan : "pointer-free";
}
