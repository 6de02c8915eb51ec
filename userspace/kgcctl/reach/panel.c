// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/reach/reach.h"

#define MARKER "/memfd:" LK_PANEL_MARKER " (deleted)"

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static const struct panel *volatile asked;
static enum lk_request asked_for;
static json_t *unseen;

bool panel_find(struct process *process, const char **maps, struct panel *panel)
{
	struct mapping mapping;

	while (next_mapping(maps, &mapping)) {
		if (mapping.path_length == strlen(MARKER) &&
		    !memcmp(mapping.path, MARKER, strlen(MARKER))) {
			*panel = (struct panel){ .process = process, .address = mapping.end };
			return true;
		}
	}
	return false;
}

bool panel_is_marked(const struct process *process)
{
	return process->maps && strstr(process->maps, MARKER);
}

void panel_for_each(void (*fn)(struct panel *panel, void *data), void *data)
{
	uint32_t *pids = process_ids();

	json_decref(unseen);
	unseen = json_array();
	for (const uint32_t *pid = pids; *pid; pid++) {
		struct process *process = process_open(*pid);
		const char *maps = process->maps;
		struct panel panel;

		if (process->hidden || (process->memory < 0 && panel_is_marked(process)))
			json_array_append_new(unseen, json_integer(*pid));
		while (panel_find(process, &maps, &panel))
			if (panel_refresh(&panel))
				fn(&panel, data);
		process_close(process);
	}
	free(pids);
}

const json_t *panel_unseen(void)
{
	return unseen;
}

bool panel_refresh(struct panel *panel)
{
	if (!process_read(panel->process, panel->address, &panel->head, sizeof(panel->head)))
		panel->head.magic = 0;
	return panel->head.magic == LK_PANEL_MAGIC && panel->head.version == LK_PANEL_VERSION;
}

bool panel_is_foreign(const struct panel *panel)
{
	return panel->head.magic == LK_PANEL_MAGIC && panel->head.version != LK_PANEL_VERSION;
}

/* A heap that was destroyed may have left its address to other data. */
static void set_request(const struct panel *panel, enum lk_request request, uint8_t value)
{
	uint64_t magic;

	if (process_read(panel->process, panel->address, &magic, sizeof(magic)) &&
	    magic == LK_PANEL_MAGIC)
		process_write(panel->process, panel_address(panel, head.requests) + request, &value,
			      1);
}

static void withdraw(void)
{
	const struct panel *panel = asked;

	if (panel)
		set_request(panel, asked_for, 0);
	asked = NULL;
}

static void withdraw_and_end(int signal)
{
	withdraw();
	raise(signal);
}

static void replace_handlers(void (*old)(int), void (*new)(int))
{
	const struct sigaction action = { .sa_handler = new, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		if (!sigaction(fatal_signals[i], NULL, &before) && before.sa_handler == old)
			sigaction(fatal_signals[i], &action, NULL);
}

void panel_ask(const struct panel *panel, enum lk_request request)
{
	static bool registered;

	registered = registered || !atexit(withdraw);
	asked_for = request;
	asked = panel;
	replace_handlers(SIG_DFL, withdraw_and_end);
	set_request(panel, request, 1);
}

void panel_withdraw(void)
{
	withdraw();
	replace_handlers(withdraw_and_end, SIG_DFL);
}

uint64_t panel_status_address(const struct panel *panel)
{
	return panel->head.base + panel->head.reserved;
}

bool panel_read_status(struct panel *panel, struct kgc_status *status)
{
	return panel_refresh(panel) &&
	       process_read(panel->process, panel_status_address(panel), status, sizeof(*status));
}
