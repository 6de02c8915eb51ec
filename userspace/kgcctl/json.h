/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Making, reading and printing JSON values. */
#ifndef KGCCTL_JSON_H
#define KGCCTL_JSON_H

#include "output.h"

/* Any bytes; those that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *bytes);
json_t *json_u64(uint64_t value);
/* A string, because many readers keep only 53 bits of a number. */
json_t *json_address(uint64_t address);
/* These give 0, false and "" for a member that is missing. */
uint64_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
const char *string_of(const json_t *object, const char *key);
/* The name of the process in @heap, escaped. */
struct text name_text(const json_t *heap);
/* One line. */
void print_json(FILE *out, const json_t *value);
/* Reorders @array by a member of its elements, or of their member @within, largest first. */
void sort_descending(json_t *array, const char *within, const char *key);

#endif
