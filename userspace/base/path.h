/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The name of a file that will be opened later, when the process or its directory may be another. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* @text is absolute, or empty. Beyond its first @literal bytes, "%p" stands for the process id. */
struct lk_path {
	size_t literal;
	char text[PATH_MAX];
};

/* Returns 0 or -ENAMETOOLONG. */
int lk_path_set(struct lk_path *path, const char *name, bool expands);
bool lk_path_has_pid(const struct lk_path *path);
/* Writes what it means in this process, which fits in PATH_MAX bytes, and returns @name. */
char *lk_path_expand(const struct lk_path *path, char *name);

#endif
