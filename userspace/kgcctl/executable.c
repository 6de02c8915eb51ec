// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "executable.h"
#include "output.h"

/*
 * A stripped program has no symbols, but keeps the collector's messages. This one is in Boehm's and
 * not in ours. It is kept in halves, or kgcctl would find it in itself.
 */
#define MESSAGE_HEAD "Too many root"
#define MESSAGE_TAIL " sets"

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

static bool holds_message(const char *at, const char *end)
{
	while ((at = memmem(at, end - at, MESSAGE_HEAD, strlen(MESSAGE_HEAD)))) {
		at += strlen(MESSAGE_HEAD);
		if (end - at >= strlen(MESSAGE_TAIL) &&
		    !memcmp(at, MESSAGE_TAIL, strlen(MESSAGE_TAIL)))
			return true;
	}
	return false;
}

static bool lies_within(size_t size, uint64_t offset, uint64_t length)
{
	return offset <= size && length <= size - offset;
}

/* Only what is loaded is searched: debug information can be many times as large. */
static bool segments_hold_message(const char *file, size_t size)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
	Elf64_Phdr segment;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    !lies_within(size, header->e_phoff, header->e_phnum * sizeof(segment)))
		return false;

	for (size_t i = 0; i < header->e_phnum; i++) {
		memcpy(&segment, file + header->e_phoff + i * sizeof(segment), sizeof(segment));
		if (segment.p_type == PT_LOAD &&
		    lies_within(size, segment.p_offset, segment.p_filesz) &&
		    holds_message(file + segment.p_offset,
				  file + segment.p_offset + segment.p_filesz))
			return true;
	}
	return false;
}

bool executable_has_boehm(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *file = MAP_FAILED;
	struct stat status;
	bool found;

	if (fd < 0)
		return false;
	if (!fstat(fd, &status) && status.st_size >= sizeof(Elf64_Ehdr))
		file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (file == MAP_FAILED)
		return false;

	found = segments_hold_message(file, status.st_size);
	munmap(file, status.st_size);
	return found;
}
