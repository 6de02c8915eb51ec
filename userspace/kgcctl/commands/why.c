// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Shows a shortest path from a root, through strong pointers alone if there is such a path. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "kgcctl/commands/commands.h"

#define DEFAULT_EXAMPLES 3
/* Of the path to an example, only this many steps at each end are printed as text. */
#define SHOWN_STEPS 8

struct search {
	const struct graph *graph;
	struct paths paths;
	uint32_t *sites;
};

static void print_step(const json_t *step)
{
	bool root = json_object_get(step, "root");

	printf("%-15s %-4s %-16s %-16s %8" PRIu64 " %4" PRIu64 " %-12s %s",
	       string_of(step, root ? "root" : "edge"), root ? "root" : "edge",
	       *string_of(step, "slot") ? string_of(step, "slot") : "-", string_of(step, "object"),
	       number_of(step, "size"), number_of(step, "kind"), string_of(step, "scan"),
	       flag_of(step, "old") ? "old" : "young");
	print_member("  ", step, "type");
	print_member("  from ", step, "name");
	print_member("  kind ", step, "kind_name");
	print_member("  allocated by ", step, "allocated_by");
	print_member(" at ", step, "allocated_at");
	putchar('\n');
}

/* A path down a long list has millions of steps, so each is printed and dropped. */
static void print_path(struct search *search, uint32_t object, const struct args *args)
{
	uint32_t *path = search->paths.order;
	size_t length = 0;

	for (; object != NO_OBJECT; object = paths_before(&search->paths, object))
		path[length++] = object;

	puts(args->json ?
		     "[" :
		     "HELD BY              SLOT             OBJECT               SIZE KIND SCAN         AGE");
	for (size_t left = length; left--;) {
		json_t *step;

		if (args->size && !args->json && length - left > SHOWN_STEPS &&
		    left > SHOWN_STEPS) {
			printf("... %zu more steps\n", left + 1 - SHOWN_STEPS);
			left = SHOWN_STEPS - 1;
		}
		step = paths_step(&search->paths, path[left], search->sites);
		if (args->json) {
			json_dumpf(step, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
			puts(left ? "," : "\n]");
		} else {
			print_step(step);
		}
		json_decref(step);
	}
}

static uint64_t parse_address(const char *text)
{
	uint64_t address;
	char *end;

	errno = 0;
	address = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)*text) || *end || errno)
		die(STATUS_USAGE, "'%s' is not an address in hexadecimal", text);
	return address;
}

static void explain_address(struct search *search, uint64_t address, const struct args *args)
{
	uint32_t object = graph_find(search->graph, address);

	if (object == NO_OBJECT)
		die(STATUS_UNREACHABLE, "0x%" PRIx64 " is not in any object that the roots reach",
		    address);
	if (!search->paths.from[object])
		die(STATUS_UNREACHABLE, "only weak pointers lead to 0x%" PRIx64, address);
	print_path(search, object, args);
}

static bool is_example(const struct search *search, size_t object, uint64_t size)
{
	return object_size(&search->graph->objects[object]) == size && search->paths.from[object];
}

/* Rounds *@size up to what an object of that many bytes takes. */
static uint64_t count_examples(const struct search *search, uint64_t *size)
{
	uint64_t count = 0;

	*size = size_taken(*size);
	for (size_t i = 0; i < search->graph->nr_objects; i++)
		count += is_example(search, i, *size);
	return count;
}

/* They are spread evenly, so that most show what holds most. */
static void explain_size(struct search *search, const struct args *args)
{
	uint64_t wanted = args->count == UINT64_MAX ? DEFAULT_EXAMPLES : args->count;
	uint64_t size = args->size, count, seen = 0, shown = 0;

	count = count_examples(search, &size);
	if (!count && size == args->size) {
		/* libgc adds a byte to each request. */
		size++;
		count = count_examples(search, &size);
	}
	if (!count)
		die(STATUS_UNREACHABLE,
		    "no object of %" PRIu64 " bytes is alive; see 'kgcctl histogram'", args->size);
	wanted = wanted < count ? wanted : count;

	if (!args->json)
		printf("%" PRIu64 " of the %" PRIu64 " live objects of %" PRIu64 " bytes:\n",
		       wanted, count, size);
	for (size_t i = 0; shown < wanted; i++) {
		if (!is_example(search, i, size) || seen++ != (shown * count + count / 2) / wanted)
			continue;
		fputs(!args->json ? "\n" : shown ? "," : "[", stdout);
		print_path(search, i, args);
		shown++;
	}
	if (args->json)
		puts("]");
}

enum status cmd_why(const struct args *args)
{
	uint64_t address = *args->operands ? parse_address(*args->operands) : 0;
	struct graph graph;
	struct search search = { .graph = &graph };

	if (!*args->operands == !args->size)
		die(STATUS_USAGE, "why needs either an ADDRESS or --size");
	walk_and_name(args, &graph);
	paths_find(&graph, &search.paths);
	search.sites = graph_sites(&graph);
	if (args->size)
		explain_size(&search, args);
	else
		explain_address(&search, address, args);
	return STATUS_OK;
}
