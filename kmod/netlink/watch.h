/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the module keeps about a heap for the sake of those who look at it from outside. */
#ifndef KGC_WATCH_H
#define KGC_WATCH_H

#include <linux/spinlock.h>
#include <linux/types.h>
#include <linux/wait.h>

struct kgc_ioc_relay;
struct kgc_os;
struct kgc_request;

/* Percentiles are over this many of the latest pauses. */
#define KGC_WATCH_PAUSES 128

struct kgc_rate_mark {
	u64 ns;
	u64 allocated_bytes;
};

/**
 * struct kgc_watch - embedded in a heap
 * @lock: guards the history, which is the next six fields
 * @born_ns: when the heap was made
 * @allocated_bytes: the highest count seen, as retiring unused slots lowers the status page's
 * @marks: the older one is where the allocation rate is measured from
 * @nr_pauses: pauses recorded, ever
 * @longest_ns: the longest of them
 * @recent_us: a ring of the latest ones' lengths
 * @walk: the request for a walk. This and the rest are under kgc_requests_lock.
 * @credits: messages that its sender has room for
 * @relaying: the owner is part-way through a walk, whose sender may have gone since
 * @credit_wait: where the owner waits for @credits
 */
struct kgc_watch {
	spinlock_t lock; /* see above */
	u64 born_ns;
	u64 allocated_bytes;
	struct kgc_rate_mark marks[2];
	u64 nr_pauses;
	u64 longest_ns;
	u32 recent_us[KGC_WATCH_PAUSES];

	struct kgc_request *walk;
	u32 credits;
	bool relaying;
	wait_queue_head_t credit_wait;
};

void kgc_watch_init(struct kgc_os *os);
/* Call it once the registry can no longer find the heap, and before its collector is destroyed. */
void kgc_watch_destroy(struct kgc_os *os);
/* Fills in KGC_NR_STAT_FIELDS values. */
void kgc_watch_stats(struct kgc_os *os, u64 *stats);
int kgc_watch_relay(struct kgc_os *os, struct kgc_ioc_relay *arg);

int kgc_netlink_init(void);
void kgc_netlink_exit(void);

#endif
