// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Guile 3.0, whose tags are part of the ABI of its compiled files. A first word with its lowest bit
 * clear is the car of a pair. One that ends in 001 points at a record's type, and others are tags.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/namers/namers.h"

#define WORD sizeof(uint64_t)
#define STRUCT_TAG 1
#define SYMBOL_TAG 0x05
#define VARIABLE_TAG 0x07
#define VECTOR_TAG 0x0d
#define TABLE_TAG 0x1d
#define TEXT_TAG 0x27
#define CLOSURE_TAG 0x45
/* No module's name has more parts, and no bucket of its table more variables. */
#define MAX_LIST 64

/* The words of a record's type, and of a module. */
enum {
	VTABLE_NAME = 5,
	MODULE_VARIABLES = 1,
	MODULE_CHILDREN = 13,
};

/* An object has a tag if its first word has @bits under @mask, and it has @words, unless that is 0. */
/* clang-format off */
static const struct tag {
	uint64_t mask;
	uint64_t bits;
	unsigned int words;
	bool pointer_free;
	const char *name;
} tags[] = {
	{ 1,		0,		2, false, "pair" },
	{ ~0x100ULL,	SYMBOL_TAG,	3, false, "symbol" },
	{ ~0ULL,	VARIABLE_TAG,	2, false, "variable" },
	{ 0x7f,		VECTOR_TAG,	0, false, "vector" },
	{ ~0x300ULL,	0x15,		4, false, "string" },
	{ ~0xc00ULL,	TEXT_TAG,	0, true,  "stringbuf" },
	{ ~0ULL,	0x117,		0, true,  "integer" },
	{ ~0ULL,	0x217,		2, true,  "real" },
	{ ~0ULL,	0x317,		3, true,  "complex" },
	{ ~0ULL,	0x417,		3, false, "fraction" },
	{ ~0ULL,	TABLE_TAG,	4, false, "hash-table" },
	{ ~0ULL,	0x1f,		2, false, "pointer" },
	{ ~0x100ULL,	0x25,		2, false, "fluid" },
	{ ~0ULL,	0x35,		2, false, "keyword" },
	{ ~0ULL,	0x37,		2, false, "atomic-box" },
	{ 0x7f,		CLOSURE_TAG,	0, false, "procedure" },
	{ ~0x1ff80ULL,	0x4d,		0, true,  "bytevector" },
	{ ~0ULL,	0x55,		2, false, "weak-set" },
	{ ~0ULL,	0x57,		2, false, "weak-table" },
	{ ~0xff00ULL,	0x7d,		2, false, "port" },
};

/* clang-format on */

/* For each record type's object, one more than its type. */
static struct map record_types;

static bool knows(struct program *program)
{
	const json_t *module;
	size_t i;

	map_clear(&record_types);
	json_array_foreach(symbols_modules(program), i, module)
		if (!fnmatch("*/libguile-3.0.so.1*", string_of(module, "path"), 0))
			return true;
	return false;
}

static bool has_tag(const struct graph *graph, uint32_t object, uint64_t tag)
{
	return object != NO_OBJECT && graph->words[object] == tag;
}

/* For the caller to free; NULL if it is no symbol, or has many characters or any beyond Latin-1. */
static char *symbol_text(const struct graph *graph, uint32_t symbol)
{
	struct {
		uint64_t tag, length;
		uint8_t latin1[LK_EXCERPT_BYTES - 2 * WORD];
	} text;
	char *utf8, *to;

	if (!has_tag(graph, symbol, SYMBOL_TAG) || !graph_excerpt(graph, symbol, &text) ||
	    text.tag != TEXT_TAG || !text.length || text.length > sizeof(text.latin1))
		return NULL;
	utf8 = xcalloc(2 * text.length + 1, 1);
	to = utf8;
	for (const uint8_t *from = text.latin1; from < text.latin1 + text.length; from++) {
		if (*from >= 0x80)
			*to++ = (char)(0xc0 | *from >> 6);
		*to++ = (char)(*from >= 0x80 ? *from & 0xbf : *from);
	}
	return utf8;
}

static uint16_t type_of_record(const struct graph *graph, uint64_t address)
{
	uint32_t vtable = graph_find(graph, address), *known;

	if (vtable == NO_OBJECT || object_address(&graph->objects[vtable]) != address ||
	    graph->words[vtable] % WORD != STRUCT_TAG)
		return NO_TYPE;
	known = map_at(&record_types, vtable);
	if (!*known) {
		char *name = symbol_text(graph, graph_follow(graph, vtable, VTABLE_NAME));

		*known = 1 + type_named(name ?: "struct");
		free(name);
	}
	return *known - 1;
}

/* Two tags have the length in them. */
static uint64_t words_of(const struct tag *tag, uint64_t word)
{
	if (tag->bits == VECTOR_TAG)
		return 1 + (word >> 8);
	return tag->bits == CLOSURE_TAG ? 2 + (word >> 16) : tag->words;
}

