// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define PARAMETERS "/sys/module/kgc/parameters/"

/* These run as task work, which a module cannot queue on every kernel. */
static bool is_reachable(const char *name)
{
	return !access(PARAMETERS "hold_threads", F_OK) ||
	       (strncmp(name, "gate_", 5) != 0 && strncmp(name, "reopen_", 7) != 0);
}

int stall_list(char names[MAX_STALL_POINTS][STALL_NAME_BYTES])
{
	FILE *list = fopen(PARAMETERS "stall", "re");
	int count = 0;

	while (list && fscanf(list, "%31s %*s", names[count]) == 1) {
		count += is_reachable(names[count]);
		CHECK(count < MAX_STALL_POINTS);
	}
	if (list)
		fclose(list);
	return count;
}

bool stall_arm(const char *names, unsigned int ms)
{
	char text[256];

	snprintf(text, sizeof(text), "%u", ms * 1000);
	if (!write_file(PARAMETERS "stall_us", text))
		return false;
	snprintf(text, sizeof(text), "%s\n", names);
	return write_file(PARAMETERS "stall", text);
}

long stall_count(const char *name)
{
	char key[STALL_NAME_BYTES + 1];

	snprintf(key, sizeof(key), "%s ", name);
	return read_number(PARAMETERS "stall", key);
}
