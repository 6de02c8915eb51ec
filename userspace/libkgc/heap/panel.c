// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making a heap visible to kgcctl. */
#include "libkgc/heap/heap.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t mapped_bytes(void)
{
	return getpagesize() + sizeof(struct lk_panel);
}

/* Without a descriptor to spare there is no marker, and the program runs unseen. */
int lk_panel_map(struct kgc_heap *heap)
{
	char *marker = lk_map(mapped_bytes());
	int fd;

	if (!marker)
		return lk_no_memory();
	heap->panel = (struct lk_panel *)(marker + getpagesize());
	heap->panel->kind_scans[KGC_KIND_CONSERVATIVE] = KGC_SCAN_CONSERVATIVE;

	fd = memfd_create(LK_PANEL_MARKER, MFD_CLOEXEC);
	if (fd >= 0) {
		(void)mmap(marker, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_FIXED, fd, 0);
		syscall(SYS_close, fd);
	}
	return 0;
}

void lk_panel_show(struct kgc_heap *heap)
{
	static uint64_t last_id;
	struct kgc_ioc_stopped promise = { .size = sizeof(promise) };
	const struct lk_backend_ops *ops = heap->backend->ops;
	struct lk_panel_head *head = &heap->panel->head;
	uint64_t id = head->id;

	/* A child does not inherit this. It fails where there is no Yama, and is not needed there. */
	if (heap->traceable)
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (ops->show) {
		ops->show(heap->backend, heap->panel);
		id = id ?: last_id + 1;
	} else {
		lk_call(heap, KGC_IOC_STOPPED, &promise);
		id = promise.out_heap;
	}
	last_id = MAX(last_id, id);

	*head = (struct lk_panel_head){
		.version = LK_PANEL_VERSION,
		.in_module = !ops->show,
		.id = id,
		.base = heap->base,
		.reserved = heap->reserved,
		.nr_kinds = heap->nr_kinds,
		.profile = (uintptr_t)heap->profile,
		.nr_events = head->nr_events,
	};
	kgc_history_begin(&head->history, heap->status, lk_now_ns());
	lk_store_release(&head->magic, LK_PANEL_MAGIC);
}

void lk_panel_unmap(struct kgc_heap *heap)
{
	if (heap->panel)
		munmap((char *)heap->panel - getpagesize(), mapped_bytes());
}

void lk_report_stop(struct kgc_heap *heap, enum kgc_stop_reason reason, uint64_t start_ns,
		    uint64_t stopped_ns, int error)
{
	struct kgc_ioc_stopped arg = {
		.size = sizeof(arg),
		.reason = reason,
		.start_ns = start_ns,
		.stopped_ns = stopped_ns,
	};
	int saved = errno;

	lk_remember_stop(heap, &arg, error);
	lk_call(heap, KGC_IOC_STOPPED, &arg);
	errno = saved;
}
