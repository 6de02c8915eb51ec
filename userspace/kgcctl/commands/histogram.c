// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/commands/commands.h"

#define TYPES_SHOWN 3

static const struct table table = {
	.command = "histogram",
	.keys = (const char *const[]){ "kind", "scan", "size", NULL },
	.bytes = "bytes",
	.objects = "objects",
};

static const struct table type_table = {
	.keys = (const char *const[]){ "type", NULL },
	.bytes = "bytes",
	.objects = "objects",
};

/* Those of one type in one row. */
struct share {
	uint32_t row;
	uint16_t type;
	uint64_t objects;
	uint64_t bytes;
};

static uint64_t key_of(uint64_t kind, uint64_t size)
{
	return kind % KGC_MAX_KINDS * (KGC_MAX_SMALL + 1) + (size > KGC_MAX_SMALL ? 0 : size);
}

static void add_types(json_t *rows, const struct graph *graph)
{
	struct map row_numbers = {}, share_numbers = {};
	struct share *shares = xgrow(NULL, 1, sizeof(*shares));
	size_t nr_shares = 0, i;
	json_t *row;

	json_array_foreach(rows, i, row) {
		*map_at(&row_numbers, key_of(number_of(row, "kind"), number_of(row, "size"))) = i;
		json_object_set_new(row, "types", json_array());
	}
	for (i = 0; i < graph->nr_objects; i++) {
		uint64_t size = object_size(&graph->objects[i]);
		uint64_t key = key_of(graph->objects[i].kind, size);
		uint32_t *number;

		if (!graph->types[i])
			continue;
		number = map_at(&share_numbers, key * MAX_TYPES + graph->types[i]);
		if (!*number) {
			shares = xgrow(shares, ++nr_shares, sizeof(*shares));
			shares[nr_shares - 1] = (struct share){ .row = *map_at(&row_numbers, key),
								.type = graph->types[i] };
			*number = nr_shares;
		}
		shares[*number - 1].objects++;
		shares[*number - 1].bytes += size;
	}
	for (i = 0; i < nr_shares; i++)
		json_array_append_new(
			json_object_get(json_array_get(rows, shares[i].row), "types"),
			json_pack("{s:O, s:o, s:o}", "type", type_name(shares[i].type), "objects",
				  json_u64(shares[i].objects), "bytes", json_u64(shares[i].bytes)));
	json_array_foreach(rows, i, row)
		sort_descending(json_object_get(row, "types"), NULL, "bytes");
	map_clear(&row_numbers);
	map_clear(&share_numbers);
	free(shares);
}

static json_t *fetch_rows(const struct args *args)
{
	struct graph graph;
	json_t *rows = count_and_name(args, &graph), *row;
	size_t i;

	json_array_foreach(rows, i, row)
		program_name_kind(graph.program, number_of(row, "kind"), row);
	if (graph.census)
		add_types(rows, &graph);
	graph_free(&graph);
	sort_descending(rows, NULL, "bytes");
	return rows;
}

static void compare_types(json_t *rows, const json_t *earlier)
{
	struct map numbers = {};
	json_t *row;
	size_t i;

	json_array_foreach(earlier, i, row)
		*map_at(&numbers, key_of(number_of(row, "kind"), number_of(row, "size"))) = i + 1;
	json_array_foreach(rows, i, row) {
		size_t old = *map_at(&numbers,
				     key_of(number_of(row, "kind"), number_of(row, "size")));

		if (json_object_get(row, "types"))
			table_compare(&type_table, json_object_get(row, "types"),
				      json_object_get(json_array_get(earlier, old - 1), "types"));
	}
	map_clear(&numbers);
}

static void print_types(const json_t *types)
{
	for (size_t i = 0; i < TYPES_SHOWN && i < json_array_size(types); i++) {
		const json_t *type = json_array_get(types, i);
		int64_t growth = (int64_t)number_of(type, "growth_objects");

		printf("%s%s", i ? ", " : "  ", count_text(number_of(type, "objects")).s);
		print_member(" ", type, "type");
		if (growth)
			printf(" (%c%s)", growth < 0 ? '-' : '+',
			       count_text(growth < 0 ? -(uint64_t)growth : growth).s);
	}
}

static void print_figures(const json_t *row, bool growth)
{
	printf(" %11" PRIu64 " %11" PRIu64 " %8s", number_of(row, "objects"),
	       number_of(row, "old_objects"), bytes_text(number_of(row, "bytes")).s);
	if (growth)
		printf(" %+11" PRId64 " %8s", (int64_t)number_of(row, "growth_objects"),
		       growth_text((int64_t)number_of(row, "growth_bytes")).s);
	print_member("  ", row, "kind_name");
	print_types(json_object_get(row, "types"));
	putchar('\n');
}

static void print_rows(const json_t *rows, bool growth)
{
	static const char *const sums[] = { "objects", "old_objects", "bytes", "growth_objects",
					    "growth_bytes" };
	json_t *total = json_object(), *row;
	size_t i;

	printf("KIND SCAN           SIZE     OBJECTS         OLD    BYTES%s\n",
	       growth ? "    +OBJECTS   GROWTH" : "");
	json_array_foreach(rows, i, row) {
		printf("%4" PRIu64 " %-12s ", number_of(row, "kind"),
		       escaped_text(string_of(row, "scan")).s);
		if (number_of(row, "size"))
			printf("%6" PRIu64, number_of(row, "size"));
		else
			printf("%6s", "large");
		print_figures(row, growth);
		for (size_t sum = 0; sum < ARRAY_SIZE(sums); sum++)
			shift_by(total, sums[sum], number_of(row, sums[sum]));
	}
	printf("%-24s", "total");
	print_figures(total, growth);
	json_decref(total);
}

enum status cmd_histogram(const struct args *args)
{
	json_t *earlier = args->since ? table_load(&table, args->since) : NULL, *rows;

	if (args->interval_ns) {
		earlier = fetch_rows(args);
		wait_readable(-1, now_ns() + args->interval_ns);
	}
	rows = fetch_rows(args);
	if (args->output)
		table_save(&table, rows, args->output);
	if (table_has(earlier, "types"))
		compare_types(rows, earlier);
	if (earlier)
		table_compare(&table, rows, earlier);

	if (args->json)
		print_json(stdout, rows);
	else if (!args->output || strcmp(args->output, "-") != 0)
		print_rows(rows, earlier);
	return STATUS_OK;
}
