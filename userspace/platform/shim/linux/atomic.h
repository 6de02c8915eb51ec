/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_ATOMIC_H
#define KGC_SHIM_ATOMIC_H

#include <linux/compiler.h>

typedef struct {
	int counter;
} atomic_t;

#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define xchg(pointer, value) __atomic_exchange_n(pointer, value, __ATOMIC_SEQ_CST)
#define cmpxchg(pointer, old, new) __sync_val_compare_and_swap(pointer, old, new)

#define atomic_read(v) READ_ONCE((v)->counter)
#define atomic_read_acquire(v) smp_load_acquire(&(v)->counter)
#define atomic_set(v, value) WRITE_ONCE((v)->counter, value)
#define atomic_set_release(v, value) smp_store_release(&(v)->counter, value)
#define atomic_xchg(v, value) xchg(&(v)->counter, value)
#define atomic_cmpxchg(v, old, new) cmpxchg(&(v)->counter, old, new)
#define atomic_fetch_inc(v) __atomic_fetch_add(&(v)->counter, 1, __ATOMIC_SEQ_CST)
#define atomic_inc_return(v) __atomic_add_fetch(&(v)->counter, 1, __ATOMIC_SEQ_CST)
#define atomic_dec_return(v) __atomic_sub_fetch(&(v)->counter, 1, __ATOMIC_SEQ_CST)
#define atomic_inc(v) ((void)atomic_fetch_inc(v))
#define atomic_dec(v) ((void)atomic_dec_return(v))

static inline bool atomic_inc_not_zero(atomic_t *v)
{
	int old;

	do {
		old = atomic_read(v);
	} while (old && cmpxchg(&v->counter, old, old + 1) != old);
	return old;
}

#endif
