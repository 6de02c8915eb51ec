/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_HASH_H
#define KGC_SHIM_HASH_H

#include <linux/types.h>

/* Fibonacci hashing. */
static inline u32 hash_64(u64 value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

#endif
