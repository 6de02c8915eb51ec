// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/graph/graph.h"

bool tour_may_copy(const struct process *process)
{
	struct process *self = process_open(getpid());
	bool may = process->maps && process_filters(process) <= process_filters(self);

	process_close(self);
	return may;
}

static _Noreturn void die_locked_out(const struct process *process)
{
	FILE *locks = fopen("/proc/locks", "re");
	char line[256], inode[32];
	struct stat memory = {};

	fstat(process->memory, &memory);
	snprintf(inode, sizeof(inode), ":%ju ", (uintmax_t)memory.st_ino);
	while (locks && fgets(line, sizeof(line), locks))
		if (strstr(line, inode) && strstr(line, " FLOCK ") && strstr(line, " WRITE "))
			die(STATUS_BUSY, "someone else is walking this heap: process %ld",
			    strtol(strstr(line, " WRITE ") + strlen(" WRITE "), NULL, 10));
	die(STATUS_BUSY, "someone else is walking this heap");
}

/* The lock covers only the asking, so that a kgcctl that stops in mid-walk keeps nobody out. */
static int ask_for_pipe(struct heap *heap, bool in_place, const struct args *args)
{
	int fd;

	if (flock(heap->process->memory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		die_locked_out(heap->process);
	fd = heap->transport->walk(heap, in_place, now_ns() + args->timeout_ns);
	flock(heap->process->memory, LOCK_UN);
	if (fd != -ETIME)
		return fd;
	if (heap->panel && panel_refresh(heap->panel) && heap->panel->head.walk.busy)
		die(STATUS_BUSY, "someone else is walking this heap");
	die_unanswered(args);
}

/* A program that is stopped for its walk would wait for us, so job control waits for it instead. */
static bool read_walk(bool in_place, struct recording *recording, struct program *program)
{
	sigset_t stops, old;
	bool whole;

	sigemptyset(&stops);
	if (in_place) {
		sigaddset(&stops, SIGTSTP);
		sigaddset(&stops, SIGTTOU);
	}
	sigprocmask(SIG_BLOCK, &stops, &old);
	whole = recording_read(recording, program);
	close(recording->fd);
	sigprocmask(SIG_SETMASK, &old, NULL);
	return whole;
}

int tour_take(struct heap *heap, bool in_place, struct recording *recording,
	      struct program *program)
{
	recording->name = "the program's recording";
	recording->fd = ask_for_pipe(heap, in_place, recording->args);
	if (recording->fd < 0)
		return -recording->fd;
	if (read_walk(in_place, recording, program))
		return (int)recording->error;
	if (heap->panel && !panel_refresh(heap->panel))
		return ESRCH;
	/* This exits if the heap has gone. */
	json_decref(heap->transport->describe(heap));
	return ETIMEDOUT;
}
