// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Estimates from a program's samples how much each line has allocated, and how much of it lives. */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/commands/commands.h"
#include "kgcctl/formats/pprof.h"

#define DEFAULT_ROWS 20
#define CALLERS_KEPT 8
#define CALLERS_SHOWN 3
#define MEMBER(type, unit, member) member,

static const struct table table = {
	.command = "profile",
	.keys = (const char *const[]){ "function", NULL },
	.detail = "place",
	.bytes = "live_bytes",
	.objects = "live_objects",
	.decode = pprof_read,
};

static struct program *fetch_program(const struct args *args)
{
	struct program *program;

	if (args->from)
		return recording_load(&(struct recording){ .args = args });
	program = program_of(heap_open(args->target));
	program_read_profile(program, heap_open(args->target));
	if (!program->profile.interval)
		die(STATUS_FAILED,
		    "process %u takes no samples; start with 'kgcctl set %u profile=on'",
		    args->target.pid, args->target.pid);
	return program;
}

/* Most of what is newer than the last collection is garbage, so it is counted apart. */
static json_t *sum_by_site(const struct program *program)
{
	double *objects = xcalloc(program->profile.nr_sites, sizeof(*objects));
	json_t *rows = json_array(), *row;
	size_t i;

	for (i = 0; i < program->profile.nr_sites; i++)
		json_array_append_new(rows,
				      json_pack("{s:o, s:o}", "total_bytes",
						json_u64(program->sites[i].bytes), "total_objects",
						json_u64(llround(program->sites[i].objects))));
	for (i = 0; i < program->profile.nr_samples; i++) {
		const struct lk_sample *sample = &program->samples[i];
		bool survived = sample->collections < program->collections;

		if (!sample->object || !sample->size)
			continue;
		add_to(json_array_get(rows, sample->site), survived ? "live_bytes" : "new_bytes",
		       sample->bytes);
		if (survived)
			objects[sample->site] += (double)sample->bytes / (double)sample->size;
	}
	json_array_foreach(rows, i, row)
		add_to(row, "live_objects", llround(objects[i]));
	free(objects);
	return rows;
}

/* A row's stack is that of its site with the most. */
static void add_site(json_t *functions, struct program *program, const json_t *site, bool by_line)
{
	static const char *const members[] = { PPROF_VALUES(MEMBER) };
	json_t *calls = site_own_calls(program, &program->sites[number_of(site, "site")]);
	const char *function = string_of(json_array_get(calls, 0), "function");
	char *place = call_place(by_line ? json_array_get(calls, 0) : NULL);
	char *key = xasprintf("%s\n%s", function, place);
	json_t *row = json_object_get(functions, key);

	if (!row) {
		row = json_pack("{s:s, s:s, s:[]}", "function", function, "place", place, "stack");
		json_object_set_new(functions, key, row);
		for (size_t i = 0; i <= CALLERS_KEPT && i < json_array_size(calls); i++) {
			json_t *call = json_copy(json_array_get(calls, i));

			json_object_del(call, "module");
			json_object_del(call, "jit");
			json_array_append_new(json_object_get(row, "stack"), call);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		add_to(row, members[i], number_of(site, members[i]));
	json_decref(calls);
	free(place);
	free(key);
}

static void rank(json_t *rows)
{
	sort_descending(rows, NULL, "total_bytes");
	sort_descending(rows, NULL, "live_bytes");
}

static json_t *sum_by_function(struct program *program, bool by_line)
{
	json_t *sites = sum_by_site(program), *functions = json_object(), *rows = json_array(),
	       *row;
	const char *function;
	size_t i;

	json_array_foreach(sites, i, row)
		add_to(row, "site", i);
	rank(sites);
	json_array_foreach(sites, i, row)
		if (number_of(row, "total_bytes"))
			add_site(functions, program, row, by_line);
	json_object_foreach(functions, function, row)
		json_array_append(rows, row);
	rank(rows);
	json_decref(functions);
	json_decref(sites);
	return rows;
}

static void print_call(const char *prefix, const json_t *call)
{
	const char *file = string_of(call, "file");

	print_member(prefix, call, "function");
	if (*file)
		printf(" at %s:%" PRIu64, escaped_text(basename(file)).s, number_of(call, "line"));
	putchar('\n');
}

static void print_row(const json_t *row, bool growth)
{
	const json_t *stack = json_object_get(row, "stack");
	int width = growth ?
			    printf("%8s ", growth_text((int64_t)number_of(row, "growth_bytes")).s) :
			    0;

	width += printf("%8s %11" PRIu64 " %8s %9s", bytes_text(number_of(row, "live_bytes")).s,
			number_of(row, "live_objects"), bytes_text(number_of(row, "new_bytes")).s,
			bytes_text(number_of(row, "total_bytes")).s);
	print_call("  ", json_array_get(stack, 0) ?: row);
	for (size_t i = 1; i <= CALLERS_SHOWN && i < json_array_size(stack); i++) {
		printf("%*s", width, "");
		print_call("    from ", json_array_get(stack, i));
	}
}

static void print_rows(const struct args *args, const struct program *program, json_t *rows,
		       bool growth)
{
	uint64_t wanted = args->count != UINT64_MAX || args->json ? args->count : DEFAULT_ROWS;
	size_t all = json_array_size(rows);
	json_t *result = table_wrap(&table, rows);

	while (json_array_size(rows) > wanted)
		json_array_remove(rows, json_array_size(rows) - 1);
	add_to(result, "interval_bytes", program->profile.interval);
	add_to(result, "lost_samples", program->profile.lost);
	if (args->json) {
		print_json(stdout, result);
	} else {
		printf("%s    LIVE     OBJECTS      NEW ALLOCATED  FUNCTION\n",
		       growth ? "  GROWTH " : "");
		for (size_t i = 0; i < json_array_size(rows); i++)
			print_row(json_array_get(rows, i), growth);
		printf("%zu of %zu places, estimated from a sample in every %s. NEW has yet to meet a collection.\n",
		       json_array_size(rows), all, bytes_text(program->profile.interval).s);
	}
	json_decref(result);
}

static void save(const char *path, struct program *program)
{
	json_t *sites = sum_by_site(program);
	FILE *out = sink_open_atomic(path);

	pprof_write(out, program, sites);
	sink_close(out);
	json_decref(sites);
	say("wrote the profile to %s", path);
}

enum status cmd_profile(const struct args *args)
{
	json_t *earlier = args->since ? table_load(&table, args->since) : NULL, *rows;
	struct program *program;

	if (args->output && !strcmp(args->output, "-") && (earlier || args->interval_ns))
		die(STATUS_USAGE, "the growth and -o - cannot share standard output");
	program = fetch_program(args);
	if (args->interval_ns) {
		earlier = sum_by_function(program, true);
		wait_readable(-1, now_ns() + args->interval_ns);
		program_read_profile(program, heap_open(args->target));
	}
	if (program->profile.lost)
		say("%" PRIu64
		    " samples were not followed, so live figures are too low; set a longer profile=SIZE",
		    program->profile.lost);
	if (args->output)
		save(args->output, program);
	if (args->output && !earlier && !args->json)
		return STATUS_OK;

	/* An older result has only the sums of whole functions. */
	rows = sum_by_function(program, !json_array_size(earlier) || table_has(earlier, "place"));
	if (earlier)
		table_compare(&table, rows, earlier);
	print_rows(args, program, rows, earlier);
	return STATUS_OK;
}
