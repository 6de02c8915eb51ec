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
/* To a member that may be missing. The sum stops at the largest integer. */
void add_to(json_t *object, const char *key, uint64_t amount);
/* The same for a member and an amount that may be negative. */
void shift_by(json_t *object, const char *key, uint64_t amount);
/* The name of the process in @heap, escaped. */
struct text name_text(const json_t *heap);
/* Prints @prefix and the member, escaped, if there is such a string. */
void print_member(const char *prefix, const json_t *object, const char *key);
/* One line. */
void print_json(FILE *out, const json_t *value);
/* Reorders @array by a member of its elements, or of their member @within, largest first. Ties stay. */
void sort_descending(json_t *array, const char *within, const char *key);

#endif
