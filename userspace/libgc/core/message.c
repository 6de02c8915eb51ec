// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Warnings and fatal errors. They avoid stdio's streams, whose locks a stopped thread may hold. */
#include "libgc/core/message.h"
#include "libgc/core/state.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_MESSAGE 1024

static int log_fd = STDERR_FILENO;

static __printf(2, 0) void print(int fd, const char *format, va_list args)
{
	char text[MAX_MESSAGE];
	int saved = errno;
	ssize_t written;

	vsnprintf(text, sizeof(text), format, args);
	for (const char *rest = text; *rest; rest += written) {
		written = TEMP_FAILURE_RETRY(write(fd, rest, strlen(rest)));
		if (written <= 0)
			break;
	}
	errno = saved;
}

#define PRINTER(name, fd)                  \
	void name(const char *format, ...) \
	{                                  \
		va_list args;              \
                                           \
		va_start(args, format);    \
		print(fd, format, args);   \
		va_end(args);              \
	}

/* clang-format off */
PRINTER(GC_printf, STDOUT_FILENO)
PRINTER(GC_err_printf, STDERR_FILENO)
PRINTER(GC_log_printf, log_fd)
/* clang-format on */

void GC_set_log_fd(int fd)
{
	log_fd = fd;
}

static void print_warning(char *format, GC_word arg)
{
	GC_err_printf(format, arg);
}

static GC_warn_proc warn_proc = print_warning;

void GC_ignore_warn_proc(char *format, GC_word arg)
{
	if (secure_getenv("GC_PRINT_STATS"))
		print_warning(format, arg);
}

void lgc_warn(const char *format, GC_word arg)
{
	warn_proc((char *)format, arg);
}

static void print_abort(const char *message)
{
	if (message)
		GC_err_printf("libgc: %s\n", message);
}

GC_abort_func GC_on_abort = print_abort;

void lgc_die(const char *format, ...)
{
	char text[MAX_MESSAGE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	GC_on_abort(text);
	abort();
}

void GC_abort_on_oom(void)
{
	GC_err_printf("libgc: out of memory\n");
	GC_on_abort(NULL);
	exit(EXIT_FAILURE);
}

/* clang-format off */
LGC_CALLBACK_ACCESSORS(GC_warn_proc, warn_proc, warn_proc)
LGC_CALLBACK_ACCESSORS(GC_abort_func, abort_func, GC_on_abort)
/* clang-format on */
