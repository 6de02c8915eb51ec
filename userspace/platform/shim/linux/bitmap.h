/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_BITMAP_H
#define KGC_SHIM_BITMAP_H

/* Sizes are whole words here. */
#include <linux/bitops.h>
#include <string.h>

#define DECLARE_BITMAP(name, size) unsigned long name[BITS_TO_LONGS(size)]

#define bitmap_zero(bits, size) memset(bits, 0, (size) / CHAR_BIT)
#define bitmap_fill(bits, size) memset(bits, UINT8_MAX, (size) / CHAR_BIT)
#define bitmap_copy(to, from, size) memcpy(to, from, (size) / CHAR_BIT)
#define bitmap_empty(bits, size) (find_next_bit(bits, size, 0) == (size))

static inline bool bitmap_intersects(const unsigned long *a, const unsigned long *b,
				     unsigned int size)
{
	unsigned long any = 0;

	for (unsigned int i = 0; i < size / BITS_PER_LONG; i++)
		any |= a[i] & b[i];
	return any;
}

static inline unsigned int bitmap_weight(const unsigned long *bits, unsigned int size)
{
	unsigned int weight = 0;

	for (unsigned int i = 0; i < size / BITS_PER_LONG; i++)
		weight += hweight_long(bits[i]);
	return weight;
}

#endif
