/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_HEAP_H
#define KGC_HEAP_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/uidgid.h>
#include <linux/wait.h>

#include "gc/gc.h"
#include "watch.h"

/**
 * struct kgc_os - the module's side of one heap
 * @ref: held by each file, each mapping and each kgc_heap_find()
 * @id: never 0, and not soon reused
 * @pid: the thread group that created the heap, or opened it after a fork
 * @uid: its effective user at that time
 * @comm: its name at that time
 * @status: what the owner sees at the start of the window
 * @gc: the collector
 * @watch: the state of those who watch the heap through netlink
 *
 * These members do not change once kgc_heap_find() can return the heap.
 */
struct kgc_os {
	struct kref ref;
	u32 id;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	struct kgc_status *status;
	struct kgc_gc *gc;
	struct kgc_watch watch;
};

/* A reference to the heap with the lowest id that is not below @id, or NULL. */
struct kgc_os *kgc_heap_find_from(u32 id);
/* A reference to the heap with that id, or NULL. */
struct kgc_os *kgc_heap_find(u32 id);
void kgc_heap_get(struct kgc_os *os);
/* May sleep. */
void kgc_heap_put(struct kgc_os *os);

/* CPU time that kthreads and donated threads have spent on the heap's jobs. */
u64 kgc_gang_cpu_ns(struct kgc_os *os);
/* "helper" or "unmap": the same for every heap. */
const char *kgc_harvest_name(void);

/*
 * watch.h declares what the rest of the module calls:
 *
 *	int kgc_netlink_init(void);
 *	void kgc_netlink_exit(void);
 *	void kgc_watch_init(struct kgc_os *os);		first; may be called inside fork
 *	void kgc_watch_destroy(struct kgc_os *os);	after the last put, before @gc goes
 *	int kgc_watch_relay(struct kgc_os *os, struct kgc_ioc_relay *arg);	with no lock held
 */

#endif
