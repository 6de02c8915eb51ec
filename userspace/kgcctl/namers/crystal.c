// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A Crystal object starts with the id of its class, in 32 bits. The program has no table of those, but
 * each class's `new` stores its own. Buffers and closures start with anything, so an object counts
 * only if it also has the size and the kind that this `new` asks for.
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/namers/namers.h"

#define STRING_ID 1
/* The id, the bytes and the characters, and a null at the end. */
#define STRING_OVERHEAD 13
/* A builder starts with this room, and what it gives back is kept while over half is in use. */
#define STRING_SLACK 128
/* A literal that every program has. It shows that strings are as they are taken to be here. */
#define KNOWN_STRING "\1\0\0\0\23\0\0\0\23\0\0\0Index out of bounds"

/* The library's classes that keep their items in buffers, which these words point at. */
static const struct container {
	const char *name;
	const char *source;
	unsigned int bytes;
	unsigned int first_word, last_word;
} containers[] = {
	{ "Array", "*/crystal/*/array.cr", 24, 2, 2 },
	{ "Deque", "*/crystal/*/deque.cr", 24, 2, 2 },
	{ "Hash", "*/crystal/*/hash.cr", 56, 1, 2 },
};

/* @answers has one more than the type, by id and sort. @container_of is by type. */
static struct {
	uint64_t entry;
	struct crystal_store *stores[CRYSTAL_MAX_IDS];
	struct map answers;
	const struct container *container_of[MAX_TYPES];
	uint16_t string;
} crystal;

static void note_symbol(const struct symbol *symbol)
{
	if (!strcmp(symbol->name, "__crystal_main"))
		crystal.entry = symbol->address;
}

/* A program stays the same for as long as kgcctl looks at it. */
static bool knows(struct program *program)
{
	const char *file;
	uint64_t bias;
	size_t size;
	Elf *elf;

	if (crystal.entry)
		return crystal.string;
	symbols_for_each(program, note_symbol);
	elf = symbols_file(program, crystal.entry, &bias);
	file = elf ? elf_rawfile(elf, &size) : NULL;
	if (!file || !memmem(file, size, KNOWN_STRING, sizeof(KNOWN_STRING)))
		return false;
	crystal.string = type_named("String");
	crystal_find_stores(elf, bias, crystal.stores);
	return true;
}

/* "*Array(Int32)@Array(T)::new<Int32>:Array(Int32)" has the class at both ends. */
static char *class_in_symbol(const char *symbol)
{
	const char *new = strstr(symbol, "::new");
	size_t length = strcspn(symbol, "@");
	char *name;

	if (*symbol != '*' || !new || !new[5] || !strchr("<:", new[5]))
		return NULL;
	name = xasprintf(":%.*s", (int)(symbol + length < new ? length : new - symbol) - 1,
			 symbol + 1);
	if (ends_with(new, name))
		return memmove(name, name + 1, strlen(name));
	free(name);
	return NULL;
}

/* With --release, `new` is inlined and the class's name is nowhere in the program, but its line is. */
static char *class_by_place(const json_t *calls)
{
	const json_t *call = json_array_get(calls, 0);
	const char *file = string_of(call, "file"), *words = "class";

	if (strcmp(string_of(call, "function"), "new") != 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(containers); i++)
		if (!fnmatch(containers[i].source, file, 0))
			return xasprintf("%s", containers[i].name);
	/* That is the `new` of every class with no `initialize`. */
	if (ends_with(file, "/primitives.cr")) {
		call = json_array_get(calls, 1);
		words = "made";
	}
	if (!number_of(call, "line"))
		return NULL;
	return xasprintf("%s@%s:%" PRIu64, words, basename(string_of(call, "file")),
			 number_of(call, "line"));
}

static bool may_have_made(const struct crystal_allocation *allocation, const struct object *object)
{
	return allocation->bytes && object_fits(object, allocation->bytes) &&
	       allocation->pointer_free == (object->scan == KGC_SCAN_NONE);
}

/* Whether the innermost of @calls made it, with nothing inlined in between but allocators. */
static bool was_made_in(struct program *program, const struct crystal_allocation *allocation,
			const json_t *calls)
{
	const json_t *own = symbols_calls(program, allocation->address + 1), *call;
	size_t extra = json_array_size(own) - json_array_size(calls), i;

	if (json_array_size(own) < json_array_size(calls))
		return false;
	json_array_foreach(own, i, call) {
		const json_t *other = json_array_get(calls, i - extra);

		if (i < extra  ? !strstr(string_of(call, "function"), "malloc") :
		    i == extra ? strcmp(string_of(call, "function"),
					string_of(other, "function")) != 0 :
				 !json_equal(call, other))
			return false;
	}
	return true;
}

static uint16_t add_class(const char *name, uint32_t bytes)
{
	uint16_t type = type_named(name);
	size_t length = strcspn(name, "(");

	for (const struct container *it = containers; it < containers + ARRAY_SIZE(containers);
	     it++)
		if (type && bytes == it->bytes && !strncmp(name, it->name, length) &&
		    !it->name[length])
			crystal.container_of[type] = it;
	return type;
}

/* Reading the debugging information is slow, so the sizes are looked at first. */
static uint16_t type_stored(struct program *program, const struct crystal_store *store,
			    const struct object *object)
{
	const struct crystal_allocation *it, *end = store->recent + CRYSTAL_RECENT;
	uint16_t type = NO_TYPE;
	const json_t *calls;
	char *name;

	for (it = store->recent; !may_have_made(it, object);)
		if (++it == end)
			return NO_TYPE;
	calls = symbols_calls(program, store->address + 1);
	name = class_in_symbol(string_of(json_array_get(calls, 0), "function")) ?:
		       class_by_place(calls);
	for (it = store->recent; name && it < end && it->bytes; it++) {
		if (!was_made_in(program, it, calls))
			continue;
		if (may_have_made(it, object))
			type = add_class(name, it->bytes);
		break;
	}
	free(name);
	return type;
}

static bool may_be_string(const struct object *object, uint64_t length)
{
	uint64_t bytes = length + STRING_OVERHEAD;

	return object->scan == KGC_SCAN_NONE && bytes <= object_size(object) &&
	       object_size(object) <= 2 * bytes + STRING_SLACK;
}

static uint16_t type_of(const struct graph *graph, uint32_t object, uint64_t word)
{
	const struct object *it = &graph->objects[object];
	uint32_t id = word, *answer;

	if (id == STRING_ID)
		return may_be_string(it, word >> 32) ? crystal.string : NO_TYPE;
	if (id >= CRYSTAL_MAX_IDS || !crystal.stores[id])
		return NO_TYPE;
	answer = map_at(&crystal.answers, (uint64_t)id << 32 | sort_of(graph, object));
	for (const struct crystal_store *store = crystal.stores[id]; !*answer;
	     store = store->next) {
		uint16_t type = type_stored(graph->program, store, it);

		if (type || !store->next)
			*answer = 1 + type;
	}
	return *answer - 1;
}

static void finish(struct graph *graph)
{
	for (uint32_t i = 0; i < graph->nr_objects; i++) {
		uint16_t type = graph->types[i];
		const struct container *container = crystal.container_of[type];

		for (unsigned int word = container ? container->first_word : 1;
		     container && word <= container->last_word; word++) {
			uint32_t buffer = graph_follow(graph, i, word);

			if (buffer != NO_OBJECT)
				graph->types[buffer] = type_of_buffer(type);
		}
	}
}

const struct namer crystal_namer = { knows, type_of, finish };
