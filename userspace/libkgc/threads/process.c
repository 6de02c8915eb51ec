// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Noticing a new address space, which fork handlers miss after _Fork() or a bare clone(). */
#include "base/sys.h"
#include "libkgc/threads/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* On a page that the kernel wipes in each new address space. */
struct process {
	bool known;
	struct lk_mutex adoption;
};

static struct process unwiped = { .known = true }, *process = &unwiped;
static void (*adopt)(pid_t parent);
static __thread bool adopting;

const bool *lk_same_process = &unwiped.known;
pid_t lk_pid;

void lk_enter_process(void)
{
	bool wiped = process != &unwiped;
	int saved = errno;

	if (adopting || (!wiped && getpid() == lk_pid))
		return;
	adopting = true;
	lk_mutex_lock(&process->adoption);
	if (!process->known && (wiped || getpid() != lk_pid)) {
		pid_t parent = lk_pid;

		lk_pid = getpid();
		adopt(parent);
		lk_store_release(&process->known, wiped);
	}
	lk_mutex_unlock(&process->adoption);
	adopting = false;
	errno = saved;
}

void lk_pose_as_parent(void)
{
	adopting = true;
}

int lk_on_new_process(void (*fn)(pid_t parent))
{
	struct process *page = lk_map(sizeof(*page));

	if (!page)
		return -ENOMEM;
	adopt = fn;
	lk_pid = getpid();
	/* Where a sandbox refuses this, each lock costs a getpid() instead. */
	if (madvise(page, sizeof(*page), MADV_WIPEONFORK)) {
		unwiped.known = false;
		return 0;
	}
	page->known = true;
	process = page;
	lk_same_process = &page->known;
	return 0;
}
