// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The collector's dealings with the process that owns its heap. */
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "base/os.h"

bool kgc_os_killed(void)
{
	return fatal_signal_pending(current);
}

int kgc_os_read_nofault(void *to, u64 from, size_t size)
{
	return copy_from_user_nofault(to, u64_to_user_ptr(from), size) ? -EFAULT : 0;
}

int kgc_os_read(void *to, u64 from, size_t size)
{
	return copy_from_user(to, u64_to_user_ptr(from), size) ? -EFAULT : 0;
}

const u64 *kgc_os_in_place(u64 from)
{
	return NULL;
}

int kgc_os_write(u64 to, const void *from, size_t size)
{
	return copy_to_user(u64_to_user_ptr(to), from, size) ? -EFAULT : 0;
}

bool kgc_os_may_load(const u64 *word)
{
	return true;
}

void kgc_os_wanted(struct kgc_os *os)
{
	wake_up_interruptible_poll(&os->pollers, EPOLLPRI);
}
