/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_BITOPS_H
#define KGC_SHIM_BITOPS_H

#include <linux/kernel.h>

#define BITS_PER_LONG 64
#define BITS_TO_LONGS(bits) DIV_ROUND_UP(bits, BITS_PER_LONG)
#define BIT(nr) (1UL << (nr))
#define BIT_ULL(nr) (1ULL << (nr))
#define BIT_WORD(nr) ((nr) / BITS_PER_LONG)
#define BIT_MASK(nr) BIT((nr) % BITS_PER_LONG)

#define __ffs(word) ((unsigned long)__builtin_ctzl(word))

static inline int fls(unsigned int word)
{
	return word ? 32 - __builtin_clz(word) : 0;
}

static inline unsigned long hweight_long(unsigned long word)
{
	return word ? __builtin_popcountl(word) : 0;
}

static inline bool test_bit(unsigned long nr, const unsigned long *bits)
{
	return READ_ONCE(bits[BIT_WORD(nr)]) & BIT_MASK(nr);
}

static inline bool test_and_set_bit(unsigned long nr, unsigned long *bits)
{
	return __atomic_fetch_or(&bits[BIT_WORD(nr)], BIT_MASK(nr), __ATOMIC_SEQ_CST) &
	       BIT_MASK(nr);
}

static inline void set_bit(unsigned long nr, unsigned long *bits)
{
	__atomic_fetch_or(&bits[BIT_WORD(nr)], BIT_MASK(nr), __ATOMIC_RELAXED);
}

static inline void clear_bit(unsigned long nr, unsigned long *bits)
{
	__atomic_fetch_and(&bits[BIT_WORD(nr)], ~BIT_MASK(nr), __ATOMIC_RELAXED);
}

static inline void __set_bit(unsigned long nr, unsigned long *bits)
{
	bits[BIT_WORD(nr)] |= BIT_MASK(nr);
}

static inline void __clear_bit(unsigned long nr, unsigned long *bits)
{
	bits[BIT_WORD(nr)] &= ~BIT_MASK(nr);
}

static inline unsigned long find_bit(const unsigned long *bits, unsigned long size,
				     unsigned long nr, unsigned long invert)
{
	for (; nr < size; nr = (nr | (BITS_PER_LONG - 1)) + 1) {
		unsigned long rest = (READ_ONCE(bits[BIT_WORD(nr)]) ^ invert) >> nr % BITS_PER_LONG;

		if (rest)
			return min(nr + __ffs(rest), size);
	}
	return size;
}

#define find_next_bit(bits, size, nr) find_bit(bits, size, nr, 0)
#define find_next_zero_bit(bits, size, nr) find_bit(bits, size, nr, ~0UL)
#define for_each_set_bit(nr, bits, size) \
	for ((nr) = 0; ((nr) = find_next_bit(bits, size, nr)) < (size); (nr)++)

#endif
