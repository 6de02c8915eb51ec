/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What can be told of a command before it runs. */
#ifndef KGCCTL_EXECUTABLE_H
#define KGCCTL_EXECUTABLE_H

#include <stdbool.h>

/* The file that execvp() would run, for the caller to free, or NULL. */
char *executable_find(const char *command);
/* False too if the file cannot be read, or is no 64-bit ELF file. */
bool executable_has_boehm(const char *path);

#endif
