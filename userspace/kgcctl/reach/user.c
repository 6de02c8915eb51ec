// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The transport for heaps on the user back end. It does for them what the module does for its own. */

#include <errno.h>
#include <fcntl.h>
#include <shared/options.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/reach/channel.h"
#include "kgcctl/reach/reach.h"

static json_t *describe(struct panel *panel)
{
	__u64 stats[KGC_NR_STAT_FIELDS];
	struct kgc_status status;
	json_t *heap;

	if (!panel_read_status(panel, &status))
		return NULL;
	kgc_history_stats(&panel->head.history, &status, now_ns(), stats);
	stats[KGC_F_STAT_WORKER_CPU_NS] = process_cpu_ns(panel->process, "kgc-worker");

	heap = panel_identity(panel);
	decode_values(heap, KGC_A_STATS, stats, KGC_NR_STAT_FIELDS);
	/* The kernel shares and copies this memory as any other, and does not say how much. */
	json_object_del(json_object_get(heap, "stats"), "fork_ns");
	json_object_del(json_object_get(heap, "stats"), "fork_copied_bytes");
	json_object_del(json_object_get(heap, "stats"), "shared_bytes");
	decode_values(heap, KGC_A_PAUSES, panel->head.history.kinds, KGC_NR_PAUSE_KINDS);
	decode_values(heap, KGC_A_CAUSES, panel->head.history.causes, KGC_NR_CAUSES);
	decode_values(heap, KGC_A_OPTIONS, status.options, KGC_NR_OPTION_FIELDS);
	json_object_set_new(heap, "backend", json_string("user"));
	return heap;
}

static void append_description(struct panel *panel, void *heaps)
{
	if (!panel->head.in_module)
		json_array_append_new(heaps, describe(panel));
}

static void user_list(json_t *heaps)
{
	panel_for_each(append_description, heaps);
}

static json_t *unless_gone(const struct heap *heap, json_t *answer)
{
	if (!answer)
		die_refused(heap->target, ESRCH, NULL);
	return answer;
}

static json_t *user_describe(struct heap *heap)
{
	return unless_gone(heap, describe(heap->panel));
}

static void check_assignment(const struct assignment *assignment)
{
	enum kgc_option option = assignment->option;

	if (kgc_options[option].unit == KGC_UNIT_PROMISE)
		die(STATUS_USAGE, "%s: only the program itself can set this option",
		    assignment->text);
	if (assignment->value < kgc_options[option].min ||
	    assignment->value > kgc_options[option].max)
		die(STATUS_USAGE, "%s: the value is out of range", assignment->text);
}

/* The collector reads each option afresh, and its next refill or pause acts on them. */
static void user_set(struct heap *heap, const struct assignment *assignments, size_t count)
{
	struct panel *panel = heap->panel;

	for (size_t i = 0; i < count; i++)
		check_assignment(&assignments[i]);
	for (size_t i = 0; i < count; i++) {
		uint64_t address = panel_status_address(panel) +
				   offsetof(struct kgc_status, options) +
				   assignments[i].option * sizeof(uint64_t);

		if (!process_write(panel->process, address, &assignments[i].value,
				   sizeof(uint64_t)))
			die_refused(heap->target, ESRCH, NULL);
	}
}

static json_t *user_census(struct heap *heap)
{
	return census_take(heap, NULL, NULL);
}

static json_t *await_pause(struct ring *ring, enum lk_request request, uint64_t deadline_ns)
{
	json_t *event;

	while (now_ns() < deadline_ns) {
		switch (ring_next(ring, &event)) {
		case EVENT_MESSAGE:
			if (ring->served & lk_request_want(request))
				return event;
			json_decref(event);
			break;
		case EVENT_OVERRUN:
			panel_ask(&ring->panel, request);
			break;
		case EVENT_END:
			event = json_object();
			decode_error(event, ESRCH);
			return event;
		default:
			wait_readable(-1, next_look(deadline_ns));
		}
	}
	return NULL;
}

static json_t *user_pause(struct heap *heap, enum kgc_pause_kind kind, uint64_t deadline_ns)
{
	static const enum lk_request requests[KGC_NR_PAUSE_KINDS] = {
		[KGC_PAUSE_YOUNG] = LK_REQUEST_YOUNG,
		[KGC_PAUSE_FULL] = LK_REQUEST_FULL,
		[KGC_PAUSE_CONCURRENT_START] = LK_REQUEST_CYCLE,
		[KGC_PAUSE_VERIFY] = LK_REQUEST_VERIFY,
	};
	struct ring ring;
	json_t *event;

	ring_open(&ring, heap->panel, false);
	panel_ask(&ring.panel, requests[kind]);
	event = await_pause(&ring, requests[kind], deadline_ns);
	panel_withdraw();
	return event;
}

/* The program names the descriptor, and merely opening some other file could do harm. */
static int open_pipe(const struct panel *panel)
{
	char path[32];
	struct stat file;
	int found, fd = -1;

	snprintf(path, sizeof(path), "fd/%u", panel->head.walk.fd);
	found = openat(panel->process->dir, path, O_PATH | O_CLOEXEC);
	if (found < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
	if (!fstat(found, &file) && S_ISFIFO(file.st_mode) && file.st_ino == panel->head.walk.inode)
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(found);
	return fd;
}

/* Returns false at the deadline. */
static bool await_offer(struct panel *panel, uint64_t last, uint64_t deadline_ns)
{
	while (panel_refresh(panel) && panel->head.walk.serial == last) {
		if (now_ns() >= deadline_ns)
			return false;
		wait_readable(-1, next_look(deadline_ns));
	}
	return true;
}

static int user_walk(struct heap *heap, bool in_place, uint64_t deadline_ns)
{
	struct panel *panel = heap->panel;
	bool answered;
	int fd;

	if (!panel_refresh(panel))
		return -ESRCH;
	panel_ask(panel, in_place ? LK_REQUEST_WALK_IN_PLACE : LK_REQUEST_WALK_COPY);
	answered = await_offer(panel, panel->head.walk.serial, deadline_ns);
	panel_withdraw();
	if (!answered)
		return -ETIME;

	/* The serial is written last, and may have been read first. */
	fd = panel_refresh(panel) && !panel->head.walk.error ? open_pipe(panel) : -1;
	if (fd >= 0)
		return fd;
	if (!panel_refresh(panel))
		return -ESRCH;
	return -(int)((uint8_t)panel->head.walk.error ?: EBADF);
}

const struct transport user_transport = {
	.list = user_list,
	.describe = user_describe,
	.set = user_set,
	.census = user_census,
	.pause = user_pause,
	.follow = feed_add_panels,
	.walk = user_walk,
	.claims_sizes = true,
};
