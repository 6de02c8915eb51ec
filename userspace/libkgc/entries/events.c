// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Brings the registries up to date with what a safepoint did, before the world restarts. */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"

#define AHEAD 8

static void apply(struct kgc_heap *heap, const struct kgc_event *event)
{
	struct lk_registry *registry = &heap->registries[event->table];
	struct lk_entry *entry = lk_registry_entry(registry, event->id);

	/* A hook has withdrawn or replaced it since the pause began. */
	if (entry->changed && event->type != KGC_EVENT_MOVED) {
		entry->known = false;
		return;
	}
	switch (event->table) {
	case KGC_TABLE_LINKS:
		lk_link_event(heap, entry, event);
		break;
	case KGC_TABLE_FINALIZERS:
		lk_finalizer_event(heap, entry, event);
		break;
	case KGC_TABLE_OWNERS:
		lk_owner_event(heap, entry, event);
		break;
	default:
		break;
	}
	if (event->type == KGC_EVENT_MOVED)
		lk_registry_move(registry, entry, event->a, event->b);
	else
		lk_registry_forget(registry, entry);
}

int lk_take_events(struct kgc_heap *heap)
{
	struct kgc_ioc_events arg = {
		.size = sizeof(arg),
		.max_events = LK_BATCH,
		.events = (uintptr_t)heap->events,
	};

	do {
		int error = lk_call(heap, KGC_IOC_EVENTS, &arg);

		if (error)
			return error;
		for (unsigned int i = 0; i < arg.out_nr_events; i++) {
			if (i + AHEAD < arg.out_nr_events)
				lk_registry_prefetch(
					&heap->registries[heap->events[i + AHEAD].table],
					&heap->events[i + AHEAD]);
			apply(heap, &heap->events[i]);
		}
	} while (arg.out_nr_events == LK_BATCH);
	return 0;
}
