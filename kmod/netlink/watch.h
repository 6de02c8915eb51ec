/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the module keeps about a heap for the sake of those who look at it from outside. */
#ifndef KGC_WATCH_H
#define KGC_WATCH_H

#include <linux/spinlock.h>
#include <linux/types.h>
#include <shared/history.h>

struct file;
struct kgc_held_pause;
struct kgc_os;

/**
 * struct kgc_watch - embedded in a heap
 * @lock: guards @history
 * @history: its latest pauses and stops
 * @timed: the owner reports its stops
 * @held: a pause whose notifications wait for that report; whoever exchanges it has it
 */
struct kgc_watch {
	spinlock_t lock; /* see above */
	struct kgc_history history;
	bool timed;
	struct kgc_held_pause *held;
};

/* The values of KGC_A_STATS, KGC_A_PAUSES and KGC_A_CAUSES, at one moment. */
struct kgc_figures {
	u64 stats[KGC_NR_STAT_FIELDS];
	u64 kinds[KGC_NR_PAUSE_KINDS];
	u64 causes[KGC_NR_CAUSES];
};

void kgc_watch_init(struct kgc_os *os);
/* Call it once the status page is filled in, and before the heap is used or can be found. */
void kgc_watch_begin(struct kgc_os *os);
/* Call it once the registry can no longer find the heap, and before its collector is destroyed. */
void kgc_watch_destroy(struct kgc_os *os);
void kgc_watch_figures(struct kgc_os *os, struct kgc_figures *figures);
int kgc_watch_failed(struct kgc_os *os, const struct kgc_ioc_plain *arg);
int kgc_watch_stopped(struct kgc_os *os, struct kgc_ioc_stopped *arg);
/* On success the caller is to install @pipe as the descriptor that @arg names. */
int kgc_requests_take_walk(struct kgc_os *os, struct kgc_ioc_take_walk *arg, struct file **pipe);

/* KGC_ABI, unless a test has the module claim another. */
extern unsigned int kgc_abi;

int kgc_netlink_init(void);
void kgc_netlink_exit(void);

#endif
