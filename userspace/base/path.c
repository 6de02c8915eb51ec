// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PID "%p"
#define MAX_PID_DIGITS 7

int lk_path_set(struct lk_path *path, const char *name, bool expands)
{
	size_t start = 0, longest = strlen(name);

	if (*name != '/' && getcwd(path->text, sizeof(path->text) - 1)) {
		start = strlen(path->text);
		path->text[start++] = '/';
	}
	for (const char *at = name; expands && (at = strstr(at, PID)); at++)
		longest += MAX_PID_DIGITS - strlen(PID);
	if (start + longest >= sizeof(path->text))
		return -ENAMETOOLONG;
	memcpy(path->text + start, name, strlen(name) + 1);
	path->literal = expands ? start : strlen(path->text);
	return 0;
}

bool lk_path_has_pid(const struct lk_path *path)
{
	return strstr(path->text + path->literal, PID);
}

char *lk_path_expand(const struct lk_path *path, char *name)
{
	const char *rest = path->text + path->literal, *pid;
	char *to = mempcpy(name, path->text, path->literal);

	for (; (pid = strstr(rest, PID)); rest = pid + strlen(PID))
		to += sprintf(to, "%.*s%d", (int)(pid - rest), rest, getpid());
	memcpy(to, rest, strlen(rest) + 1);
	return name;
}
