/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The pauses and other stops of one heap or of all, from both transports. */
#ifndef KGCCTL_FEED_H
#define KGCCTL_FEED_H

#include "wait.h"

struct feed;

/* A @target without a process is every heap. @timeline adds each worker's spans. */
struct feed *feed_open(struct target target, bool timeline);
/* EVENT_END says that the one heap has gone. */
enum event feed_next(struct feed *feed, uint64_t deadline_ns, json_t **event);

#endif
