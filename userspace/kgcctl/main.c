// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <limits.h>
#include <locale.h>
#include <string.h>

#include "kgcctl/commands/commands.h"

/* The build takes it from dkms.conf. */
#ifndef KGC_VERSION
#define KGC_VERSION "unknown"
#endif

/* clang-format off */
static const struct command commands[] = {
	{ "run", cmd_run, "BLAXREQo", PID_NONE, 1, INT_MAX, "[OPTION...] -- COMMAND [ARG...]",
	  "Run an unmodified libgc program on kgc",
	  "kgcctl run --attach --log -- guile server.scm" },
	{ "list", cmd_list, "J", PID_NONE, 0, 0, "[--json]",
	  "List the heaps that you may see",
	  "kgcctl list --json | jq '.[].pid'" },
	{ "stat", cmd_stat, "HJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Show one heap's sizes, pauses and workers",
	  "kgcctl stat \"$(pidof guile)\"" },
	{ "top", cmd_top, "InJ", PID_NONE, 0, 0, "[OPTION...]",
	  "Show what each heap is doing, busiest first",
	  "kgcctl top --interval 500ms" },
	{ "watch", cmd_watch, "PZnDHJ", PID_OPTIONAL, 0, 0, "[PID] [OPTION...]",
	  "Print pauses as they happen, or those of the recent past",
	  "kgcctl watch 1234 --phases --count 10" },
	{ "collect", cmd_collect, "YCFTHJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Have the program collect, and show the pause",
	  "kgcctl collect 1234 --young" },
	{ "verify", cmd_verify, "THJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Have the program check its heap",
	  "kgcctl verify 1234 --timeout 1m" },
	{ "get", cmd_get, "HJ", PID_REQUIRED, 0, INT_MAX, "PID [KEY...] [OPTION...]",
	  "Show a heap's options",
	  "kgcctl get 1234 workers" },
	{ "set", cmd_set, "KHJ", PID_REQUIRED, 1, INT_MAX, "PID KEY=VALUE... [OPTION...]",
	  "Change options while the program runs",
	  "kgcctl set 1234 workers=4 max_heap=2G pause_goal_us=5ms verify=on" },
	{ "histogram", cmd_histogram, "oGIHJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Count objects by kind, size and type",
	  "kgcctl collect 1234 && kgcctl histogram 1234" },
	{ "profile", cmd_profile, "oGIMnHJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Show live bytes by the line that allocated them, or write them for pprof",
	  "kgcctl set 1234 profile=on && kgcctl profile 1234 --interval 1m" },
	{ "retainers", cmd_retainers, "oGIMNnTHJ", PID_REQUIRED, 0, 0, "PID [OPTION...]",
	  "Rank the objects that keep most alive, with their types and holders",
	  "kgcctl retainers 1234 --count 3" },
	{ "why", cmd_why, "SMNnTHJ", PID_REQUIRED, 0, 1, "PID ADDRESS|--size BYTES [OPTION...]",
	  "Show a path from a root that keeps an object alive",
	  "kgcctl why 1234 0x7f3a00204e10" },
	{ "dump", cmd_dump, "oMNTHJ", PID_REQUIRED, 0, 0, "PID -o FILE [OPTION...]",
	  "Write a heap snapshot for Chrome DevTools",
	  "kgcctl dump 1234 -o guile.heapsnapshot" },
	{ "trace", cmd_trace, "onDH", PID_REQUIRED, 0, 0, "PID -o FILE [OPTION...]",
	  "Record each worker's phases for Perfetto",
	  "kgcctl trace 1234 -o pauses.json --duration 30s" },
	{ "metrics", cmd_metrics, "W", PID_NONE, 0, 0, "[--listen ADDRESS]",
	  "Print or serve every heap's figures for Prometheus",
	  "kgcctl metrics --listen 9747" },
	{ "doctor", cmd_doctor, "J", PID_NONE, 0, 0, "[--json]",
	  "Check that programs can run on kgc, and say what to mend",
	  "sudo -u www-data kgcctl doctor" },
};

/* clang-format on */

static void list_commands(FILE *out)
{
	fputs("usage: kgcctl COMMAND [ARG...] | --version\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
	fputs("\n'kgcctl COMMAND --help' gives its options and an example.\n", out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	die(STATUS_USAGE, "there is no command '%s'; see 'kgcctl --help'", name);
}

static void *json_alloc(size_t size)
{
	return xcalloc(1, size);
}

int main(int argc, char **argv)
{
	enum status status = STATUS_OK;
	struct args args;

	/* JSON and Prometheus are UTF-8 whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	json_set_alloc_funcs(json_alloc, free);
	sink_adopt_stdout();

	if (argc < 2) {
		list_commands(stderr);
		return STATUS_USAGE;
	}

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		list_commands(stdout);
	} else if (!strcmp(argv[1], "--version")) {
		printf("kgcctl %s (ABI %d)\n", KGC_VERSION, KGC_ABI);
	} else {
		const struct command *command = find_command(argv[1]);

		args_parse(command, argc - 1, argv + 1, &args);
		status = command->run(&args);
	}
	sink_close(stdout);
	return status;
}
