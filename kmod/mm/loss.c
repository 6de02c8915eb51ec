// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Taking a heap away from its owner: for want of memory after a fork, or because either has ended. */
#include <linux/sched/signal.h>

#include "base/os.h"

static void close(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;
	struct kgc_backing *backing;
	struct kgc_hold *hold;
	unsigned long index;

	lockdep_assert_held_write(&area->lock);
	area->closed = true;
	WRITE_ONCE(os->status->lost, 1);
	if (atomic_read(&os->mm->mm_users))
		kgc_resident_hide_all(os);
	xa_for_each(&area->chunks, index, backing) {
		kgc_for_each_part(part)
			kgc_hold_revoke(backing->holds[part]);
		cond_resched();
	}
	list_for_each_entry(hold, &area->retired, retired)
		kgc_hold_revoke(hold);
}

/* From now on the owner cannot see the heap's memory. The caller sees to its release. */
void kgc_loss_close(struct kgc_os *os)
{
	down_write(&os->area.lock);
	if (!os->area.closed)
		close(os);
	up_write(&os->area.lock);
}

/*
 * The memory goes at once, and the process ends when it next uses the heap. A reference to the heap's
 * file is enough, since its destruction begins by closing it.
 */
void kgc_loss_inflict(struct kgc_os *os)
{
	down_write(&os->area.lock);
	if (!os->area.closed) {
		close(os);
		kgc_heap_settle_soon(os, 0);
		if (READ_ONCE(os->id))
			pr_notice_ratelimited(
				"kgc: process %d lost its heap: no memory to copy it after a fork\n",
				pid_nr(READ_ONCE(os->pid)));
		else
			pr_notice_ratelimited(
				"kgc: a new process lost its heap: no memory to copy it after its fork\n");
	}
	up_write(&os->area.lock);
}

/* Returns whether the caller will have the signal that its heap asked for. */
bool kgc_loss_tell(struct kgc_os *os)
{
	int signal = READ_ONCE(os->area.loss_signal);
	kernel_siginfo_t info;

	if (!signal || current->mm != os->mm || sigismember(&current->blocked, signal))
		return false;
	clear_siginfo(&info);
	info.si_signo = signal;
	info.si_code = SI_KERNEL;
	info.si_errno = ENOMEM;
	return !send_sig_info(signal, &info, current) && signal_pending(current);
}
