// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/program/program.h"

/* The program chose the path, and merely opening a device or a pipe could do harm. */
static int open_regular(int dir, const char *path, struct stat *file)
{
	int found = openat(dir, path, O_PATH | O_CLOEXEC), fd = -1;
	char again[32];

	if (found < 0)
		return -1;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", found);
	if (!fstat(found, file) && S_ISREG(file->st_mode))
		fd = open(again, O_RDONLY | O_CLOEXEC);
	close(found);
	return fd;
}

/* The path is in the process's own root. A deleted library is only in map_files, which is for root. */
static int open_live(const struct process *process, const struct mapping *first, const char *path)
{
	char *mapped = xasprintf("map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
	char *rooted = xasprintf("root%s", path), program[PATH_MAX] = "";
	struct stat file;
	int fd = open_regular(process->dir, mapped, &file);

	if (fd < 0)
		fd = open_regular(process->dir, rooted, &file);
	if (fd < 0 && readlinkat(process->dir, "exe", program, sizeof(program) - 1) > 0 &&
	    !strcmp(program, path))
		fd = open_regular(process->dir, "exe", &file);
	free(mapped);
	free(rooted);
	return fd;
}

static int open_recorded(const struct program *program, const char *path)
{
	struct stat file;
	int fd = open_regular(AT_FDCWD, path, &file);

	if (fd < 0 || file.st_mtime <= program->recorded)
		return fd;
	say("%s is newer than the recording, so its symbols are not used", path);
	close(fd);
	return -1;
}

int files_open_mapped(const struct program *program, const struct mapping *mapping)
{
	char *path = xasprintf("%.*s", mapping->path_length, mapping->path);
	int fd = program->process ? open_live(program->process, mapping, path) :
				    open_recorded(program, path);

	free(path);
	return fd;
}

/* Anyone can write to /tmp. Root's file is that of a program that has changed its user since. */
int files_open_perf_map(const struct program *program)
{
	const struct process *process = program->process;
	char *path = process ? xasprintf("root/tmp/perf-%u.map", process_own_pid(process)) :
			       xasprintf("/tmp/perf-%u.map", program->recorder);
	struct stat file;
	int fd = open_regular(process ? process->dir : AT_FDCWD, path, &file);

	free(path);
	if (fd < 0 || !file.st_uid ||
	    file.st_uid == (process ? process_uid(process) : program->owner))
		return fd;
	close(fd);
	return -1;
}
