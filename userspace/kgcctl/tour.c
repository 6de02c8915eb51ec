// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "tour.h"
#include "wait.h"

bool tour_may_copy(const struct process *process)
{
	struct process *self = process_open(getpid());
	bool may = process_filters(process) <= process_filters(self);

	process_close(self);
	return may;
}

static int await_offer(struct panel *panel, uint64_t last, const struct args *args)
{
	uint64_t deadline_ns = now_ns() + args->timeout_ns;

	while (panel_refresh(panel)) {
		/* The serial is written last, and may have been read first. */
		if (panel->head.walk.serial != last)
			return panel_refresh(panel) ? (int)panel->head.walk.error : ESRCH;
		if (now_ns() >= deadline_ns)
			die_unanswered(args);
		wait_readable(-1, next_look(deadline_ns));
	}
	return ESRCH;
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

static int read_pipe(struct panel *panel, struct recording *recording, struct program *program)
{
	int error = EBADF;

	recording->name = "the program's recording";
	recording->fd = open_pipe(panel);
	if (recording->fd >= 0) {
		error = recording_read(recording, program) ? (int)recording->error : ETIMEDOUT;
		close(recording->fd);
	}
	return error && !panel_refresh(panel) ? ESRCH : error;
}

int tour_take(struct heap *heap, bool in_place, struct recording *recording,
	      struct program *program)
{
	struct panel *panel = heap->panel;
	int error;

	if (flock(heap->process->memory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		die(STATUS_BUSY, "someone else is walking this heap");
	if (!panel_refresh(panel))
		return ESRCH;

	panel_ask(panel, in_place ? LK_REQUEST_WALK_IN_PLACE : LK_REQUEST_WALK_COPY);
	error = await_offer(panel, panel->head.walk.serial, recording->args);
	error = error ?: read_pipe(panel, recording, program);
	panel_withdraw();
	flock(heap->process->memory, LOCK_UN);
	return error;
}
