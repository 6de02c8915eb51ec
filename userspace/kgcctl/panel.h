/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap's panel in another process, which may write anything there. */
#ifndef KGCCTL_PANEL_H
#define KGCCTL_PANEL_H

#include <stddef.h>

#include "base/panel.h"
#include "process.h"

/* @head is a copy, as of the last panel_refresh(). */
struct panel {
	struct process *process;
	uint64_t address;
	struct lk_panel_head head;
};

#define panel_address(panel, member) ((panel)->address + offsetof(struct lk_panel, member))

/* Finds the next in *@maps, which starts as those of @process. Its head is yet to be read. */
bool panel_find(struct process *process, const char **maps, struct panel *panel);
/* Returns false if the heap has gone, or is not of our version. */
bool panel_refresh(struct panel *panel);
/* Whether that failure was for the version. */
bool panel_is_foreign(const struct panel *panel);

/* One at a time. It is withdrawn when kgcctl ends, unless it is killed outright. */
void panel_ask(const struct panel *panel, enum lk_request request);
/* Also lets the program clear up after a walk. */
void panel_withdraw(void);

#endif
