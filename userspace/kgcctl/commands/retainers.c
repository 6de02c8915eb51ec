// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Ranks the suspects of a leak, and says what each is, what it holds and what holds it. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/commands/commands.h"

#define DEFAULT_ROWS 10
#define MAX_ROWS 100
#define SORTS_SHOWN 5
/* In text, a lone object is left out unless it is this share of what is held. */
#define LONE_SHARE 10

static const struct table table = {
	.command = "retainers",
	.keys = (const char *const[]){ "name", NULL },
	.detail = "route",
	.bytes = "bytes",
	.objects = "objects",
};

struct inquiry {
	struct graph graph;
	struct paths paths;
	struct suspects suspects;
	uint32_t *sites;
};

/*
 * One suspect's objects of one sort. @site is that of most of their samples, if any has a majority, and
 * leads by @lead of them.
 */
struct sort {
	json_t *row;
	uint64_t bytes;
	uint32_t objects;
	uint32_t example;
	uint32_t site;
	uint32_t lead;
};

/* Each has its "suspect", as a number, until it is described. */
static json_t *inquire(const struct args *args, struct inquiry *inquiry)
{
	json_t *rows = json_array();

	walk_and_name(args, &inquiry->graph);
	paths_find(&inquiry->graph, &inquiry->paths);
	suspects_find(&inquiry->paths, &inquiry->suspects);
	for (uint32_t i = 0; i < inquiry->suspects.count; i++) {
		const struct suspect *it = &inquiry->suspects.list[i];
		const struct holder *holder = it->holder;

		json_array_append_new(
			rows,
			json_pack("{s:s, s:s, s:O, s:o, s:o, s:b, s:i}", "name",
				  holder ? json_string_value(holder->name) :
					   "(shared by several roots)",
				  "root", holder ? name_of(&root_names, holder->type) : "several",
				  "route", it->route, "bytes", json_u64(it->bytes), "objects",
				  json_u64(it->objects), "shared", it->shared, "suspect", i));
	}
	sort_descending(rows, NULL, "bytes");
	return rows;
}

/* An exact match is the longest. Otherwise one lay in the other, as the heap was divided then. */
static json_t *nearest_route(const json_t *rows, const char *route)
{
	json_t *row, *best = NULL;
	size_t i, longest = 0;

	json_array_foreach(rows, i, row) {
		const char *other = string_of(row, "route");
		size_t length = strnlen(other, strlen(route));

		if (!strcmp(other, route))
			return json_object_get(row, "route");
		if (!strncmp(other, route, length) && (!best || length > longest)) {
			best = json_object_get(row, "route");
			longest = length;
		}
	}
	return best;
}

static void compare(json_t *rows, json_t *earlier)
{
	json_t *by_name = json_object(), *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		if (!json_object_get(by_name, string_of(row, "name")))
			json_object_set_new(by_name, string_of(row, "name"), json_array());
		json_array_append(json_object_get(by_name, string_of(row, "name")), row);
	}
	json_array_foreach(earlier, i, row)
		json_object_set(row, "route",
				nearest_route(json_object_get(by_name, string_of(row, "name")),
					      string_of(row, "route")));
	json_decref(by_name);
	table_compare(&table, rows, earlier);
}

static void count_object(struct sort *sort, const struct inquiry *inquiry, uint32_t object)
{
	uint32_t site = inquiry->sites[object];

	if (!sort->objects++ || (site && !sort->lead)) {
		sort->example = object;
		sort->site = site;
	}
	if (site)
		sort->lead += site == sort->site ? 1 : -1;
	sort->bytes += object_size(&inquiry->graph.objects[object]);
}

static json_t *describe_sort(const struct graph *graph, const struct sort *sort)
{
	const struct object *example = &graph->objects[sort->example];
	uint64_t size = object_size(example);
	json_t *row = json_pack("{s:o, s:o, s:o, s:o}", "size",
				json_u64(size > KGC_MAX_SMALL ? 0 : size), "objects",
				json_u64(sort->objects), "bytes", json_u64(sort->bytes), "example",
				json_address(object_address(example)));

	sort_describe(graph, sort->example, row);
	if (sort->site)
		site_describe(graph->program, &graph->program->sites[sort->site - 1], row);
	return row;
}

