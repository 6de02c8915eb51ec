/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a program shows kgcctl of a heap, and what kgcctl asks of it. kgcctl reads and writes it
 * through /proc/PID/mem, so it takes no thread and no descriptor, goes with the process, and is open
 * to just those who may trace that. It follows an empty mapping whose name marks it in /proc/PID/maps.
 */
#ifndef BASE_PANEL_H
#define BASE_PANEL_H

#include "base/past.h"

#include <shared/history.h>

#define LK_PANEL_MARKER "kgc-panel"
#define LK_PANEL_MAGIC 0x6c656e617063676bULL
/* Changes with the layout of anything here, or in profile.h. Nothing that is stored carries it. */
#define LK_PANEL_VERSION 2

#define LK_PANEL_EVENTS 64
#define LK_PANEL_SPANS 160
#define LK_KIND_NAME_BYTES 64

/* One byte each, since kgcctl has no atomic operation on another process's words. */
enum lk_request {
	LK_REQUEST_YOUNG,
	LK_REQUEST_FULL,
	LK_REQUEST_CYCLE,
	LK_REQUEST_VERIFY,
	LK_REQUEST_WALK_COPY,
	LK_REQUEST_WALK_IN_PLACE,
	LK_NR_REQUESTS,
};

/* The KGC_WANT_* bit of a request for a pause. */
static inline __u64 lk_request_want(enum lk_request request)
{
	return request == LK_REQUEST_VERIFY ? KGC_WANT_VERIFY : KGC_WANT_YOUNG << request;
}

struct lk_span {
	__u32 phase;
	__u32 worker;
	__u64 start_ns;
	__u64 ns;
	__u64 work;
};

/* A stop, and the pause in it if @paused. @serial is its number plus one, once it is complete. */
struct lk_event {
	__u64 serial;
	struct kgc_ioc_stopped stop;
	__u32 paused;
	__u32 error;
	__u64 nr_spans;
	struct kgc_report report;
	struct lk_span spans[LK_PANEL_SPANS];
};

/*
 * The answer to a request for a walk: an errno, or a pipe, which is written to once kgcctl has opened
 * it. @busy says that a walk is under way, whoever asked for it, and that others wait.
 */
struct lk_walk_offer {
	__u64 serial;
	__u64 inode;
	__u32 fd;
	__u32 error;
	__u64 busy;
};

/**
 * struct lk_panel_head - the part that is read whole
 * @magic: LK_PANEL_MAGIC while the heap is fit to be seen
 * @version: LK_PANEL_VERSION
 * @in_module: whether the heap is. Its figures, events and pauses then go by netlink.
 * @id: the heap's number
 * @base: its first address
 * @reserved: its length, after which comes its window
 * @nr_kinds: how many of the panel's kinds are in use
 * @profile: the address of its struct lk_profile, or 0
 * @requests: by enum lk_request; kgcctl sets them
 * @any_request: all of those at once
 * @events_wanted: kgcctl sets it. Events from this number on are only counted.
 * @nr_events: stops, ever
 * @nr_memos: stops that this process has put into the panel's past
 * @walk: the latest walk
 * @history: for the user back end; with the module, only its birth counts
 */
struct lk_panel_head {
	__u64 magic;
	__u32 version;
	__u32 in_module;
	__u64 id;
	__u64 base;
	__u64 reserved;
	__u64 nr_kinds;
	__u64 profile;
	union {
		__u8 requests[LK_NR_REQUESTS];
		__u64 any_request;
	};
	__u64 events_wanted;
	__u64 nr_events;
	__u64 nr_memos;
	struct lk_walk_offer walk;
	struct kgc_history history;
};

struct lk_panel {
	struct lk_panel_head head;
	__u8 kind_scans[KGC_MAX_KINDS];
	char kind_names[KGC_MAX_KINDS][LK_KIND_NAME_BYTES];
	union lk_past past;
	struct lk_event events[LK_PANEL_EVENTS];
};

_Static_assert(LK_NR_REQUESTS <= sizeof(__u64), "one load finds any request");

#endif