static uint16_t type_of(const struct graph *graph, uint32_t object, uint64_t word)
{
	static uint16_t types[ARRAY_SIZE(tags)];
	const struct object *it = &graph->objects[object];
	bool pointer_free = it->scan == KGC_SCAN_NONE;

	if (word % WORD == STRUCT_TAG)
		return pointer_free ? NO_TYPE : type_of_record(graph, word - STRUCT_TAG);
	for (const struct tag *tag = tags; tag < tags + ARRAY_SIZE(tags); tag++) {
		uint64_t words = words_of(tag, word);

		if ((word & tag->mask) != tag->bits || pointer_free != tag->pointer_free ||
		    (words && !object_fits(it, words * WORD)))
			continue;
		types[tag - tags] = types[tag - tags] ?: type_named(tag->name);
		return types[tag - tags];
	}
	return NO_TYPE;
}

/*
 * A module's own name may be a constant outside the heap, so it is put together from the tree that
 * modules are registered in. @parents and @symbols have one more than the objects, by module.
 */
struct modules {
	struct graph *graph;
	struct map parents;
	struct map symbols;
	struct map tables;
};

typedef void entry_fn(struct modules *modules, uint32_t module, uint32_t key, uint32_t value);

/* Goes through the hash table in that word of @module, unless another module has the same. */
static void for_each_entry(struct modules *modules, uint32_t module, unsigned int word,
			   entry_fn *fn)
{
	const struct graph *graph = modules->graph;
	uint32_t table = graph_follow(graph, module, word), buckets = graph_follow(graph, table, 1);
	const struct edge *edge;

	if (!has_tag(graph, table, TABLE_TAG) || buckets == NO_OBJECT ||
	    (*map_at(&modules->tables, buckets))++)
		return;
	graph_for_each_edge(graph, buckets, edge) {
		uint32_t pair = edge->to;

		for (int i = 0; i < MAX_LIST && pair != NO_OBJECT; i++) {
			uint32_t entry = graph_follow(graph, pair, 0);

			fn(modules, module, graph_follow(graph, entry, 0),
			   graph_follow(graph, entry, 1));
			pair = graph_follow(graph, pair, 1);
		}
	}
}

static void add_child(struct modules *modules, uint32_t module, uint32_t symbol, uint32_t child)
{
	if (child == NO_OBJECT)
		return;
	*map_at(&modules->parents, child) = module + 1;
	*map_at(&modules->symbols, child) = symbol + 1;
}

/* "ice-9 q". NULL if it is not registered, or only under a name that was made up, after a space. */
static char *module_name(struct modules *modules, uint32_t module)
{
	char *name = NULL;

	for (int i = 0; *map_at(&modules->parents, module); i++) {
		char *part = symbol_text(modules->graph, *map_at(&modules->symbols, module) - 1);
		char *rest = name;

		name = NULL;
		if (part && *part != ' ' && i < MAX_LIST)
			name = xasprintf("%s%s%s", part, rest ? " " : "", rest ?: "");
		free(rest);
		free(part);
		if (!name)
			break;
		module = *map_at(&modules->parents, module) - 1;
	}
	return name;
}

/* A registered module lives for ever, so its variables are as good as a C program's globals. */
static void add_variable(struct modules *modules, uint32_t module, uint32_t symbol,
			 uint32_t variable)
{
	char *own, *outer, *name;

	if (!has_tag(modules->graph, variable, VARIABLE_TAG) ||
	    modules->graph->nr_holders >= MAX_HOLDERS)
		return;
	own = symbol_text(modules->graph, symbol);
	outer = module_name(modules, module);
	if (own && outer) {
		name = xasprintf("%s in (%s)", own, outer);
		roots_add_variable(modules->graph, name, variable, 1);
		free(name);
	}
	free(own);
	free(outer);
}

static void add_variables(struct graph *graph)
{
	struct modules modules = { .graph = graph };
	uint16_t module = type_named("module");

	for (uint32_t i = 0; module && i < graph->nr_objects; i++)
		if (graph->types[i] == module)
			for_each_entry(&modules, i, MODULE_CHILDREN, add_child);
	for (uint32_t i = 0; module && i < graph->nr_objects; i++)
		if (graph->types[i] == module)
			for_each_entry(&modules, i, MODULE_VARIABLES, add_variable);
	map_clear(&modules.parents);
	map_clear(&modules.symbols);
	map_clear(&modules.tables);
}

static void finish(struct graph *graph)
{
	uint16_t table = type_named("hash-table"), vector = type_named("vector");

	for (uint32_t i = 0; table && vector && i < graph->nr_objects; i++) {
		uint32_t buckets = graph->types[i] == table ? graph_follow(graph, i, 1) : NO_OBJECT;

		if (buckets != NO_OBJECT && graph->types[buckets] == vector)
			graph->types[buckets] = type_of_buffer(table);
	}
	if (!graph->census)
		add_variables(graph);
}

const struct namer guile_namer = { knows, type_of, finish };
