/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Holding the owner's threads in the kernel, instead of stopping them with a signal. */
#ifndef KGC_GATE_GATE_H
#define KGC_GATE_GATE_H

#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "gc/base/platform.h"

/**
 * struct kgc_gates - those of one heap
 * @calls: lets one thread at a time hold the others
 * @lock: covers @armed and the gates in it. Their threads cannot end meanwhile.
 * @armed: by thread id in the initial namespace, the gates that have yet to be passed
 * @round: a gate is shut while this is the one that it was last shut in
 * @signal: as in struct kgc_ioc_hold
 * @opened: where threads wait at their gates
 * @vectors: room to read a thread's vector registers, under @calls
 */
struct kgc_gates {
	struct mutex calls;
	struct mutex lock;
	struct xarray armed;
	u64 round;
	int signal;
	wait_queue_head_t opened;
	u64 *vectors;
};

void kgc_gates_init(struct kgc_gates *gates);
/* Threads may go on using @gates until they have passed; each holds the heap's file for that. */
void kgc_gates_destroy(struct kgc_gates *gates);
int kgc_gates_hold(struct kgc_os *os, const struct kgc_ioc_hold *arg);

/* registers.c */
/* Whether a task that is off its CPU entered the kernel by a system call, and is still in it. */
bool kgc_registers_in_syscall(struct task_struct *task);
bool kgc_registers_in_ring_call(struct task_struct *task);
/* Fills in @out from out_stack on. The caller checks afterwards that @task did not run. */
int kgc_registers_read(struct kgc_os *os, struct task_struct *task, struct kgc_held_thread *out);

#endif
