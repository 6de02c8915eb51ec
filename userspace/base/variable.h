/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BASE_VARIABLE_H
#define BASE_VARIABLE_H

#include <stdbool.h>
#include <stdint.h>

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

#endif
