// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A balanced tree, because the program chooses the keys and could make those of a hash collide. */
#include <search.h>
#include <stdlib.h>

#include "kgcctl/base/base.h"

struct pair {
	uint64_t key;
	uint32_t value;
};

static int compare_keys(const void *a, const void *b)
{
	const struct pair *x = a, *y = b;

	return (x->key > y->key) - (x->key < y->key);
}

uint32_t *map_at(struct map *map, uint64_t key)
{
	struct pair **found = tfind(&(struct pair){ .key = key }, &map->tree, compare_keys), *new;

	if (found)
		return &(*found)->value;
	new = xcalloc(1, sizeof(*new));
	new->key = key;
	if (!tsearch(new, &map->tree, compare_keys))
		die(STATUS_FAILED, "out of memory");
	return &new->value;
}

void map_clear(struct map *map)
{
	tdestroy(map->tree, free);
	map->tree = NULL;
}
