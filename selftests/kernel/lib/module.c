// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define MAX_PARAMETERS 8

static struct {
	char path[64];
	char value[32];
} saved[MAX_PARAMETERS];
static int nr_saved;

bool set_parameter(const char *name, const char *value)
{
	CHECK(nr_saved < MAX_PARAMETERS);
	snprintf(saved[nr_saved].path, sizeof(saved->path), "/sys/module/kgc/parameters/%s", name);
	return read_file(saved[nr_saved].path, saved[nr_saved].value, sizeof(saved->value)) &&
	       write_file(saved[nr_saved++].path, value);
}

void restore_parameters(void)
{
	for (; nr_saved; nr_saved--)
		CHECK(write_file(saved[nr_saved - 1].path, saved[nr_saved - 1].value));
}

bool kernel_has(const char *symbol)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool found = false;
	char line[256];

	while (symbols && !found && fgets(line, sizeof(line), symbols))
		found = strstr(line, symbol);
	if (symbols)
		fclose(symbols);
	return found;
}

bool can_hold_threads(void)
{
	bool can = !access("/sys/module/kgc/parameters/hold_threads", F_OK);

#ifdef __x86_64__
	CHECK_THAT(can || !kernel_has(" __ksymtab_task_work_add\n"),
		   "the kernel exports task_work_add(), but Kbuild did not find it");
#endif
	return can;
}

bool can_reload_module(void)
{
	return getenv("KGC_MODULE");
}

bool unload_module(void)
{
	return EVENTUALLY(!syscall(SYS_delete_module, "kgc", O_NONBLOCK));
}

bool load_module(void)
{
	const char *path = getenv("KGC_MODULE");
	int fd = path ? open(path, O_RDONLY) : -1;
	bool loaded = !syscall(SYS_finit_module, fd, getenv("KGC_MODULE_ARGS") ?: "", 0);

	close(fd);
	return loaded;
}
