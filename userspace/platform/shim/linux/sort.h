/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_SORT_H
#define KGC_SHIM_SORT_H

#include <linux/types.h>

typedef int (*cmp_func_t)(const void *a, const void *b);

static inline void sort_exchange(char *a, char *b, size_t size)
{
	while (size--) {
		char byte = a[size];

		a[size] = b[size];
		b[size] = byte;
	}
}

/* Shell's sort, because qsort() calls malloc(). It takes no swap function. */
static inline void sort(void *base, size_t count, size_t size, cmp_func_t compare, void *unused)
{
	char *items = base;

	for (size_t gap = count; gap > 1;) {
		gap = gap < 5 ? 1 : gap * 5 / 11;
		for (size_t i = gap; i < count; i++)
			for (size_t j = i;
			     j >= gap && compare(&items[(j - gap) * size], &items[j * size]) > 0;
			     j -= gap)
				sort_exchange(&items[(j - gap) * size], &items[j * size], size);
	}
}

#endif
