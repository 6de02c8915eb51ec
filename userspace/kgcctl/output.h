/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Errors, and values in the forms that people and scripts read. */
#ifndef KGCCTL_OUTPUT_H
#define KGCCTL_OUTPUT_H

#include "kgcctl.h"

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

PRINTF(1) void say(const char *format, ...);
PRINTF(2) _Noreturn void die(enum status status, const char *format, ...);

void *xcalloc(size_t count, size_t size);
PRINTF(1) char *xasprintf(const char *format, ...);

/* Returned by value, so that several can be arguments of one printf(). */
struct text {
	char s[96];
};

struct text bytes_text(uint64_t bytes);
struct text duration_text(uint64_t ns);
/* The name of the process in @heap, with whatever a terminal would act on spelt out. */
struct text name_text(const json_t *heap);

/* Any bytes; those that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *bytes);
json_t *json_u64(uint64_t value);
/* A string, because many readers keep only 53 bits of a number. */
json_t *json_address(uint64_t address);
/* These give 0 and "" for a member that is missing. */
uint64_t number_of(const json_t *object, const char *key);
const char *string_of(const json_t *object, const char *key);
/* One line. */
void print_json(FILE *out, const json_t *value);
/* Reorders @array by a member of its elements, or of their member @within, largest first. */
void sort_descending(json_t *array, const char *within, const char *key);

/* "-" is standard output. A new file is private, because these hold addresses. */
FILE *output_open(const char *path);
void output_flush(FILE *out, const char *path);

#endif
