/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_SPINLOCK_H
#define KGC_SHIM_SPINLOCK_H

#include <linux/atomic.h>
#include <sched.h>

typedef struct {
	int taken;
} spinlock_t;

static inline void spin_lock_init(spinlock_t *lock)
{
	lock->taken = 0;
}

/* Unlike the kernel's, the holder can be preempted. */
static inline void spin_lock(spinlock_t *lock)
{
	for (unsigned int tries = 1; READ_ONCE(lock->taken) || xchg(&lock->taken, 1); tries++)
		if (tries % 1024 == 0)
			sched_yield();
}

static inline void spin_unlock(spinlock_t *lock)
{
	/* Pairs with the exchange in spin_lock(). */
	smp_store_release(&lock->taken, 0);
}

#endif
