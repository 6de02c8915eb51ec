/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Assertions for code that has no test metadata at hand. Each test is a process of its own. */
#ifndef SELFTESTS_REQUIRE_H
#define SELFTESTS_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, ...)                                                  \
	do {                                                                     \
		if (!(condition)) {                                              \
			printf("# %s:%d: %s: ", __FILE__, __LINE__, #condition); \
			printf(__VA_ARGS__);                                     \
			printf("\n");                                            \
			fflush(stdout);                                          \
			abort();                                                 \
		}                                                                \
	} while (0)

#endif
