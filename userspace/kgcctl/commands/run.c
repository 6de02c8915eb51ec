// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/variable.h"
#include "kgcctl/commands/commands.h"

static char *own_path(void)
{
	char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		die(STATUS_FAILED, "cannot read /proc/self/exe: %s", strerror(errno));
	return self;
}

/* The build tree and an installation have the same shape. */
char *private_library_dir(void)
{
	char *self = own_path();
	char *dir = xasprintf("%s/lib/kgc", dirname(dirname(self)));

	free(self);
	return dir;
}

static void set_variable(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		die(STATUS_FAILED, "cannot set %s: %s", name, strerror(errno));
}

/* An empty entry would mean the current directory. */
static void join_variable(const char *name, const char *first, const char *second)
{
	char *both = xasprintf("%s%s%s", first, *first && *second ? ":" : "", second);

	set_variable(name, both);
	free(both);
}

/*
 * A start script may set LD_LIBRARY_PATH anew, and a program's own DT_RPATH comes before that. The
 * loader does not search at all for a library that is already there.
 */
static void preload(const char *library)
{
	if (strchr(library, ' ')) {
		say("warning: LD_PRELOAD cannot name '%s', so a script that sets LD_LIBRARY_PATH will leave kgc out",
		    library);
		return;
	}
	join_variable("LD_PRELOAD", getenv("LD_PRELOAD") ?: "", library);
	/* It insists on coming first lest another library define malloc(), as ours does not. */
	join_variable("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS") ?: "");
}

/* The loader ignores a bad path, and the program would then run on the system's libgc. */
static void prefer_our_library(void)
{
	char *dir = private_library_dir();
	char *library = xasprintf("%s/libgc.so.1", dir);

	if (access(library, R_OK))
		die(STATUS_FAILED, "cannot read %s: %s", library, strerror(errno));
	if (strpbrk(dir, ":;$"))
		die(STATUS_FAILED, "LD_LIBRARY_PATH cannot name %s, which has ':', ';' or '$'",
		    dir);
	join_variable("LD_LIBRARY_PATH", dir, getenv("LD_LIBRARY_PATH") ?: "");
	preload(library);
	free(library);
	library = xasprintf("%s/libkgc-d.so", dir);
	preload(library);
	free(library);
	free(dir);
}

/* Such a program never asks the loader for libgc.so.1, and nothing else would show that. */
static void warn_of_built_in_collector(const char *command)
{
	char *path = executable_find(command);

	if (path && executable_has_boehm(path)) {
		char *dir = private_library_dir();

		say("warning: %s has Boehm's collector built in, so it will not run on kgc", path);
		say("link it again with PKG_CONFIG_PATH=%s", dir);
		free(dir);
	}
	if (path && executable_has_d_collector(path)) {
		char *dir = private_library_dir();

		say("warning: %s has D's runtime built in, so it keeps its own collector", path);
		say("link it again with its compiler's object in %s/d", dir);
		free(dir);
	}
	free(path);
}

/* The program may change directory before it makes its heap, and so may its children. */
static void set_place(const char *variable, const char *flag, const char *path, bool is_directory)
{
	char *here = getcwd(NULL, 0);
	char *whole = *path == '/' || !here ? xasprintf("%s", path) :
					      xasprintf("%s/%s", here, path);
	char *dir = xasprintf("%s%s", whole, is_directory ? "/" : "");

	if (!*path || !strcmp(path, "-"))
		die(STATUS_USAGE, "%s needs the name of a %s", flag,
		    is_directory ? "directory" : "file");
	strrchr(dir, '/')[1] = '\0';
	if (access(dir, W_OK | X_OK))
		die(STATUS_USAGE, "%s: cannot write in %s: %s", flag, dir, strerror(errno));
	set_variable(variable, whole);
	free(dir);
	free(whole);
	free(here);
}

static void ask_for_profile(const struct args *args)
{
	const char *profile = args->profile	     ?:
				      args->evidence ? getenv("KGC_PROFILE") ?: "on" :
						       NULL;
	const char *fault;
	uint64_t bytes;

	if (profile) {
		fault = lk_parse_sampling(profile, &bytes);
		if (fault)
			die(STATUS_USAGE, "--profile: '%s' %s", profile, fault);
		set_variable("KGC_PROFILE", profile);
	}
	if (args->output)
		set_place("KGC_PROFILE_FILE", "--output", args->output, false);
	if (args->evidence)
		set_place("KGC_EVIDENCE", "--evidence", args->evidence, true);
	if (args->output || args->evidence) {
		char *self = own_path();

		set_variable("KGC_KGCCTL", self);
		free(self);
	}
}

enum status cmd_run(const struct args *args)
{
	const char *backend = args->backend;

	if (backend) {
		if (strcmp(backend, "kernel") != 0 && strcmp(backend, "user") != 0 &&
		    strcmp(backend, "auto") != 0)
			die(STATUS_USAGE, "--backend: '%s' is not kernel, user or auto", backend);
		set_variable("KGC_BACKEND", backend);
	}
	if (args->log)
		set_variable("KGC_LOG", "stderr");
	if (args->attach)
		set_variable("KGC_ATTACH", "1");
	if (args->traceable)
		set_variable("KGC_TRACEABLE", "1");
	if (args->exit_on_oom)
		set_variable("KGC_EXIT_ON_OOM", "1");
	ask_for_profile(args);
	prefer_our_library();
	warn_of_built_in_collector(args->operands[0]);

	execvp(args->operands[0], args->operands);
	die(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %s",
	    args->operands[0], strerror(errno));
}
