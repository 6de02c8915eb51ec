// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What /proc says about a thread that is slow to stop. The caller has the world lock. */
#include "libkgc/threads/threads.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *field(const char *text, const char *name)
{
	const char *found = strstr(text, name);

	return found ? found + strlen(name) : "";
}

static bool has_signal(const char *text, const char *name, int signal)
{
	return strtoull(field(text, name), NULL, 16) >> (signal - 1) & 1;
}

/* Returns "" for a file that cannot be read. */
static const char *read_about(pid_t tid, const char *file)
{
	static char text[4096];
	long fd, length = 0;

	snprintf(text, sizeof(text), "/proc/self/task/%d/%s", tid, file);
	fd = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		length = syscall(SYS_read, fd, text, sizeof(text) - 1);
		syscall(SYS_close, fd);
	}
	text[length > 0 ? length : 0] = '\0';
	return text;
}

void lk_task_look(pid_t tid, int signal, struct lk_task *task)
{
	const char *text = read_about(tid, "status"), *name = field(text, "Name:\t");

	*task = (struct lk_task){};
	for (size_t i = 0; i < sizeof(task->name) - 1 && name[i] && name[i] != '\n'; i++)
		task->name[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
	task->masks = has_signal(text, "\nSigPnd:", signal) &&
		      has_signal(text, "\nSigBlk:", signal);
}

/* The file ends with the program counter, unless it says only "running". */
enum lk_sleep lk_task_sleep(pid_t tid)
{
	const char *last = strrchr(read_about(tid, "syscall"), ' ');
	struct dl_find_object libc;
	uintptr_t pc;

	if (!last || _dl_find_object((void *)gnu_get_libc_version(), &libc))
		return LK_AWAKE;
	pc = strtoul(last, NULL, 16);
	return pc >= (uintptr_t)libc.dlfo_map_start && pc < (uintptr_t)libc.dlfo_map_end ?
		       LK_ASLEEP_IN_LIBC :
		       LK_ASLEEP_ELSEWHERE;
}
