/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_SIZE_H
#define LIBKGC_SIZE_H

#include <stdint.h>

/*
 * Reads a size such as "4096", "64m", "64MiB" or " 1.5G". Every unit is a power of 1024. Returns
 * NULL, or what is wrong with @text as a phrase that can follow it: "has an unknown unit ...".
 */
const char *lk_parse_size(const char *text, uint64_t *bytes);

#endif
