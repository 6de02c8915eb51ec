/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Names for a program's addresses, from the files that it has mapped. */
#ifndef KGCCTL_SYMBOLS_H
#define KGCCTL_SYMBOLS_H

#include "program.h"

/* The variable at @address, or "MODULE+0xOFFSET". For the caller to free; NULL outside any module. */
char *symbols_variable(struct program *program, uint64_t address);
/*
 * The calls that return to @address, innermost first: there are several if some were inlined. Each has
 * a "function", and if known a "file", a "line" and its "module", as an index. Do not free it.
 */
json_t *symbols_calls(struct program *program, uint64_t address);
/* Each has a "path", a "start" and an "end". Do not free it. */
json_t *symbols_modules(struct program *program);

#endif
