// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An empty variable counts as unset, and a set-user-ID program ignores them all. */
#include "base/error.h"
#include "base/variable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *lk_variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

int lk_read_variable(const char *name, lk_parse_fn *parse, uint64_t *value)
{
	const char *text = lk_variable(name), *fault;

	if (!text)
		return 0;
	fault = parse(text, value);
	return fault ? lk_fail(-EINVAL, "%s=%.64s %s", name, text, fault) : 1;
}

bool lk_parse_word(const char *text, const char *const *words, uint64_t *value)
{
	for (uint64_t i = 0; words[i]; i++) {
		if (!strcmp(text, words[i])) {
			*value = i;
			return true;
		}
	}
	return false;
}

const char *lk_parse_switch(const char *text, uint64_t *value)
{
	return lk_parse_word(text, LK_WORDS("0", "1"), value) ? NULL : "is neither 0 nor 1";
}

int lk_read_switch(const char *name, bool *on)
{
	uint64_t value = *on;

	if (lk_read_variable(name, lk_parse_switch, &value) < 0)
		return -EINVAL;
	*on = value;
	return 0;
}
