// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Warnings and fatal errors. They avoid stdio's streams, whose locks a stopped thread may hold. */
#include "base/logfile.h"
#include "base/variable.h"
#include "libgc/core/state.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_MESSAGE 1024

static struct lk_logfile log_file;
static bool has_log_file;
static bool all_to_log_file;
/* From GC_set_log_fd(). */
static int log_fd = -1;
static bool logs_pauses;

/* @fd takes what is not for the file, and what that cannot take. */
static __printf(3, 0) void print(bool to_file, int fd, const char *format, va_list args)
{
	char text[MAX_MESSAGE];
	int saved = errno;

	vsnprintf(text, sizeof(text), format, args);
	if (!to_file || lk_logfile_append(&log_file, text, strlen(text)))
		lk_write_all(fd, text, strlen(text));
	errno = saved;
}

#define PRINTER(name, to_file, fd)                \
	void name(const char *format, ...)        \
	{                                         \
		va_list args;                     \
                                                  \
		va_start(args, format);           \
		print(to_file, fd, format, args); \
		va_end(args);                     \
	}

/* clang-format off */
PRINTER(GC_printf, all_to_log_file, STDOUT_FILENO)
PRINTER(GC_err_printf, all_to_log_file, STDERR_FILENO)
PRINTER(GC_log_printf, has_log_file && log_fd < 0, log_fd < 0 ? STDERR_FILENO : log_fd)
/* clang-format on */

void lgc_open_log_file(void)
{
	const char *path = secure_getenv("GC_LOG_FILE"),
		   *only = secure_getenv("GC_ONLY_LOG_TO_FILE");
	int error;

	if (!path)
		return;
	error = lk_logfile_open(&log_file, path, false);
	if (error) {
		GC_err_printf("libgc: cannot open GC_LOG_FILE, %s: %s\n", path,
			      strerrordesc_np(-error));
		return;
	}
	has_log_file = true;
	all_to_log_file = !only || !strcmp(only, "0");
	log_fd = -1;
}

static bool prints_stats(void)
{
	return secure_getenv("GC_PRINT_STATS") || secure_getenv("GC_PRINT_VERBOSE_STATS");
}

void lgc_start_log(void)
{
	if (!prints_stats() || *(lk_variable("KGC_LOG") ?: ""))
		return;
	logs_pauses = !lk_log_to(lgc_heap, has_log_file ? log_file.path.text : "stderr", false);
	if (!logs_pauses)
		GC_err_printf("libgc: GC_PRINT_STATS: %s\n", kgc_error());
	GC_set_log_fd(log_fd);
}

void GC_set_log_fd(int fd)
{
	log_fd = fd;
	if (logs_pauses && fd > 0)
		lk_log_redirect(lgc_heap, fd);
}

static void print_warning(char *format, GC_word arg)
{
	GC_err_printf(format, arg);
}

static GC_warn_proc warn_proc = print_warning;

void GC_ignore_warn_proc(char *format, GC_word arg)
{
	if (prints_stats())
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
	/* For a debugger to attach. */
	while (secure_getenv("GC_LOOP_ON_ABORT"))
		pause();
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
