// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <fcntl.h>
#include <libelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/program/program.h"

/*
 * A stripped program has no symbols, but keeps its collector's messages. Each is kept in halves, or
 * kgcctl would find it in itself.
 */
struct message {
	const char *head;
	const char *tail;
};

static const struct message in_boehm = { "Too many root", " sets" };
static const struct message in_d_runtime = { "No GC was initialized", ", please recheck" };
static const struct message in_d_adapter = { "kgc: D's collector", " cannot %s" };

static bool is_runnable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

char *executable_find(const char *command)
{
	const char *dir = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(command, '/'))
		return is_runnable(command) ? xasprintf("%s", command) : NULL;

	for (;;) {
		int length = (int)strcspn(dir, ":");
		/* An empty entry means the current directory. */
		char *path = xasprintf("%.*s%s%s", length, dir, length ? "/" : "", command);

		if (is_runnable(path))
			return path;
		free(path);
		if (!dir[length])
			return NULL;
		dir += length + 1;
	}
}

static bool holds_message(const char *at, const char *end, const struct message *message)
{
	while ((at = memmem(at, end - at, message->head, strlen(message->head)))) {
		at += strlen(message->head);
		if (end - at >= strlen(message->tail) &&
		    !memcmp(at, message->tail, strlen(message->tail)))
			return true;
	}
	return false;
}

/* Only what is loaded is searched: debug information can be many times as large. */
static bool has_message(const char *path, const struct message *message)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const Elf64_Phdr *segments;
	bool found = false;
	size_t count;
	Elf *elf;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	segments = elf_getphdrnum(elf, &count) ? NULL : elf64_getphdr(elf);
	for (size_t i = 0; segments && i < count && !found; i++) {
		const Elf_Data *data;

		if (segments[i].p_type != PT_LOAD)
			continue;
		data = elf_getdata_rawchunk(elf, (int64_t)segments[i].p_offset,
					    segments[i].p_filesz, ELF_T_BYTE);
		found = data && holds_message(data->d_buf, data->d_buf + data->d_size, message);
	}
	elf_end(elf);
	close(fd);
	return found;
}

bool executable_has_boehm(const char *path)
{
	return has_message(path, &in_boehm);
}

bool executable_has_d_collector(const char *path)
{
	return has_message(path, &in_d_runtime) && !has_message(path, &in_d_adapter);
}
