/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Variables, and values as people write them there and on command lines. */
#ifndef BASE_VARIABLE_H
#define BASE_VARIABLE_H

#include <stdbool.h>
#include <stdint.h>

/* units.c */
/*
 * Reads a size such as "4096", "64m", "64MiB" or " 1.5G". Every unit is a power of 1024. Returns
 * NULL, or what is wrong with @text as a phrase that can follow it: "has an unknown unit ...".
 */
const char *lk_parse_size(const char *text, uint64_t *bytes);
/* The same for a time such as "500us" or "1.5 s". With @default_unit_ns of 0 it needs a unit. */
const char *lk_parse_time(const char *text, uint64_t default_unit_ns, uint64_t *ns);
/* The bytes between samples: a size, or a word such as "on" or "off". "1" is "on". */
const char *lk_parse_sampling(const char *text, uint64_t *bytes);

/* variable.c */
/* The value of an environment variable, or NULL. */
const char *lk_variable(const char *name);

/* Returns NULL, or what is wrong with the text. */
typedef const char *lk_parse_fn(const char *text, uint64_t *value);

/* Leaves @value alone if the variable is not set, and returns 1 if it is. Sets the error. */
int lk_read_variable(const char *name, lk_parse_fn *parse, uint64_t *value);
/* Updates @on from a variable that may be 0 or 1, or fails with the error set. */
int lk_read_switch(const char *name, bool *on);
const char *lk_parse_switch(const char *text, uint64_t *value);

#define LK_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* @words ends with NULL. The value is the word's index. */
bool lk_parse_word(const char *text, const char *const *words, uint64_t *value);

/* spelling.c */
/* Calls @fn with a sentence about each variable that looks like one of kgc's, and is none. */
void lk_find_misspelt_variables(void (*fn)(const char *complaint, void *data), void *data);

#endif
