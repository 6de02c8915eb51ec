// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Giving the chunks back as soon as the owner's address space ends. The OOM killer takes its victim for
 * gone once the page tables are empty, and would choose another if the heap's memory came back later.
 */
#include <linux/mmu_notifier.h>
#include <linux/slab.h>

#include "heap.h"

#ifdef CONFIG_MMU_NOTIFIER

/* It outlasts its heap by a grace period, so that ending a heap need not wait for one. */
struct kgc_exit_watch {
	struct mmu_notifier notifier;
	struct kgc_os __rcu *os;
};

static struct kgc_exit_watch *watch_of(struct mmu_notifier *notifier)
{
	return container_of(notifier, struct kgc_exit_watch, notifier);
}

/* Whoever drops the last use of an mm may hold a lock that the trim is waiting for. */
static bool lock_soon(struct kgc_os *os)
{
	unsigned long deadline = jiffies + HZ / 2;

	while (!mutex_trylock(&os->lock)) {
		if (time_after(jiffies, deadline))
			return false;
		schedule_timeout_uninterruptible(1);
	}
	return true;
}

static void owner_ends(struct mmu_notifier *notifier, struct mm_struct *mm)
{
	struct kgc_os *os;

	rcu_read_lock();
	os = rcu_dereference(watch_of(notifier)->os);
	if (os && !kref_get_unless_zero(&os->ref))
		os = NULL;
	rcu_read_unlock();
	if (!os)
		return;
	WRITE_ONCE(os->status->lost, 1);
	if (lock_soon(os)) {
		kgc_gc_rest(os->gc, kgc_settle_retired);
		mutex_unlock(&os->lock);
	}
	kgc_heap_put(os);
}

static void free_watch(struct mmu_notifier *notifier)
{
	kfree(watch_of(notifier));
}

static const struct mmu_notifier_ops ops = { .release = owner_ends, .free_notifier = free_watch };

int kgc_exit_watch(struct kgc_os *os)
{
	struct kgc_exit_watch *watch;
	int err;

	lockdep_assert_held(&os->lock);
	if (os->area.exit_watch)
		return 0;
	watch = kzalloc(sizeof(*watch), KGC_GFP);
	if (!watch)
		return -ENOMEM;
	watch->notifier.ops = &ops;
	RCU_INIT_POINTER(watch->os, os);
	err = mmu_notifier_register(&watch->notifier, os->mm);
	if (!err) {
		os->area.exit_watch = watch;
		return 0;
	}
	kfree(watch);
	/* Any signal interrupts it, and the heap can do without. */
	return err == -EINTR ? 0 : err;
}

void kgc_exit_unwatch(struct kgc_os *os)
{
	struct kgc_exit_watch *watch = os->area.exit_watch;

	if (!watch)
		return;
	RCU_INIT_POINTER(watch->os, NULL);
	mmu_notifier_put(&watch->notifier);
}

#else

int kgc_exit_watch(struct kgc_os *os)
{
	return 0;
}

void kgc_exit_unwatch(struct kgc_os *os)
{
}

#endif