static int compare_sorts(const void *a, const void *b)
{
	const struct sort *x = a, *y = b;

	return (x->bytes < y->bytes) - (x->bytes > y->bytes) ?: x->example < y->example ? -1 : 1;
}

/* @shown has the row of each suspect that has one. */
static void add_commonest(const struct inquiry *inquiry, json_t *const *shown)
{
	struct sort *sorts = xgrow(NULL, 1, sizeof(*sorts));
	struct map numbers = {};
	size_t count = 0;

	for (uint32_t i = 0; i < inquiry->graph.nr_objects; i++) {
		uint32_t suspect = inquiry->suspects.of[i], *number;

		if (!inquiry->paths.from[i] || !shown[suspect])
			continue;
		number = map_at(&numbers, (uint64_t)suspect << 32 | sort_of(&inquiry->graph, i));
		if (!*number) {
			sorts = xgrow(sorts, count + 1, sizeof(*sorts));
			sorts[count++] = (struct sort){ .row = shown[suspect] };
			*number = count;
		}
		count_object(&sorts[*number - 1], inquiry, i);
	}
	qsort(sorts, count, sizeof(*sorts), compare_sorts);
	for (size_t i = 0; i < count; i++) {
		json_t *commonest = json_object_get(sorts[i].row, "commonest");

		if (json_array_size(commonest) < SORTS_SHOWN)
			json_array_append_new(commonest, describe_sort(&inquiry->graph, &sorts[i]));
	}
	map_clear(&numbers);
	free(sorts);
}

static void add_path(const struct inquiry *inquiry, const struct suspect *suspect, json_t *row)
{
	uint32_t object = suspect->object, steps[SUSPECT_STEPS];
	unsigned int count = suspects_path(&inquiry->paths, &inquiry->suspects, object, steps);
	json_t *path = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(path, paths_step(&inquiry->paths, steps[i], inquiry->sites));
	if (steps[count - 1] != object) {
		json_array_append_new(path, paths_step(&inquiry->paths, object, inquiry->sites));
		if (paths_before(&inquiry->paths, object) != steps[count - 1])
			json_object_set_new(json_array_get(path, count), "after_gap", json_true());
	}
	json_object_set(row, "type", type_name(inquiry->graph.types[object]));
	json_object_set_new(row, "count", json_u64(suspect->count));
	json_object_set_new(row, "path", path);
}

/* A row that only an earlier result had stays as it is. */
static void describe(struct inquiry *inquiry, json_t *rows)
{
	json_t **shown = xcalloc(inquiry->suspects.count, sizeof(*shown)), *row;
	size_t i;

	inquiry->sites = graph_sites(&inquiry->graph);
	json_array_foreach(rows, i, row) {
		uint64_t number = number_of(row, "suspect");

		json_object_set_new(row, "commonest", json_array());
		if (json_object_del(row, "suspect"))
			continue;
		shown[number] = row;
		if (inquiry->suspects.list[number].object != NO_OBJECT)
			add_path(inquiry, &inquiry->suspects.list[number], row);
	}
	add_commonest(inquiry, shown);
	free(shown);
}

/* Of a step or a sort. */
static void print_label(const json_t *it)
{
	uint64_t size = number_of(it, "size");

	if (json_object_get(it, "type")) {
		print_member("", it, "type");
		return;
	}
	if (size && size <= KGC_MAX_SMALL)
		printf("%" PRIu64 "-byte ", size);
	else
		fputs("large ", stdout);
	if (json_object_get(it, "kind_name"))
		print_member("", it, "kind_name");
	else
		printf("%s kind %" PRIu64, scan_text(string_of(it, "scan")), number_of(it, "kind"));
}

static void print_suspect(const json_t *row)
{
	const json_t *path = json_object_get(row, "path");
	const json_t *last = json_array_get(path, json_array_size(path) - 1);
	bool several = number_of(row, "count") > 1;

	if (several)
		printf("%s ", count_text(number_of(row, "count")).s);
	if (last) {
		print_label(last);
		print_member(several ? " such as " : " at ", last, "object");
	}
	print_member(last ? ", held by " : "", row, "name");
	puts(last && flag_of(row, "shared") ? " and other roots" : "");
}

