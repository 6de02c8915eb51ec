// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What /proc says about a thread that is slow to stop. The caller has the world lock. */
#include "libkgc/threads/task.h"

#include <fcntl.h>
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

bool lk_task_look(pid_t tid, int signal, struct lk_task *task)
{
	static char text[4096];
	const char *name;
	long fd, length;

	*task = (struct lk_task){};
	snprintf(text, sizeof(text), "/proc/self/task/%d/status", tid);
	fd = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = syscall(SYS_read, fd, text, sizeof(text) - 1);
	syscall(SYS_close, fd);
	if (length <= 0)
		return false;
	text[length] = '\0';

	name = field(text, "Name:\t");
	for (size_t i = 0; i < sizeof(task->name) - 1 && name[i] && name[i] != '\n'; i++)
		task->name[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
	task->asleep = *field(text, "\nState:\t") == 'S';
	task->masks = has_signal(text, "\nSigPnd:", signal) &&
		      has_signal(text, "\nSigBlk:", signal);
	return true;
}
