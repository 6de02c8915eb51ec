/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reaching heaps: by netlink in the module, and through their panels. */
#ifndef KGCCTL_REACH_H
#define KGCCTL_REACH_H

#include <linux/netlink.h>
#include <stddef.h>

#include "base/panel.h"
#include "kgcctl/base/base.h"

/* decode.c: Turns the module's messages into the JSON that every command works on and that --json prints. */

struct names {
	const char *const *list;
	size_t count;
};

#define NAMES(...)                                                         \
	{                                                                  \
		(const char *const[]){ __VA_ARGS__ },                      \
			ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })) \
	}

extern const struct names concurrency_names, option_names, scan_names;

/* Among the options, and only if that is so. */
#define STRICT_MEMBER "verify_strict"

/* A program may write a value that has no name. */
const char *name_of(const struct names *names, uint64_t value);

json_t *decode_message(struct nlmsghdr *message);
/* These give @object what it would get from a message with that nest, or that errno unless it is 0. */
void decode_values(json_t *object, enum kgc_attr type, const __u64 *values, unsigned int count);
void decode_error(json_t *object, uint32_t error);

/* panel.c: A heap's panel in another process, which may write anything there. */

/* @head is a copy, as of the last panel_refresh(). */
struct panel {
	struct process *process;
	uint64_t address;
	struct lk_panel_head head;
};

#define panel_address(panel, member) ((panel)->address + offsetof(struct lk_panel, member))

/* Finds the next in *@maps, which starts as those of @process. Its head is yet to be read. */
bool panel_find(struct process *process, const char **maps, struct panel *panel);
/* Whether it has one, though perhaps not for us to read. */
bool panel_is_marked(const struct process *process);
/* Calls @fn for each that we may see, which lasts for that call. */
void panel_for_each(void (*fn)(struct panel *panel, void *data), void *data);
/* The ids of the processes that the last such search could not look into. */
const json_t *panel_unseen(void);
/* Returns false if the heap has gone, or is not of our version. */
bool panel_refresh(struct panel *panel);
/* Whether that failure was for the version. */
bool panel_is_foreign(const struct panel *panel);
/* The start of the heap's window. Reading it refreshes the panel first. */
uint64_t panel_status_address(const struct panel *panel);
bool panel_read_status(struct panel *panel, struct kgc_status *status);

/* One at a time. It is withdrawn when kgcctl ends, unless it is killed outright. */
void panel_ask(const struct panel *panel, enum lk_request request);
void panel_withdraw(void);

/* ring.c: The events of a heap on the user back end, which it keeps only while someone reads them. */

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

/* kin.c */

/* Gives each of @heaps a "parent" and a "service". */
void add_kin(json_t *heaps);
/* That process and its descendants, each after its parent and ended by 0, for the caller to free. */
uint32_t *family_ids(uint32_t eldest);

/* heap.c: A heap, wherever it is: in the module, or on the user back end. Failures end kgcctl. */

struct feed;
struct heap;

/* @text is the word of the command line that asked for it. */
struct assignment {
	const char *text;
	enum kgc_option option;
	uint64_t value;
};

/**
 * struct transport - a way to reach heaps
 * @list: appends the description of each that we may see
 * @describe: its identity, "stats", "pauses", "causes" and "options"
 * @set: applies all, or none if one is refused
 * @census: the rows of its histogram
 * @pause: asks for one, and returns its event, or NULL at the deadline
 * @follow: adds its events to @feed; those of every heap, if @heap is NULL
 * @walk: asks for one, and returns the pipe of its recording, or -errno: -ETIME at the deadline
 * @claims_sizes: its figures are only the program's word
 */
struct transport {
	void (*list)(json_t *heaps);
	json_t *(*describe)(struct heap *heap);
	void (*set)(struct heap *heap, const struct assignment *assignments, size_t count);
	json_t *(*census)(struct heap *heap);
	json_t *(*pause)(struct heap *heap, enum kgc_pause_kind kind, uint64_t deadline_ns);
	void (*follow)(struct feed *feed, struct heap *heap);
	int (*walk)(struct heap *heap, bool in_place, uint64_t deadline_ns);
	bool claims_sizes;
};

extern const struct transport module_transport, user_transport;

/* A heap in the module has no @panel if its owner shows none, or its memory is not for us. */
struct heap {
	struct target target;
	const struct transport *transport;
	struct process *process;
	struct panel *panel;
};

/* A command has one target, so each call gives the same heap. */
struct heap *heap_open(struct target target);
/* For what only the program can tell; exits if there is no panel. */
struct panel *heap_panel(struct heap *heap);

json_t *fetch_heap(struct target target);
json_t *fetch_heaps(void);
/* How many processes could have a heap that the last search did not find. */
size_t count_hidden(const json_t *heaps);
/* Says that many, if any. */
void tell_of_hidden(size_t count);
/* Exits, saying why the program may not have answered. */
_Noreturn void die_unanswered(const struct args *args);

/* past.c */

/* The events that one heap, or every one, remembers of the last @ago_ns; the latest first. */
json_t *fetch_past(struct target target, uint64_t ago_ns);

/* census.c */

typedef void take_records_fn(const struct kgc_walk_record *records, size_t count, void *data);

/*
 * Counts objects from the maps in the window of a heap with a panel, as the module does. @take may be
 * NULL, or gets a KGC_WALK_WORD and a KGC_WALK_OBJECT for each.
 */
json_t *census_take(struct heap *heap, take_records_fn *take, void *data);

/* feed.c: The pauses and other stops of one heap or of all, from both transports. */

void feed_add_module(struct feed *feed, struct heap *heap);
void feed_add_panels(struct feed *feed, struct heap *heap);
/* A @target without a process is every heap. @timeline adds each worker's spans. */
struct feed *feed_open(struct target target, bool timeline);
/* EVENT_END says that the one heap has gone. */
enum event feed_next(struct feed *feed, uint64_t deadline_ns, json_t **event);

#endif
