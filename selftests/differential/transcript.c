// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdarg.h>

#include "subject.h"

#define MAX_TEXT 200

static unsigned int generation;

void transcript_enter_child(void)
{
	generation++;
}

static void write_line(const char *label, const char *format, va_list arguments)
{
	char text[MAX_TEXT], line[2 * MAX_TEXT];
	int length;

	vsnprintf(text, sizeof(text), format, arguments);
	length = snprintf(line, sizeof(line), "[%u] %s%s\n", generation, label, text);
	if (TEMP_FAILURE_RETRY(write(STDOUT_FILENO, line, length)) != length)
		_exit(2);
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line("", format, arguments);
	va_end(arguments);
}

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line("FAILED: ", format, arguments);
	va_end(arguments);
	_exit(1);
}
