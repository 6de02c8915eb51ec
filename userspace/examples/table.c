// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tables keyed by identity, with linear probing. A slot is empty if its value is NIL, so the slot of a
 * weak key that has died goes on holding its chain together until the table is rebuilt.
 */
#include "lisp.h"

#define STORED_NIL box(SPECIAL, (void *)16)

value table_new(bool weak)
{
	struct table *table = allocate(SHAPE_TABLE, sizeof(*table));

	table->weak = weak;
	return box(TABLE, table);
}

static size_t probe(const struct table *table, value key)
{
	const value *keys = unbox(table->keys), *values = unbox(table->values);
	uint64_t hash = is_object(key) ? identity_hash(unbox(key)) : key ^ key >> 32;
	size_t at = (hash * 0x9e3779b97f4a7c15ULL >> 32) * table->room >> 32;

	while (values[at] && keys[at] != key)
		at = (at + 1) & (table->room - 1);
	return at;
}

value table_get(const struct table *table, value key)
{
	value found = table->room && key ? ((value *)unbox(table->values))[probe(table, key)] : NIL;

	return found == STORED_NIL ? NIL : found;
}

size_t table_count(const struct table *table)
{
	const value *keys = unbox(table->keys);
	size_t count = 0;

	for (size_t i = 0; i < table->room; i++)
		count += keys[i] != NIL;
	return count;
}

static void store(struct table *table, value key, value v)
{
	value *keys = unbox(table->keys), *values = unbox(table->values);
	size_t at = probe(table, key);

	if (!values[at]) {
		table->filled++;
		if (table->weak)
			store_weakly(&keys[at], key);
		else
			keys[at] = key;
	}
	values[at] = v;
}

static void rebuild(const value *root)
{
	struct table old = *(struct table *)unbox(*root), *table;
	size_t count = table_count(&old), room = 8;
	const value *keys, *values;
	value new_values;

	while (room < 2 * count)
		room *= 2;
	*top = box(VECTOR,
		   allocate(old.weak ? SHAPE_WEAK_VECTOR : SHAPE_VECTOR, room * sizeof(value)));
	top++;
	new_values = box(VECTOR, allocate(SHAPE_VECTOR, room * sizeof(value)));

	/* Only now, as either allocation may have moved the table and its halves. */
	table = unbox(*root);
	keys = unbox(table->keys);
	values = unbox(table->values);
	*table = (struct table){ *--top, new_values, room, 0, old.weak };
	for (size_t i = 0; i < old.room; i++) {
		if (keys[i])
			store(table, keys[i], values[i]);
	}
}

void table_put(value *args)
{
	const struct table *table = unbox(args[0]);

	if (!args[1])
		die("nil cannot be a key");
	if (table->filled >= table->room / 4 * 3)
		rebuild(&args[0]);
	store(unbox(args[0]), args[1], args[2] ?: STORED_NIL);
}
