// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a command's options and operands. */

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/variable.h"
#include "kgcctl/commands/commands.h"

#define AT(member) offsetof(struct args, member)

/* Only -h, -n and -o are also short options; the other letters are just keys. */
static const struct flag {
	char key;
	enum {
		FLAG_SWITCH,
		FLAG_TEXT,
		FLAG_TIME,
		FLAG_COUNT,
		FLAG_ID,
		FLAG_SIZE,
		FLAG_KIND,
		FLAG_HELP
	} type;
	size_t place; /* in struct args; for FLAG_KIND, the kind */
	const char *name;
	const char *value;
	const char *help;
} flags[] = {
	{ 'Y', FLAG_KIND, KGC_PAUSE_YOUNG, "young", NULL, "collect the young generation" },
	{ 'C', FLAG_KIND, KGC_PAUSE_CONCURRENT_START, "concurrent", NULL,
	  "start a concurrent cycle" },
	{ 'F', FLAG_KIND, KGC_PAUSE_FULL, "full", NULL,
	  "collect the whole heap in one pause (default)" },
	{ 'B', FLAG_TEXT, AT(backend), "backend", "NAME", "kernel, user or auto (default)" },
	{ 'L', FLAG_SWITCH, AT(log), "log", NULL, "log each pause to standard error" },
	{ 'A', FLAG_SWITCH, AT(attach), "attach", NULL,
	  "let kgcctl pause the program while it is idle" },
	{ 'X', FLAG_SWITCH, AT(traceable), "traceable", NULL,
	  "let your other processes trace the program, in spite of Yama" },
	{ 'R', FLAG_TEXT, AT(profile), "profile", "[SIZE]",
	  "sample an allocation in every SIZE bytes (default 1M)" },
	{ 'E', FLAG_TEXT, AT(evidence), "evidence", "DIR",
	  "leave a recording, snapshot and profile there if the heap runs out" },
	{ 'Q', FLAG_SWITCH, AT(exit_on_oom), "exit-on-oom", NULL,
	  "end the program, with status 71, if the heap runs out" },
	{ 'W', FLAG_TEXT, AT(listen), "listen", "ADDRESS",
	  "serve them over HTTP at [HOST:]PORT, by default on 127.0.0.1" },
	{ 'K', FLAG_SWITCH, AT(family), "family", NULL,
	  "every heap of the process and of its descendants" },
	{ 'Z', FLAG_TIME, AT(past_ns), "past", "TIME",
	  "print what is remembered of the last TIME, and end" },
	{ 'S', FLAG_SIZE, AT(size), "size", "BYTES",
	  "choose examples among the objects of this size" },
	{ 'G', FLAG_TEXT, AT(since), "since", "FILE",
	  "show the growth since this result was saved" },
	{ 'M', FLAG_TEXT, AT(from), "from", "FILE",
	  "read a program's recording, in place of a PID" },
	{ 'N', FLAG_SWITCH, AT(in_place), "in-place", NULL,
	  "stop the program for the whole walk, and make no copy of it" },
	{ 'o', FLAG_TEXT, AT(output), "output", "FILE", "where to write; - is standard output" },
	{ 'P', FLAG_SWITCH, AT(phases), "phases", NULL, "show each pause's phases" },
	{ 'I', FLAG_TIME, AT(interval_ns), "interval", "TIME",
	  "time between samples (2s for top)" },
	{ 'n', FLAG_COUNT, AT(count), "count", "N", "stop after this many" },
	{ 'D', FLAG_TIME, AT(duration_ns), "duration", "TIME", "stop after this long" },
	{ 'T', FLAG_TIME, AT(timeout_ns), "timeout", "TIME",
	  "how long to wait for the program (default 10s)" },
	{ 'H', FLAG_ID, AT(target.id), "heap", "ID", "which heap, if the process has several" },
	{ 'J', FLAG_SWITCH, AT(json), "json", NULL, "print JSON" },
	{ 'h', FLAG_HELP, 0, "help", NULL, "show this text" },
};

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end)
		die(STATUS_USAGE, "%s: '%s' is not a whole number", what, text);
	if (errno || value < min || value > max)
		die(STATUS_USAGE, "%s: %s is not between %" PRIu64 " and %" PRIu64, what, text, min,
		    max);
	return value;
}

uint64_t parse_duration(const char *what, const char *text, uint64_t default_unit_ns)
{
	uint64_t ns;
	const char *fault = lk_parse_time(text, default_unit_ns, &ns);

	if (fault)
		die(STATUS_USAGE, "%s: '%s' %s", what, text, fault);
	return ns;
}

static uint64_t parse_object_size(const char *text)
{
	uint64_t bytes;
	const char *fault = lk_parse_size(text, &bytes);

	if (!fault && (!bytes || bytes > KGC_MAX_OBJECT))
		fault = "is not the size of any object";
	if (fault)
		die(STATUS_USAGE, "--size: '%s' %s", text, fault);
	return bytes;
}

