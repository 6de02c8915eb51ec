/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that kgcctl writes and reads back. */
#ifndef KGCCTL_FORMATS_H
#define KGCCTL_FORMATS_H

#include "kgcctl/namers/namers.h"

/* growth.c: Results that are saved, and how a later one differs. */

/**
 * struct table - the shape of a command's rows
 * @command: its name
 * @keys: the members that say which row it is; ends with NULL
 * @detail: one more, which older results lack; may be NULL
 * @bytes: the member that is compared
 * @objects: the other one
 * @decode: reads a saved file that is not JSON; may be NULL
 */
struct table {
	const char *command;
	const char *const *keys;
	const char *detail;
	const char *bytes;
	const char *objects;
	json_t *(*decode)(const char *name, const uint8_t *bytes, size_t size);
};

/* @rows with the name and version of their format around them. */
json_t *table_wrap(const struct table *table, json_t *rows);
/* Writes that to a file. */
void table_save(const struct table *table, json_t *rows, const char *path);
/* The rows of a saved result. */
json_t *table_load(const struct table *table, const char *path);
/*
 * Gives each of @rows a "growth_bytes" and a "growth_objects", adds those that have gone, and puts
 * the one that grew most first. Several of @earlier may add up to one row.
 */
void table_compare(const struct table *table, json_t *rows, const json_t *earlier);
/* Whether any of @rows has that member. */
bool table_has(const json_t *rows, const char *member);

/* snapshot.c: writes a .heapsnapshot, and returns the bytes of its objects. */
uint64_t snapshot_save(const struct graph *graph, const char *path);

#endif
