/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdint.h>

/*
 * Reads a size such as "4096", "64m", "64MiB" or " 1.5G". Every unit is a power of 1024. Returns
 * NULL, or what is wrong with @text as a phrase that can follow it: "has an unknown unit ...".
 */
const char *lk_parse_size(const char *text, uint64_t *bytes);
/* The same for a time such as "500us" or "1.5 s". With @default_unit_ns of 0 it needs a unit. */
const char *lk_parse_time(const char *text, uint64_t default_unit_ns, uint64_t *ns);
/* The bytes between samples: a size, or a word such as "on" or "off". "1" is "on". */
const char *lk_parse_sampling(const char *text, uint64_t *bytes);

#endif
