/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pauses as they happen. */
#ifndef KGCCTL_WATCH_H
#define KGCCTL_WATCH_H

#include "kgcctl.h"

/**
 * struct watcher - what to do with a subscription
 * @timeline: ask for each worker's spans
 * @started: called once it has begun, before the other two
 * @pause: called for each pause, and for each other stop
 * @dropped: called when some were lost
 */
struct watcher {
	bool timeline;
	void (*started)(const struct args *args);
	void (*pause)(const struct args *args, const json_t *event);
	void (*dropped)(const struct args *args);
};

/* Returns at --count, at --duration, on an interrupt, or when the heap has gone. */
void watch_pauses(const struct args *args, const struct watcher *watcher);

/* The whole stop, or the pause if the program did not time that. */
uint64_t stopped_ns(const json_t *event);
void print_pause_heading(void);
void print_pause(const json_t *event, bool phases);

#endif
