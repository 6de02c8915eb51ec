/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What debugging information says of an instruction. */
#ifndef KGCCTL_LINES_H
#define KGCCTL_LINES_H

#include <elfutils/libdwfl.h>

#include "kgcctl/program/program.h"

/*
 * The functions that @address is in, innermost first, with whichever of "function", "file" and "line"
 * are known. There is always one. @module may be NULL.
 */
json_t *lines_at(Dwfl_Module *module, uint64_t address);

#endif