static void print_contents(const json_t *row, int indent)
{
	const json_t *commonest = json_object_get(row, "commonest"), *sort;
	const char *lead = "holds ";
	size_t i;

	json_array_foreach(commonest, i, sort) {
		if (i && number_of(sort, "objects") == 1 &&
		    number_of(sort, "bytes") < number_of(row, "bytes") / LONE_SHARE)
			continue;
		printf("%*s%s%s ", i ? 0 : indent, "", lead,
		       count_text(number_of(sort, "objects")).s);
		print_label(sort);
		printf(" (%s)", bytes_text(number_of(sort, "bytes")).s);
		lead = ", ";
	}
	if (json_array_size(commonest))
		putchar('\n');
	if (json_object_get(json_array_get(commonest, 0), "allocated_by")) {
		printf("%*s", indent, "");
		print_member("mostly allocated by ", json_array_get(commonest, 0), "allocated_by");
		print_member(" at ", json_array_get(commonest, 0), "allocated_at");
		putchar('\n');
	}
}

static uint64_t address_of(const json_t *step, const char *member)
{
	return strtoull(string_of(step, member), NULL, 16);
}

static void print_path(const json_t *row, int indent)
{
	const json_t *path = json_object_get(row, "path"), *step;
	size_t i;

	if (json_array_size(path) < 2)
		return;
	printf("%*s", indent, "");
	print_member("path ", row, "name");
	json_array_foreach(path, i, step) {
		if (flag_of(step, "after_gap"))
			fputs(" > ...", stdout);
		else if (i && address_of(step, "slot"))
			printf(" +%" PRIu64,
			       address_of(step, "slot") -
				       address_of(json_array_get(path, i - 1), "object"));
		fputs(" > ", stdout);
		print_label(step);
	}
	putchar('\n');
}

static void print_rows(const json_t *rows, const struct suspects *suspects, bool growth)
{
	uint64_t total = 0;
	const json_t *row;
	size_t i;

	for (i = 0; i < suspects->count; i++)
		total += suspects->list[i].bytes;
	printf("%sRETAINED  SHARE  SUSPECT\n", growth ? "  GROWTH " : "");
	json_array_foreach(rows, i, row) {
		int width = 0;

		if (growth)
			width = printf("%8s ",
				       growth_text((int64_t)number_of(row, "growth_bytes")).s);
		width += printf("%8s %5.1f%%  ", bytes_text(number_of(row, "bytes")).s,
				100.0 * number_of(row, "bytes") / (total ?: 1));
		print_suspect(row);
		print_contents(row, width + 2);
		print_path(row, width + 2);
	}
	printf("%*s live in all\n", growth ? 17 : 8, bytes_text(total).s);
}

static void save(const json_t *rows, const char *path)
{
	json_t *copy = json_deep_copy(rows), *row;
	size_t i;

	json_array_foreach(copy, i, row)
		json_object_del(row, "suspect");
	table_save(&table, copy, path);
	json_decref(copy);
}

enum status cmd_retainers(const struct args *args)
{
	uint64_t wanted = args->count == UINT64_MAX ? DEFAULT_ROWS : args->count;
	json_t *earlier = args->since ? table_load(&table, args->since) : NULL, *rows;
	struct inquiry inquiry;

	if (wanted > MAX_ROWS)
		die(STATUS_USAGE, "--count: retainers shows at most %d suspects", MAX_ROWS);
	if (args->interval_ns) {
		earlier = inquire(args, &inquiry);
		suspects_free(&inquiry.suspects);
		paths_free(&inquiry.paths);
		graph_free(&inquiry.graph);
		wait_readable(-1, now_ns() + args->interval_ns);
	}
	rows = inquire(args, &inquiry);
	if (args->output)
		save(rows, args->output);
	if (earlier)
		compare(rows, earlier);
	while (json_array_size(rows) > wanted)
		json_array_remove(rows, json_array_size(rows) - 1);
	describe(&inquiry, rows);

	if (args->json)
		print_json(stdout, rows);
	else if (!args->output || strcmp(args->output, "-") != 0)
		print_rows(rows, &inquiry.suspects, earlier);
	return STATUS_OK;
}
