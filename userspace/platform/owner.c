// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the collector tells the program, and through its panel kgcctl. */
#include "base/panel.h"
#include "platform/os.h"

void kgc_os_wanted(struct kgc_os *os)
{
	lk_add(&os->wants, 1);
	lk_futex_wake(&os->wants, 1);
}

/* The event to fill in, or NULL while nobody watches: its pages then stay untouched. */
static struct lk_event *next_event(struct lk_panel *panel)
{
	struct lk_event *event = &panel->events[panel->head.nr_events % LK_PANEL_EVENTS];

	if (panel->head.nr_events >= lk_load(&panel->head.events_wanted))
		return NULL;
	if (event->serial) {
		lk_store(&event->serial, 0);
		lk_store_release(&event->paused, false);
	}
	return event;
}

void kgc_os_pause_done(struct kgc_os *os, int error, const struct kgc_report *report,
		       const struct kgc_timing *const *timings, unsigned int nr_workers)
{
	struct lk_event *event = next_event(os->panel);

	if (!error)
		kgc_history_add_pause(&os->panel->head.history, os->status, report, lk_now_ns());
	if (!event)
		return;

	event->paused = true;
	event->error = -error;
	event->report = *report;
	event->nr_spans = 0;
	for (unsigned int worker = 0; worker < nr_workers; worker++) {
		for (unsigned int phase = 0; phase < KGC_NR_PHASES; phase++) {
			const struct kgc_timing *timing = &timings[worker][phase];
			struct lk_span span = { phase, worker, timing->start_ns, timing->ns,
						timing->work };

			if (span.start_ns && event->nr_spans < LK_PANEL_SPANS)
				event->spans[event->nr_spans++] = span;
		}
	}
}

void lk_owner_note_allocation(struct kgc_os *os)
{
	if (os->panel &&
	    kgc_figure(&os->status->allocated_bytes) > os->panel->head.history.allocated_bytes)
		kgc_history_rate(&os->panel->head.history, os->status, lk_now_ns());
}

void lk_owner_stopped(struct kgc_os *os, const struct kgc_ioc_stopped *stop)
{
	struct lk_panel_head *head = &os->panel->head;
	struct lk_event *event = next_event(os->panel);

	kgc_history_add_stop(&head->history, stop);
	if (event) {
		event->stop = *stop;
		lk_store_release(&event->serial, head->nr_events + 1);
	}
	lk_store_release(&head->nr_events, head->nr_events + 1);
}

void lk_owner_failed(struct kgc_os *os)
{
	os->panel->head.history.failed_allocations++;
}
