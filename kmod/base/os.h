/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_BASE_OS_H
#define KGC_BASE_OS_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "base/quota.h"
#include "gang/gang.h"
#include "gate/gate.h"
#include "gc/gc.h"
#include "mm/mm.h"
#include "netlink/watch.h"

/*
 * Lock order:
 *
 *	kgc_os.lock
 *	  mmap_lock
 *	    the collector's locks	(a fork and a write to a lent chunk take the space lock)
 *	      kgc_area.lock
 *	        i_mmap_rwsem, page locks
 *	        kgc_piece.lock, kgc_area.lodgers_lock
 *	          the lock of kgc_area.chunks
 *	        kgc_backing.lock
 *
 * A fork or a seizure takes another heap's kgc_area.lock, but never holds two.
 *
 * Lockdep cannot see a cycle through a wait for another task, so here is every such wait. The danger
 * is the mmap lock: starting or ending a kthread takes cgroup_threadgroup_rwsem, whose writer waits
 * for the mmap lock of each process that it moves between cpusets.
 *
 * kthread_create(), and the wait for its first run; kthread_stop() in kgc_kthreads_muster();
 * set_cpus_allowed_ptr()
 *	Under kgc_os.lock alone, which nobody takes under the mmap lock and no helper takes at all.
 * kgc_os_gang_finish()
 *	Likewise, and never under the space lock, which helpers take. A helper only tries the mmap
 *	lock, takes no fault, and leaves its mmput() to a work item that nobody waits for.
 * cancel_delayed_work_sync(), kgc_os_gang_finish() and kthread_stop() in destroy()
 *	With no lock, in the task work or work item of an fput(). The trim and the settling work only
 *	try kgc_os.lock, and the second does nothing once the heap has no references.
 * kgc_os_gang_finish() when the owner's address space ends
 *	Under whatever its last user holds, but not its mmap lock. The marker takes no cgroup lock.
 * An idle helper
 *	With no lock, until a signal.
 * kgc_os_relax(), between the workers of one job
 *	Worker 0 holds kgc_os.lock alone. Helpers may wait for it while it takes a fault, with no lock.
 * vm_mmap(), vm_munmap() and user copies, which may wait for a userfaultfd's monitor
 *	Under kgc_os.lock alone, and killable.
 * A thread at its gate, and kgc_gates_hold() for a thread to get there
 *	With no lock but kgc_gates.calls. Both are killable, and the second gives up after a second.
 * A discard, for entries that are being made
 *	Under the mmap lock or a VMA's, for reading. Whoever makes them has all the locks it needs.
 * A write that can get no copy, for other holders to go
 *	Under the mmap lock or the space lock. It is killable, and gives up after a second.
 * kgc_ptrace_check_for(), for a work item
 *	Under kgc_requests_lock, and perhaps kgc_os.lock. The item reads the owner's exec_update_lock,
 *	which no exec can hold while the waiting thread lives.
 * destroy_workqueue(), synchronize_rcu_tasks()
 *	In rmmod, with no lock.
 *
 * Under the mmap lock a fork or a fault waits for the space lock and kgc_area.lock. Their holders make
 * none of these waits and touch no user memory, so a stopped or frozen process holds neither. A release
 * waits for page locks, whose holders only dirty the page.
 */

/**
 * struct kgc_os - the module's side of one heap
 * @ref: held by each file, each mapping and each kgc_heap_find()
 * @id: not soon reused; 0 until kgc_heap_claim()
 * @pid: the thread group that created the heap, or opened it after a fork
 * @uid: its effective user at that time
 * @comm: its name at that time
 * @mm: the one address space that may use the heap, held by mmgrab()
 * @flags: KGC_HEAP_*
 * @quota: that of the user who created or forked it
 * @status: what the owner sees at the start of the window
 * @gc: the collector
 * @lock: lets one thread at a time into the collector
 * @area: the heap's memory and mappings
 * @gang: its helpers
 * @gates: the threads that it holds for a pause
 * @tomb: a file that nobody sees, whose release ends the heap
 * @trim: gives empty chunks back after a pause
 * @pollers: those who wait for kgc_status.wanted
 * @watch: the state of those who watch the heap through netlink
 * @rcu: for kgc_heap_find(), and for a page that is being dirtied
 *
 * The members down to @gc do not change once kgc_heap_find() can return the heap.
 */
struct kgc_os {
	struct kref ref;
	u32 id;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	struct mm_struct *mm;
	u32 flags;
	struct kgc_quota *quota;
	struct kgc_status *status;
	struct kgc_gc *gc;

	struct mutex lock;
	struct kgc_area area;
	struct kgc_gang gang;
	struct kgc_gates gates;
	struct file *tomb;
	struct delayed_work trim;
	wait_queue_head_t pollers;
	struct kgc_watch watch;
	struct rcu_head rcu;
};

/* Gives it an id. */
int kgc_heap_list(struct kgc_os *os);
void kgc_heap_unlist(struct kgc_os *os);
void kgc_heap_trim_later(struct kgc_os *os);
void kgc_heap_settle_soon(struct kgc_os *os, unsigned long delay);

/* A reference to the heap with the lowest id that is not below @id, or NULL. */
struct kgc_os *kgc_heap_find_from(u32 id);
/* A reference to the heap with that id, or NULL. */
struct kgc_os *kgc_heap_find(u32 id);
void kgc_heap_get(struct kgc_os *os);
/* May sleep, but waits for no other task. */
void kgc_heap_put(struct kgc_os *os);

int kgc_heaps_init(void);
void kgc_heaps_exit(void);

/* vectors.c */
void kgc_vectors_init(void);

#endif
