/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BASE_SPELLING_H
#define BASE_SPELLING_H

/* Calls @fn with a sentence about each variable that looks like one of kgc's, and is none. */
void lk_find_misspelt_variables(void (*fn)(const char *complaint, void *data), void *data);

#endif
