/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The events of a heap on the user back end, which it keeps only while someone reads them. */
#ifndef KGCCTL_RING_H
#define KGCCTL_RING_H

#include "panel.h"
#include "wait.h"

/* @served has the KGC_WANT_* bits that the last event answered. */
struct ring {
	struct panel panel;
	uint64_t first;
	uint64_t next;
	uint32_t served;
	bool timeline;
};

void ring_open(struct ring *ring, const struct panel *panel, bool timeline);
/* Does not wait: EVENT_DEADLINE says that there is none yet, and EVENT_END that the heap has gone. */
enum event ring_next(struct ring *ring, json_t **event);
/* "heap", "pid", "uid" and "comm". */
json_t *panel_identity(const struct panel *panel);

#endif
