// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "error.h"

#include <errno.h>
#include <kgc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Kept small, because a library that dlopen() loads has little static thread-local storage. */
static __thread char message[224];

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

static const char *meaning(int error)
{
	switch (-error) {
	case ENOMEM:
		return "the heap is at its limit, or the system or the cgroup has no more memory";
	case EDQUOT:
		return "this user has reached the kgc module's limit on pinned memory";
	case EMFILE:
		return "this user has too many heaps, or the process too many open files";
	case ENOSPC:
		return "the heap has reached one of the KGC_MAX_* limits";
	case EOWNERDEAD:
		return "the heap was forked or killed in the middle of a pause";
	case ENOTTY:
	case E2BIG:
		return "the kgc module is older than this library";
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
	return lk_fail(-ENOMEM, "the system has no memory for libkgc's own tables");
}

void lk_print_error(void)
{
	char line[sizeof(message) + 8];

	syscall(SYS_write, STDERR_FILENO, line, snprintf(line, sizeof(line), "kgc: %s\n", message));
}
