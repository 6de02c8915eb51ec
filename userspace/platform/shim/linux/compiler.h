/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_COMPILER_H
#define KGC_SHIM_COMPILER_H

#include <assert.h>
#include <linux/types.h>

#define barrier() __asm__ volatile("" : : : "memory")
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define noinline __attribute__((__noinline__))
#undef __always_inline
#define __always_inline inline __attribute__((__always_inline__))

#undef static_assert
#define static_assert(condition, ...) _Static_assert(condition, #condition)

#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)

/* The marker reads words that mutators are writing, by design. */
static inline __attribute__((__no_sanitize_thread__)) u64 read_unchecked(const u64 *word)
{
	return *(const volatile u64 *)word;
}

#define READ_ONCE_NOCHECK(x) read_unchecked(&(x))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#endif
