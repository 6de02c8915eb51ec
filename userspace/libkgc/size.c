// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sizes as people write them. This file needs nothing else of libkgc, and ignores the locale. */
#include "size.h"

#include <stdbool.h>
#include <string.h>

#define MAX_SCALE 1000000000000000000ULL

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static char lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\n");
}

/* Returns the unit as a shift, or -1. */
static int parse_unit(const char *text)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = *text ? strchr(prefixes, lower(*text)) : NULL;

	if (prefix)
		text += lower(text[1]) == 'i' ? 2 : 1;
	if (lower(*text) == 'b')
		text++;
	if (*skip_blanks(text))
		return -1;
	return prefix ? 10 * (int)(prefix - prefixes + 1) : 0;
}

const char *lk_parse_size(const char *text, uint64_t *bytes)
{
	unsigned __int128 value = 0, fraction = 0;
	uint64_t scale = 1;
	int shift;

	text = skip_blanks(text);
	if (*text == '-')
		return "is negative";
	if (!is_digit(text[*text == '.']))
		return "is not a size such as 4096, 64m or 1.5GiB";

	for (; is_digit(*text); text++) {
		value = value * 10 + (*text - '0');
		if (value > UINT64_MAX)
			return "is too large";
	}
	if (*text == '.') {
		for (text++; is_digit(*text); text++) {
			if (scale == MAX_SCALE)
				continue;
			fraction = fraction * 10 + (*text - '0');
			scale *= 10;
		}
	}

	shift = parse_unit(skip_blanks(text));
	if (shift < 0)
		return "has an unknown unit (use k, m, g or t)";
	if (fraction && !shift)
		return "is not a whole number of bytes";
	value = (value << shift) + (fraction << shift) / scale;
	if (value > UINT64_MAX)
		return "is too large";
	*bytes = (uint64_t)value;
	return NULL;
}