static bool is_optional(const struct flag *flag)
{
	return flag->value && *flag->value == '[';
}

static bool takes(const struct command *command, char key)
{
	return key == 'h' || strchr(command->options, key);
}

static _Noreturn void show_help(const struct command *command)
{
	printf("usage: kgcctl %s %s\n\n%s.\n\n", command->name, command->synopsis,
	       command->summary);
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		if (!takes(command, flag->key))
			continue;
		printf(islower(flag->key) ? "  -%c, " : "      ", flag->key);
		if (is_optional(flag))
			printf("--%s[=%-*s %s\n", flag->name, 14 - (int)strlen(flag->name),
			       flag->value + 1, flag->help);
		else
			printf("--%s %-*s %s\n", flag->name, 15 - (int)strlen(flag->name),
			       flag->value ?: "", flag->help);
	}
	printf("\nExample:\n  %s\n", command->example);
	exit(STATUS_OK);
}

static void apply_flag(const struct command *command, const struct flag *flag, const char *value,
		       struct args *args)
{
	char *name = xasprintf("--%s", flag->name);
	void *place = (char *)args + flag->place;

	switch (flag->type) {
	case FLAG_SWITCH:
		*(bool *)place = true;
		break;
	case FLAG_TEXT:
		*(const char **)place = value ?: "on";
		break;
	case FLAG_TIME:
		*(uint64_t *)place = parse_duration(name, value, NS_PER_SECOND);
		break;
	case FLAG_COUNT:
		*(uint64_t *)place = parse_number(name, value, 1, INT64_MAX);
		break;
	case FLAG_ID:
		*(uint32_t *)place = parse_number(name, value, 1, UINT32_MAX);
		break;
	case FLAG_SIZE:
		*(uint64_t *)place = parse_object_size(value);
		break;
	case FLAG_KIND:
		if (args->kind != KGC_PAUSE_AUTO && args->kind != flag->place)
			die(STATUS_USAGE, "choose one of --young, --concurrent and --full");
		args->kind = flag->place;
		break;
	case FLAG_HELP:
		show_help(command);
	}
	free(name);
}

static void parse_flags(const struct command *command, int argc, char **argv, struct args *args)
{
	struct option options[ARRAY_SIZE(flags) + 1] = {}, *option = options;
	/* The options of the program that `run` starts are its own. */
	const char *letters = command->run == cmd_run ? "+:ho:" : ":hn:o:";
	int key;

	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		if (takes(command, flag->key))
			*option++ = (struct option){ flag->name, !!flag->value + is_optional(flag),
						     NULL, flag->key };

	while ((key = getopt_long(argc, argv, letters, options, NULL)) != -1) {
		if (key == ':')
			die(STATUS_USAGE, "%s needs a value", argv[optind - 1]);
		if (key == '?' && !strncmp(argv[optind - 1], "--", 2))
			die(STATUS_USAGE, "%s has no option %s", command->name, argv[optind - 1]);
		if (!takes(command, key))
			die(STATUS_USAGE, "%s has no option -%c", command->name,
			    key == '?' ? optopt : key);
		for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
			if (flag->key == key)
				apply_flag(command, flag, optarg, args);
	}
}

void args_parse(const struct command *command, int argc, char **argv, struct args *args)
{
	bool needs_output = command->run == cmd_dump || command->run == cmd_trace;
	int left;

	*args = (struct args){
		.count = UINT64_MAX,
		.timeout_ns = 10 * NS_PER_SECOND,
	};
	parse_flags(command, argc, argv, args);

	if (command->pid != PID_NONE && !args->from && optind < argc)
		args->target.pid = parse_number("PID", argv[optind++], 1, INT32_MAX);
	args->operands = argv + optind;
	left = argc - optind;

	if (left > command->max_operands)
		die(STATUS_USAGE, "%s does not expect '%s'", command->name,
		    args->operands[command->max_operands]);
	if (args->interval_ns && (args->since || args->from))
		die(STATUS_USAGE, "choose one of --interval and --%s",
		    args->since ? "since" : "from");
	if (args->family && args->target.id)
		die(STATUS_USAGE, "choose one of --family and --heap");
	if (args->past_ns && args->duration_ns)
		die(STATUS_USAGE, "choose one of --past and --duration");
	if (args->json && args->output && !strcmp(args->output, "-"))
		die(STATUS_USAGE, "--json and -o - cannot share standard output");
	if (left < command->min_operands || (needs_output && !args->output) ||
	    (!args->target.pid && !args->from && (command->pid == PID_REQUIRED || args->target.id)))
		die(STATUS_USAGE, "usage: kgcctl %s %s", command->name, command->synopsis);
}
