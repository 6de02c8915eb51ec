// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/error.h"

#include <errno.h>
#include <kgc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A limit that leaves less than this is taken for the reason that a table could not grow. */
#define TABLE_BYTES (64UL << 20)

/* Kept small, because a library that dlopen() loads has little static thread-local storage. */
static __thread char message[384];

const char *kgc_error(void)
{
	return *message ? message : "no error";
}

void lk_set_error(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	errno = -error;
}

int lk_fail_plainly(int error, const char *text)
{
	strcpy(message, text);
	errno = -error;
	return error;
}

static bool refused_by(int resource, int protection, size_t bytes)
{
	struct rlimit limit;
	void *memory;

	if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return false;
	memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return true;
	munmap(memory, bytes);
	return false;
}

const char *lk_shortage(size_t bytes)
{
	if (refused_by(RLIMIT_AS, PROT_NONE, bytes))
		return "the process has reached its limit on address space (ulimit -v)";
	if (refused_by(RLIMIT_DATA, PROT_READ | PROT_WRITE, bytes))
		return "the process has reached its limit on data (ulimit -d)";
	return "the system, or the cgroup under its memory.max, has no more memory";
}

static const char *meaning(int error)
{
	switch (-error) {
	case ENOMEM:
		return lk_shortage(TABLE_BYTES);
	case EDQUOT:
		return "this user has reached the kgc module's limit on pinned memory";
	case EMFILE:
		return "this user has too many heaps, or the process too many open files";
	case ENOSPC:
		return "the heap has reached one of the KGC_MAX_* limits";
	case EOWNERDEAD:
		return "the heap was forked or killed while another thread was at work on it, or a fork left no memory to copy it";
	case ENOLINK:
		return "the module is out of reach: there is no ioctl() to it, and madvise() is refused";
	case EOPNOTSUPP:
		return "the collector does not know that flag or option";
	default:
		/* Unlike strerror(), this takes no lock. */
		return strerrordesc_np(-error) ?: "unknown error";
	}
}

int lk_fail_to(int error, const char *action)
{
	return lk_fail(error, "cannot %s: %s", action, meaning(error));
}

int lk_no_memory(void)
{
	return lk_fail(-ENOMEM, "libkgc's own tables cannot grow: %s", lk_shortage(TABLE_BYTES));
}

void lk_print_error(void)
{
	char line[sizeof(message) + 8];

	syscall(SYS_write, STDERR_FILENO, line, snprintf(line, sizeof(line), "kgc: %s\n", message));
}
