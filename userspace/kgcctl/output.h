/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Errors, and values in the forms that people read. */
#ifndef KGCCTL_OUTPUT_H
#define KGCCTL_OUTPUT_H

#include <stddef.h>

#include "kgcctl.h"

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

PRINTF(1) void say(const char *format, ...);
PRINTF(2) _Noreturn void die(enum status status, const char *format, ...);

void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t size);
PRINTF(1) char *xasprintf(const char *format, ...);

/* Returned by value, so that several can be arguments of one printf(). */
struct text {
	char s[96];
};

struct text bytes_text(uint64_t bytes);
/* With its sign. */
struct text growth_text(int64_t bytes);
struct text duration_text(uint64_t ns);
/* With whatever a terminal would act on spelt out. */
struct text escaped_text(const char *bytes);
/* The same for text of any length, for the caller to free. */
char *escaped_copy(const char *bytes);
/* The length of the UTF-8 character at @text, or 0 if there is none. */
size_t next_character(const char *text, wchar_t *character);

#endif
