// SPDX-License-Identifier: GPL-2.0 OR MIT
/* C++ and D: an object of a class with virtual functions starts with a pointer to their table. */
#include <stdlib.h>
#include <string.h>

#include "kgcctl/namers/namers.h"

#define DEMANGLED "vtable for "
#define D_SUFFIX "6__vtblZ"
/* In C++, the offset to the whole object and its type_info come before the functions. */
#define CXX_HEAD_BYTES (2 * sizeof(uint64_t))

/* An object may point at any word from @first to @last: virtual bases lengthen the head. */
static struct vtable {
	uint64_t first;
	uint64_t last;
	const char *symbol;
	uint16_t type;
} * vtables;
static size_t nr_vtables;

static void note_symbol(const struct symbol *symbol)
{
	struct vtable vtable = { symbol->address, symbol->address, symbol->name, NO_TYPE };

	if (!strncmp(symbol->name, "_ZTV", 4) && symbol->size > CXX_HEAD_BYTES) {
		vtable.first += CXX_HEAD_BYTES;
		vtable.last += symbol->size - sizeof(uint64_t);
	} else if (strncmp(symbol->name, "_D", 2) != 0 || !ends_with(symbol->name, D_SUFFIX)) {
		return;
	}
	vtables = xgrow(vtables, nr_vtables + 1, sizeof(*vtables));
	vtables[nr_vtables++] = vtable;
}

static int compare_vtables(const void *a, const void *b)
{
	const struct vtable *x = a, *y = b;

	return (x->first > y->last) - (x->last < y->first);
}

static bool knows(struct program *program)
{
	nr_vtables = 0;
	symbols_for_each(program, note_symbol);
	if (nr_vtables)
		qsort(vtables, nr_vtables, sizeof(*vtables), compare_vtables);
	return nr_vtables;
}

static uint16_t type_of(const struct graph *graph, uint32_t object, uint64_t word)
{
	struct vtable key = { .first = word, .last = word };
	struct vtable *vtable = bsearch(&key, vtables, nr_vtables, sizeof(key), compare_vtables);

	if (!vtable || word % sizeof(uint64_t))
		return NO_TYPE;
	if (vtable->symbol) {
		char *name = demangle(vtable->symbol);

		if (!strncmp(name, DEMANGLED, strlen(DEMANGLED)))
			vtable->type = type_named(name + strlen(DEMANGLED));
		vtable->symbol = NULL;
		free(name);
	}
	return vtable->type;
}

const struct namer vtable_namer = { knows, type_of, NULL };
