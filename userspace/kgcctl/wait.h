/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Time, and waiting for something to happen. */
#ifndef KGCCTL_WAIT_H
#define KGCCTL_WAIT_H

#include "kgcctl.h"

#define NO_DEADLINE UINT64_MAX

enum event {
	EVENT_MESSAGE,
	EVENT_END, /* of an answer, or the acknowledgement of a request that stays open */
	EVENT_OVERRUN,
	EVENT_DEADLINE,
	EVENT_INTERRUPTED,
};

uint64_t now_ns(void);
/* From now on SIGINT and SIGTERM give EVENT_INTERRUPTED. */
void catch_interrupts(void);
/* EVENT_MESSAGE once @fd can be read. With -1 it only waits. */
enum event wait_readable(int fd, uint64_t deadline_ns);
/* The end of a short wait between two looks at a process, unless @deadline_ns comes first. */
uint64_t next_look(uint64_t deadline_ns);

#endif
