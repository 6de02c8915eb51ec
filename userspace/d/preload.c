// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * libkgc-d.so, for LD_PRELOAD. Each D runtime needs an adapter that its own compiler built, and a
 * program's children may have another runtime or none. So this only loads the one that fits.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHOICE "gc:kgc"
#define NAME_BYTES 32

/* It takes the place of the runtime's own, which is false, so that DRT_GCOPT is read. */
__attribute__((visibility("default"))) bool rt_envvars_enabled;

/* An adapter is named for the compiler, and for the number in its runtime's soname. */
static int find_runtime(struct dl_phdr_info *info, size_t size, void *name)
{
	static const char *const runtimes[][2] = {
		{ "libdruntime-ldc-shared.so.", "ldc" },
		{ "libdruntime-ldc-debug-shared.so.", "ldc" },
		{ "libgphobos.so.", "gdc" },
		{ "libgdruntime.so.", "gdc" },
		{ "libphobos2.so.", "dmd" },
	};
	const char *soname = basename(info->dlpi_name);

	for (size_t i = 0; i < sizeof(runtimes) / sizeof(*runtimes); i++) {
		size_t length = strlen(runtimes[i][0]);

		if (!strncmp(soname, runtimes[i][0], length))
			return snprintf(name, NAME_BYTES, "%s-%.16s", runtimes[i][1],
					soname + length);
	}
	return 0;
}

static bool load_adapter(const char *name)
{
	char path[PATH_MAX];
	Dl_info self;

	dladdr(load_adapter, &self);
	snprintf(path, sizeof(path), "%.*sd/%s.so",
		 (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname, name);
	if (dlopen(path, RTLD_NOW))
		return true;
	fprintf(stderr, "kgc: %s keeps D's own collector: %s\n", program_invocation_short_name,
		dlerror());
	return false;
}

/* This overrules a collector that the program names in rt_options, but not one that the user does. */
static void choose(const char *options)
{
	char *both;

	rt_envvars_enabled = true;
	if (strstr(options, CHOICE) || asprintf(&both, CHOICE " %s", options) < 0)
		return;
	setenv("DRT_GCOPT", both, 1);
	free(both);
}

__attribute__((constructor)) static void start(void)
{
	char *options = getenv("DRT_GCOPT") ?: "", *choice = strstr(options, CHOICE);
	char name[NAME_BYTES];

	if (dl_iterate_phdr(find_runtime, name) && load_adapter(name)) {
		choose(options);
		return;
	}
	/* A runtime that is asked for a collector that it lacks ends the program. */
	if (choice)
		memset(choice, ' ', strlen(CHOICE));
}
