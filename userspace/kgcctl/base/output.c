// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "kgcctl/base/base.h"

#define MAX_ESCAPE_LENGTH 4
#define LAST_CODE_POINT 0x10ffff

size_t next_character(const char *text, wchar_t *character)
{
	size_t left = strlen(text);
	mbstate_t state = {};
	size_t length = mbrtowc(character, text, left, &state);

	return length <= left && *character <= LAST_CODE_POINT ? length : 0;
}

/* Characters of no width include those that reorder the rest of the line. */
static void escape(char *to, size_t room, const char *text)
{
	const char *end = to + room - MAX_ESCAPE_LENGTH;

	while (*text && to < end) {
		wchar_t character;
		size_t length = next_character(text, &character);

		if (length && wcwidth(character) > 0) {
			to = mempcpy(to, text, length);
			text += length;
		} else {
			to += sprintf(to, "\\x%02x", (unsigned char)*text++);
		}
	}
	*to = '\0';
}

static void vsay(const char *format, va_list ap)
{
	char raw[1024], safe[(sizeof(raw) + 1) * MAX_ESCAPE_LENGTH];

	vsnprintf(raw, sizeof(raw), format, ap);
	escape(safe, sizeof(safe), raw);
	fflush(stdout);
	fprintf(stderr, "kgcctl: %s\n", safe);
}

void say(const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	vsay(format, ap);
	va_end(ap);
}

void die(enum status status, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	vsay(format, ap);
	va_end(ap);
	exit(status);
}

void *xcalloc(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		die(STATUS_FAILED, "out of memory");
	return memory;
}

/* Asking again for the size that it has costs nothing, so the room need not be remembered. */
void *xgrow(void *memory, size_t count, size_t size)
{
	size_t room = 16;

	while (room < count)
		room *= 2;
	memory = reallocarray(memory, room, size);
	if (!memory)
		die(STATUS_FAILED, "out of memory");
	return memory;
}

char *xasprintf(const char *format, ...)
{
	va_list ap;
	char *text;

	va_start(ap, format);
	if (vasprintf(&text, format, ap) < 0)
		die(STATUS_FAILED, "out of memory");
	va_end(ap);
	return text;
}

bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static struct text scaled_text(double value, double step, const char *const *unit)
{
	struct text text;
	int decimals = 0;

	for (; value >= step && unit[1]; unit++) {
		value /= step;
		decimals = 1;
	}
	snprintf(text.s, sizeof(text.s), "%.*f%s", decimals, value, *unit);
	return text;
}

struct text bytes_text(uint64_t bytes)
{
	static const char *const units[] = { "B", "K", "M", "G", "T", NULL };

	return scaled_text(bytes, 1024, units);
}

struct text count_text(uint64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%ju", (uintmax_t)count);
	struct text text = {};

	for (int i = 0, to = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			text.s[to++] = ',';
		text.s[to++] = digits[i];
	}
	return text;
}

struct text growth_text(int64_t bytes)
{
	struct text text;

	snprintf(text.s, sizeof(text.s), "%s%.32s",
		 bytes < 0 ? "-" :
		 bytes	   ? "+" :
			     "",
		 bytes_text(bytes < 0 ? -(uint64_t)bytes : bytes).s);
	return text;
}

struct text duration_text(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };

	return scaled_text(ns, 1000, units);
}

struct text escaped_text(const char *bytes)
{
	struct text text;

	escape(text.s, sizeof(text.s), bytes);
	return text;
}

char *escaped_copy(const char *bytes)
{
	size_t room = (strlen(bytes) + 2) * MAX_ESCAPE_LENGTH;
	char *safe = xcalloc(room, 1);

	escape(safe, room, bytes);
	return safe;
}
