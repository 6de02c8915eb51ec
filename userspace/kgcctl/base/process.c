// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/base/base.h"

/* For the caller to free, or NULL. Files of /proc have no size to go by. */
static char *read_text(int dir, const char *name)
{
	int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *text = NULL;
	size_t room = 0;

	if (!file)
		return NULL;
	if (getdelim(&text, &room, '\0', file) <= 0) {
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

/* After nsenter, /proc may be that of another PID namespace, where our numbers mean others. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static uint32_t *list_ids(const char *path)
{
	uint32_t *ids = xcalloc(1, sizeof(*ids));
	DIR *dir = proc_is_ours() ? opendir(path) : NULL;
	const struct dirent *entry;
	size_t count = 0;

	if (!dir)
		return ids;
	while ((entry = readdir(dir))) {
		ids = xgrow(ids, count + 2, sizeof(*ids));
		ids[count] = strtoul(entry->d_name, NULL, 10);
		count += !!ids[count];
		ids[count] = 0;
	}
	closedir(dir);
	return ids;
}

uint32_t *process_ids(void)
{
	return list_ids("/proc");
}

bool process_ids_are_censored(void)
{
	return access("/proc/1/status", R_OK);
}

uint32_t process_parent(uint32_t pid)
{
	static const char key[] = "\nPPid:";
	char path[32], *status, *at;
	uint32_t parent;

	snprintf(path, sizeof(path), "/proc/%u/status", pid);
	status = proc_is_ours() ? read_text(AT_FDCWD, path) : NULL;
	at = status ? strstr(status, key) : NULL;
	parent = at ? strtoul(at + strlen(key), NULL, 10) : 0;
	free(status);
	return parent;
}

static uint32_t *thread_ids(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_ids(path);
}

static void close_files(struct process *process)
{
	if (process->memory >= 0)
		close(process->memory);
	if (process->dir >= 0)
		close(process->dir);
}

/* The memory comes first: after an exec it reads as nothing, whatever the mappings then say. */
static void open_thread(struct process *process, uint32_t tid)
{
	char path[32];

	close_files(process);
	snprintf(path, sizeof(path), "/proc/%u", tid);
	process->dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	process->memory = openat(process->dir, "mem", O_RDWR | O_CLOEXEC);
	process->error = process->memory < 0 ? errno : 0;
	errno = 0;
	process->maps = read_text(process->dir, "maps");
	process->hidden = !process->maps && (errno == EACCES || errno == EPERM);
}

static bool has_exited(const struct process *process)
{
	char *status = read_text(process->dir, "status");
	bool exited = !status || strstr(status, "\nState:\tZ");

	free(status);
	return exited;
}

struct process *process_open(uint32_t pid)
{
	struct process *process = xcalloc(1, sizeof(*process));
	uint32_t *tids = thread_ids(pid);

	*process = (struct process){ .pid = pid, .dir = -1, .memory = -1, .error = ESRCH };
	/* The leader may have exited and left the other threads running. */
	for (const uint32_t *tid = tids; *tid && *tids == pid; tid++) {
		open_thread(process, *tid);
		if (process->maps || !has_exited(process))
			break;
		process->error = ESRCH;
		process->hidden = false;
	}
	free(tids);
	return process;
}

void process_close(struct process *process)
{
	close_files(process);
	free(process->maps);
	free(process);
}

bool process_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	return pread(process->memory, to, size, (off_t)address) == (ssize_t)size;
}

bool process_write(const struct process *process, uint64_t address, const void *from, size_t size)
{
	return pwrite(process->memory, from, size, (off_t)address) == (ssize_t)size;
}

static char *read_thread_file(const struct process *process, uint32_t tid, const char *name)
{
	char path[64], *text;

	snprintf(path, sizeof(path), "task/%u/%s", tid, name);
	text = read_text(process->dir, path);
	if (text)
		text[strlen(text) - 1] = '\0';
	return text;
}

char *process_thread_name(const struct process *process, uint32_t tid)
{
	return read_thread_file(process, tid, "comm");
}

/* The number that comes after @skip others on the line of that name. */
static unsigned long status_number(const struct process *process, const char *name, int skip)
{
	char *status = read_text(process->dir, "status");
	char *at = status ? strstr(status, name) : NULL;
	unsigned long number = 0;

	if (at)
		for (at += strlen(name); skip >= 0; skip--)
			number = strtoul(at, &at, 10);
	free(status);
	return number;
}

uint32_t process_uid(const struct process *process)
{
	return status_number(process, "\nUid:", 1);
}

uint32_t process_own_pid(const struct process *process)
{
	uint32_t pid = process->pid, inner;

	for (int level = 1; (inner = status_number(process, "\nNStgid:", level)); level++)
		pid = inner;
	return pid;
}

void process_identify(const struct process *process, json_t *object)
{
	char *comm = process_thread_name(process, process->pid);

	json_object_set_new(object, "pid", json_integer(process->pid));
	json_object_set_new(object, "uid", json_u64(process_uid(process)));
	json_object_set_new(object, "comm", json_text(comm ?: ""));
	free(comm);
}

/* The innermost one on its path, unless that only holds a user's session. */
char *process_unit(const struct process *process)
{
	static const char suffix[] = ".service";
	char *groups = read_text(process->dir, "cgroup"), *rest, *unit = NULL;
	char *path = groups ? strstr(groups, ":name=systemd:/") ?: strstr(groups, "0::/") : NULL;

	if (path)
		*strchrnul(path, '\n') = '\0';
	for (rest = path; rest;) {
		char *part = strsep(&rest, "/"), *dot = strrchr(part, '.');

		if (dot && !strcmp(dot, suffix) && strncmp(part, "user@", strlen("user@")) != 0) {
			free(unit);
			unit = xasprintf("%.*s", (int)(dot - part), part);
		}
	}
	free(groups);
	return unit;
}

uint64_t process_used_bytes(const struct process *process)
{
	return (status_number(process, "\nVmRSS:", 0) + status_number(process, "\nVmSwap:", 0))
	       << 10;
}

unsigned long process_filters(const struct process *process)
{
	return status_number(process, "\nSeccomp_filters:", 0);
}

uint64_t process_cpu_ns(const struct process *process, const char *thread_name)
{
	uint32_t *tids = thread_ids(process->pid);
	uint64_t ns = 0;

	for (const uint32_t *tid = tids; *tid; tid++) {
		char *name = process_thread_name(process, *tid), *times = NULL;

		if (name && !strcmp(name, thread_name))
			times = read_thread_file(process, *tid, "schedstat");
		ns += strtoull(times ?: "", NULL, 10);
		free(times);
		free(name);
	}
	free(tids);
	return ns;
}

static const char *next_word(const char *at)
{
	at += strcspn(at, "\n ");
	return at + strspn(at, " ");
}

bool next_mapping(const char **maps, struct mapping *mapping)
{
	const char *line = *maps, *permissions, *offset, *end;

	if (!line || !*line)
		return false;
	end = strchrnul(line, '\n');
	*maps = end + !!*end;
	permissions = next_word(line);
	offset = next_word(permissions);
	mapping->start = strtoull(line, NULL, 16);
	line += strcspn(line, "-\n");
	mapping->end = *line == '-' ? strtoull(line + 1, NULL, 16) : 0;
	mapping->executable = memchr(permissions, 'x', offset - permissions);
	mapping->offset = strtoull(offset, NULL, 16);
	mapping->path = next_word(next_word(next_word(offset)));
	mapping->path_length = (int)(end - mapping->path);
	return true;
}

const char *yama_remedy(void)
{
	char *scope = read_text(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope");
	int level = scope ? *scope - '0' : 0;

	free(scope);
	if (level == 3)
		return "kernel.yama.ptrace_scope is 3, which only a reboot undoes";
	if (!level || !geteuid())
		return NULL;
	return level == 1 ? "use sudo, or start the program with 'kgcctl run --traceable'" :
			    "use sudo, as kernel.yama.ptrace_scope is 2";
}
