// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/base/base.h"

#define UNIT ((size_t)4096)
#define MAX_UNSPOOLED (2 << 20)

/* Of each mapping, in units. */
static struct map lengths;

static const char *directory(void)
{
	return getenv("TMPDIR") ?: "/var/tmp";
}

static _Noreturn void fail(const char *action, int error)
{
	die(STATUS_FAILED, "cannot %s a temporary file in %s: %s", action, directory(),
	    strerror(error));
}

FILE *spool_open(void)
{
	char *path = xasprintf("%s/kgcctl.XXXXXX", directory());
	int fd = mkstemp(path);
	FILE *spool = fd < 0 ? NULL : fdopen(fd, "w+");

	if (!spool)
		fail("create", errno);
	unlink(path);
	free(path);
	return spool;
}

void spool_write(FILE *spool, const void *bytes, size_t size)
{
	if (fwrite_unlocked(bytes, 1, size, spool) != size)
		fail("write", errno);
}

/* Of a file, or of nothing if @fd is -1. */
static void *map_bytes(int fd, size_t size)
{
	size_t units = size / UNIT + 1;
	void *memory = mmap(NULL, units * UNIT, PROT_READ | PROT_WRITE,
			    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		fail("map", errno);
	*map_at(&lengths, (uintptr_t)memory) = units;
	return memory;
}

void *spool_map(FILE *spool)
{
	struct stat file;
	void *memory;

	if (fflush(spool) || fstat(fileno(spool), &file))
		fail("write", errno);
	memory = map_bytes(fileno(spool), file.st_size);
	fclose(spool);
	return memory;
}

void *spool_array(size_t count, size_t size)
{
	FILE *spool;
	int error;

	if (count * size <= MAX_UNSPOOLED)
		return map_bytes(-1, count * size);
	/* A full disk has to show now, and not as SIGBUS. */
	spool = spool_open();
	error = posix_fallocate(fileno(spool), 0, (off_t)(count * size));
	if (error)
		fail("write", error);
	return spool_map(spool);
}

void spool_free(void *memory)
{
	if (memory)
		munmap(memory, *map_at(&lengths, (uintptr_t)memory) * UNIT);
}
