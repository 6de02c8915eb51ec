/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stddef.h>

/* Sets kgc_error() and errno. */
__attribute__((format(printf, 2, 3), cold)) void lk_set_error(int error, const char *format, ...);

/* The same, as an expression whose value is the negative errno @error. */
#define lk_fail(error, ...)                        \
	({                                         \
		int error_ = (error);              \
		lk_set_error(error_, __VA_ARGS__); \
		error_;                            \
	})

/* For a frequent failure: @text is short, and not formatted. Returns @error. */
int lk_fail_plainly(int error, const char *text);
/* For a failure of the back end: says what @error means there, after "cannot @action". */
int lk_fail_to(int error, const char *action);
/* Why the process cannot have @bytes more memory. */
const char *lk_shortage(size_t bytes);
/* For want of memory for the library's own tables. */
int lk_no_memory(void);
/* Prints kgc_error() on standard error. */
void lk_print_error(void);

#endif
