// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sizes and times as people write them. This file needs no other, and ignores the locale. */
#include "base/profile.h"
#include "base/variable.h"

#include <stdbool.h>
#include <string.h>

#define MAX_SCALE 1000000000000000000ULL
#define SECOND 1000000000ULL
#define YEAR (365ULL * 24 * 3600 * SECOND)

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

/* @whole is above UINT64_MAX if the number is. */
struct decimal {
	unsigned __int128 whole;
	unsigned __int128 fraction;
	uint64_t scale;
};

/* Returns what follows the number and any blanks, or NULL if there is no number. */
static const char *parse_decimal(const char *text, struct decimal *number)
{
	*number = (struct decimal){ .scale = 1 };
	if (!is_digit(text[*text == '.']))
		return NULL;
	for (; is_digit(*text); text++) {
		if (number->whole <= UINT64_MAX)
			number->whole = number->whole * 10 + (*text - '0');
	}
	if (*text == '.') {
		for (text++; is_digit(*text); text++) {
			if (number->scale == MAX_SCALE)
				continue;
			number->fraction = number->fraction * 10 + (*text - '0');
			number->scale *= 10;
		}
	}
	return skip_blanks(text);
}

static unsigned __int128 times(const struct decimal *number, uint64_t unit)
{
	return number->whole * unit + number->fraction * unit / number->scale;
}

const char *lk_parse_size(const char *text, uint64_t *bytes)
{
	struct decimal number;
	int shift;

	text = skip_blanks(text);
	if (*text == '-')
		return "is negative";
	text = parse_decimal(text, &number);
	if (!text)
		return "is not a size such as 4096, 64m or 1.5GiB";
	shift = parse_unit(text);
	if (shift < 0)
		return "has an unknown unit (use k, m, g or t)";
	if (number.fraction && !shift)
		return "is not a whole number of bytes";
	if (times(&number, 1ULL << shift) > UINT64_MAX)
		return "is too large";
	*bytes = (uint64_t)times(&number, 1ULL << shift);
	return NULL;
}

/* Returns 0 for a unit that is not known. */
static uint64_t parse_time_unit(const char *text, uint64_t by_default)
{
	const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", by_default }, { "us", 1000 },	  { "ms", 1000000 },
		{ "s", SECOND },    { "m", 60 * SECOND }, { "h", 3600 * SECOND },
	};

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		const char *name = units[i].name, *rest = text;

		for (; *name && lower(*rest) == *name; name++)
			rest++;
		if (!*name && !*skip_blanks(rest))
			return units[i].ns;
	}
	return 0;
}

const char *lk_parse_time(const char *text, uint64_t default_unit_ns, uint64_t *ns)
{
	struct decimal number;
	uint64_t unit;

	text = parse_decimal(skip_blanks(text), &number);
	unit = text ? parse_time_unit(text, default_unit_ns) : 0;
	if (!unit)
		return "is not a time such as 500us, 20ms, 1.5s, 2m or 1h";
	if (times(&number, unit) < 1000 || times(&number, unit) > YEAR)
		return "is not between a microsecond and a year";
	*ns = (uint64_t)times(&number, unit);
	return NULL;
}

const char *lk_parse_sampling(const char *text, uint64_t *bytes)
{
	static const char *const words[] = { "off", "on", "0", "1", "no", "yes", "false", "true" };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (!strcasecmp(text, words[i])) {
			*bytes = i % 2 * LK_DEFAULT_PROFILE_BYTES;
			return NULL;
		}
	}
	if (lk_parse_size(text, bytes) || *bytes > 1 << 30)
		return "is not on, off or a size up to 1G, such as 256K";
	return NULL;
}
