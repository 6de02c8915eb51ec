// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What pauses and walks have in common: stopping the world and gathering its roots. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"
#include "libkgc/heap/member.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>

static int visit_segments(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct kgc_heap *heap = arg;
	uintptr_t relro_start = 0, relro_end = 0;
	const Elf64_Phdr *header, *last = info->dlpi_phdr + info->dlpi_phnum;

	/* The loader made this part read-only before any of the object's code ran. */
	for (header = info->dlpi_phdr; header < last; header++) {
		if (header->p_type == PT_GNU_RELRO) {
			relro_start = info->dlpi_addr + header->p_vaddr;
			relro_end = relro_start + header->p_memsz;
		}
	}
	for (header = info->dlpi_phdr; header < last; header++) {
		uintptr_t start = info->dlpi_addr + header->p_vaddr, end = start + header->p_memsz;

		if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
			continue;
		if (start >= relro_start && start < relro_end)
			start = MIN(relro_end, end);
		if (heap->embedding.segment)
			heap->embedding.segment(&heap->visitor, info->dlpi_name, (void *)start,
						(void *)end);
		else
			kgc_visit_range(&heap->visitor, (void *)start, (void *)end, 0);
	}
	return 0;
}

/* Called for the first object only, to hold the loader's lock from the listing until the stop. */
static int list_segments_and_stop(struct dl_phdr_info *info, size_t size, void *heap)
{
	dl_iterate_phdr(visit_segments, heap);
	return lk_stop_other_threads(heap) ?: 1;
}

static void bury_the_gone(struct kgc_heap *heap)
{
	for (struct lk_thread *thread = heap->world.threads, *next; thread; thread = next) {
		next = thread->next;
		if (thread->gone)
			lk_member_bury(thread);
	}
}

static int gather(struct kgc_heap *heap, struct kgc_safepoint *at)
{
	struct kgc_visitor *visitor = &heap->visitor;

	/* Or memcheck would follow a word that was never written into the collector's records. */
	lk_tools_define((void *)heap->base, lk_load(&heap->status->top));
	bury_the_gone(heap);
	heap->refilled_to = 0;
	heap->threads_visited = false;
	heap->threads_error = 0;
	if (heap->roots_fn)
		heap->roots_fn(visitor, heap->roots_data);
	lk_visit_threads(heap);
	if (heap->threads_error)
		return heap->threads_error;
	lk_visit_handles(heap);
	lk_visit_ready(heap);
	lk_hashes_visit(heap);
	return lk_visitor_seal(visitor, at) ?: lk_journal_seal(heap, at);
}

static void stop_and_run(struct lk_safepoint *safepoint, uintptr_t sp)
{
	struct kgc_heap *heap = safepoint->heap;
	struct lk_thread *own = lk_own_thread(heap);
	struct kgc_safepoint at = {};
	int error;

	if (own && !lk_is_blocked(own))
		lk_save_context(own, sp, true);
	lk_visitor_reset(&heap->visitor);
	/* A thread that is reporting a race needs the loader's lock before it can take a signal. */
	if (heap->scan_segments && !lk_signals_are_deferred())
		error = dl_iterate_phdr(list_segments_and_stop, heap);
	else
		error = lk_stop_other_threads(heap) ?:
				heap->scan_segments && dl_iterate_phdr(visit_segments, heap);
	safepoint->error = error < 0 ? error : gather(heap, &at) ?: safepoint->fn(safepoint, &at);
}

static int refuse_torn(struct kgc_heap *heap)
{
	lk_set_error(
		-EAGAIN,
		"process %d will not collect: it was cloned, with no fork handlers, while another thread was changing the heap",
		lk_pid);
	if (!__atomic_exchange_n(&heap->told_torn, true, __ATOMIC_RELAXED))
		lk_print_error();
	return -EAGAIN;
}

static int lock_runtime(struct kgc_heap *heap)
{
	struct lk_world *world = &heap->world;

	world->naming_error = 0;
	world->naming = true;
	if (heap->hooks.lock)
		heap->hooks.lock(heap->hooks.data);
	world->naming = false;
	lk_sort_strangers(world);
	heap->stopped = true;
	return world->naming_error ? lk_no_memory() : 0;
}

static void unlock_runtime(struct kgc_heap *heap)
{
	heap->stopped = false;
	heap->world.strangers.used = 0;
	if (heap->hooks.unlock)
		heap->hooks.unlock(heap->hooks.data);
}

static void stop_and_restart(uintptr_t sp, void *arg)
{
	struct lk_safepoint *safepoint = arg;
	struct kgc_heap *heap = safepoint->heap;
	bool going;

	lk_stop_polling_threads(heap);
	lk_lock(heap);
	safepoint->error = safepoint->begin ? safepoint->begin(safepoint) : 0;
	going = !safepoint->error;
	if (going)
		safepoint->error = lock_runtime(heap);
	if (!safepoint->error) {
		lk_tools_look_away();
		stop_and_run(safepoint, sp);
		lk_tools_look_back();
	}
	lk_restart_threads(heap);
	safepoint->stopped_ns = lk_now_ns() - heap->world.stopped_ns;
	if (going)
		unlock_runtime(heap);
	if (going && heap->world.stopped_ns)
		lk_report_stop(heap, safepoint->reason, heap->world.stopped_ns,
			       safepoint->stopped_ns, safepoint->error);
	if (going && safepoint->done)
		safepoint->done(safepoint);
}

static void run(uintptr_t sp, void *arg)
{
	struct lk_safepoint *safepoint = arg;
	struct kgc_heap *heap = safepoint->heap;
	const struct lk_thread *own = lk_own_thread(heap);

	lk_lock_world();
	if (safepoint->needed && !safepoint->needed(heap)) {
		lk_unlock_world();
		return;
	}
	if (own && own->small_stacks)
		lk_on_side_stack(stop_and_restart, sp, safepoint);
	else
		stop_and_restart(sp, safepoint);
	lk_end_stop(heap);
}

int lk_at_safepoint(struct lk_safepoint *safepoint)
{
	int cancel_state;

	if (lk_locks_held)
		return lk_fail(-EAGAIN,
			       "no pause can start inside a callback or under a heap's lock");
	lk_check_process();
	if (safepoint->heap->torn)
		return refuse_torn(safepoint->heap);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lk_with_registers(run, safepoint);
	pthread_setcancelstate(cancel_state, NULL);
	return safepoint->error;
}
