/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_KERNEL_H
#define KGC_SHIM_KERNEL_H

#include_next <linux/kernel.h>
#include <limits.h>
#include <linux/compiler.h>
#include <stdint.h>

#define U8_MAX UINT8_MAX
#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define U64_MAX UINT64_MAX
#define S64_MAX INT64_MAX

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
/* To a power of two. */
#define round_down(x, unit) ((x) & ~(__typeof__(x))((unit)-1))
#define round_up(x, unit) round_down((x) + (__typeof__(x))((unit)-1), unit)

#define SHIM_PICK(a, b, op)             \
	({                              \
		__auto_type __a = (a);  \
		__auto_type __b = (b);  \
		__a op __b ? __a : __b; \
	})
#define min(a, b) SHIM_PICK(a, b, <)
#define max(a, b) SHIM_PICK(a, b, >)
#define swap(a, b)                     \
	do {                           \
		__auto_type __a = (a); \
		(a) = (b);             \
		(b) = __a;             \
	} while (0)
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define clamp_t(type, value, low, high) min_t(type, max_t(type, value, low), high)

#endif
