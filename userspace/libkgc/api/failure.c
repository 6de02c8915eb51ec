// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What happens between an allocation's last attempt and its return to the program. */
#include "libkgc/api/api.h"
#include "libkgc/threads/threads.h"

#include <pthread.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#define LOOK_US 1000

/*
 * A second thread that failed could end the program before the first has written its files. The walk
 * for those has to stop it, and the world lock is a safepoint for all its heaps.
 */
static void await_evidence(struct kgc_heap *heap)
{
	while (!lk_holds_any_lock() && lk_load_acquire(&heap->evidence) == LK_EVIDENCE_COMING) {
		lk_lock_world();
		lk_unlock_world();
		lk_sleep_us(LOOK_US);
	}
}

/* The program's handlers for its exit would allocate. */
static _Noreturn void end_program(const char *reason)
{
	lk_set_error(-ENOMEM, "process %d exits, as KGC_EXIT_ON_OOM asks: %s", getpid(), reason);
	lk_print_error();
	_exit(EX_OSERR);
}

static void run_out(struct kgc_heap *heap, const char *reason)
{
	unsigned int none = LK_EVIDENCE_NONE;

	if (!lk_cas(&heap->evidence, &none, LK_EVIDENCE_COMING)) {
		await_evidence(heap);
		return;
	}
	lk_leave_evidence(heap);
	if (heap->exits_on_oom)
		end_program(reason);
	lk_store_release(&heap->evidence, LK_EVIDENCE_LEFT);
}

void lk_allocation_failed(struct kgc_heap *heap, size_t bytes)
{
	struct kgc_ioc_plain arg = { .size = sizeof(arg) };
	const char *reason = strdupa(kgc_error());
	int saved = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lk_lock(heap);
	lk_call(heap, KGC_IOC_FAILED, &arg);
	lk_unlock(heap);
	/* No heap could hold more, so such a request says nothing of this one. */
	if (bytes <= KGC_MAX_OBJECT)
		run_out(heap, reason);
	pthread_setcancelstate(cancel_state, NULL);
	lk_set_error(-saved, "%s", reason);
}
