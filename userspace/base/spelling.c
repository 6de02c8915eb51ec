// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The names of all KGC_* variables, so that a slip in one does not pass for a default. */
#include "base/variable.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#define PREFIX "KGC_"
#define MAX_NAME 48

static const char *const settings[] = {
	"KGC_ATTACH",	    "KGC_BACKEND",    "KGC_CONCURRENT",
	"KGC_DONATE",	    "KGC_EVIDENCE",   "KGC_EXIT_ON_OOM",
	"KGC_KGCCTL",	    "KGC_LOG",	      "KGC_LOG_FORMAT",
	"KGC_MARK_STACK",   "KGC_MAX_HEAP",   "KGC_MIN_HEAP",
	"KGC_NURSERY",	    "KGC_PAUSE_GOAL", "KGC_PROFILE",
	"KGC_PROFILE_FILE", "KGC_TRACEABLE",  "KGC_TRIM",
	"KGC_VERIFY",	    "KGC_WORKERS",    NULL,
};

/* How the variables of kgc's own build and tests begin. */
static const char *const stems[] = {
	"KGC_BUILD",	       "KGC_CACHE",  "KGC_DIFFER_", "KGC_GUEST",
	"KGC_MIRROR",	       "KGC_MODEL_", "KGC_MODULE",  "KGC_PLAIN_MODULE",
	"KGC_SECURITY_MIRROR", "KGC_STALL_", "KGC_TEST_",   "KGC_VM_",
	"KGC_WORKLOADS",       NULL,
};

static bool is_known(const char *name)
{
	for (const char *const *setting = settings; *setting; setting++)
		if (!strcmp(name, *setting))
			return true;
	for (const char *const *stem = stems; *stem; stem++)
		if (!strncmp(name, *stem, strlen(*stem)))
			return true;
	return false;
}

/* Levenshtein's, in which case does not count. @typed has at most MAX_NAME bytes. */
static size_t distance(const char *typed, const char *meant)
{
	size_t row[MAX_NAME + 1], length = strlen(typed);

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *meant; meant++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t swap = diagonal + !!strncasecmp(&typed[i - 1], meant, 1);

			diagonal = row[i];
			row[i] = MIN(swap, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

/* The nearest setting, if at most about a third of what follows the prefix is wrong. */
static const char *guess(const char *name)
{
	size_t least = (strlen(name) - strlen(PREFIX) + 1) / 3 + 2;
	const char *nearest = NULL;

	for (const char *const *setting = settings; *setting; setting++) {
		if (distance(name, *setting) < least) {
			least = distance(name, *setting);
			nearest = *setting;
		}
	}
	return nearest;
}

void lk_find_misspelt_variables(void (*fn)(const char *complaint, void *data), void *data)
{
	for (char **entry = environ; !getauxval(AT_SECURE) && entry && *entry; entry++) {
		const char *equals = strchr(*entry, '='), *meant;
		char name[MAX_NAME + 1], complaint[MAX_NAME + 96];

		if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0 || !equals || !equals[1])
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)(equals - *entry), *entry);
		if (is_known(name))
			continue;
		for (char *c = name; *c; c++)
			if (*c < ' ' || *c > '~')
				*c = '?';
		meant = guess(name);
		snprintf(complaint, sizeof(complaint),
			 "%s is not a setting, and is ignored; %s%s%s", name,
			 meant ? "did you mean " : "see kgc(7)", meant ?: "", meant ? "?" : "");
		fn(complaint, data);
	}
}
