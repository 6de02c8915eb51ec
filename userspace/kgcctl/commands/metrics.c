// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints Prometheus's text format. */

#include <inttypes.h>
#include <string.h>

#include "kgcctl/commands/commands.h"

/* clang-format off */
static const struct metric {
	const char *name;
	const char *nest;
	const char *key;
	const char *help;
} metrics[] = {
	{ "committed_bytes", "stats", "committed_bytes", "Pinned memory that the heap holds." },
	{ "block_bytes", "stats", "block_bytes", "Memory in blocks and large objects." },
	{ "old_bytes", "stats", "old_bytes", "Size of the old objects." },
	{ "young_bytes", "stats", "young_bytes", "Size of the young survivors." },
	{ "goal_bytes", "stats", "goal_bytes", "Size at which the old generation is collected." },
	{ "limit_bytes", "options", "max_heap", "Limit on committed memory, or 0 for none." },
	{ "memory_limit_bytes", "stats", "memory_limit_bytes", "The cgroup's or machine's limit that leaves least." },
	{ "available_bytes", "stats", "available_bytes", "Committed memory for which that leaves room." },
	{ "starved", "stats", "starved", "1 if the live data does not fit in that." },
	{ "workers", "options", "workers", "Workers that a pause may use." },
	{ "writes_tracked", "stats", "tracked", "0 if every collection has to be full." },
	{ "allocated_bytes_total", "stats", "allocated_bytes", "Memory handed to the program." },
	{ "failed_allocations_total", "stats", "failed_allocations", "Allocations that found no memory." },
	{ "dirty_cards_total", "stats", "dirty_cards", "Dirty cards that pauses found." },
	{ "worker_cpu_seconds_total", "stats", "worker_cpu_ns", "CPU time of helper threads." },
	{ "longest_pause_seconds", "stats", "pause_max_ns", "The longest pause so far." },
	{ "longest_stop_seconds", "stats", "stopped_max_ns", "The longest stop so far." },
	{ "walks_total", "stats", "walks", "Walks of the heap, as for a snapshot." },
	{ "walk_seconds_total", "stats", "walk_ns", "Time for which they stopped the program." },
	{ "forks_total", "stats", "forks", "Forks of the process." },
	{ "fork_seconds_total", "stats", "fork_ns", "Time that the heap added to them." },
	{ "fork_copied_bytes_total", "stats", "fork_copied_bytes", "Memory copied because of forks." },
	{ "shared_bytes", "stats", "shared_bytes", "Memory held in common with other heaps." },
};

/* clang-format on */

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP kgc_%s %s\n# TYPE kgc_%s %s\n", name, help, name, type);
}

static void print_label(const char *name, const json_t *heap)
{
	char *text = escaped_copy(string_of(heap, name));

	printf(",%s=\"", name);
	for (const char *c = text; *c; c++) {
		if (*c == '"' || *c == '\\')
			putchar('\\');
		putchar(*c);
	}
	putchar('"');
	free(text);
}

/* Leaves the list of labels open. */
static void print_series(const char *name, const json_t *heap)
{
	printf("kgc_%s{pid=\"%" PRIu64 "\",heap=\"%" PRIu64 "\",uid=\"%" PRIu64
	       "\",parent=\"%" PRIu64 "\"",
	       name, number_of(heap, "pid"), number_of(heap, "heap"), number_of(heap, "uid"),
	       number_of(heap, "parent"));
	print_label("service", heap);
	print_label("comm", heap);
}

static void print_value(const json_t *heap, const char *nest, const char *key)
{
	const json_t *member = json_object_get(json_object_get(heap, nest), key);
	uint64_t value = json_is_true(member) ? 1 : json_integer_value(member);

	if (ends_with(key, "_ns"))
		printf("} %.9f\n", (double)value / NS_PER_SECOND);
	else
		printf("} %" PRIu64 "\n", value);
}

static void print_metric(const struct metric *metric, const json_t *heaps)
{
	json_t *heap;
	size_t i;

	print_heading(metric->name, ends_with(metric->name, "_total") ? "counter" : "gauge",
		      metric->help);
	json_array_foreach(heaps, i, heap) {
		if (!json_object_get(json_object_get(heap, metric->nest), metric->key))
			continue;
		print_series(metric->name, heap);
		if (!strcmp(metric->key, "memory_limit_bytes"))
			print_label("memory_source", json_object_get(heap, metric->nest));
		print_value(heap, metric->nest, metric->key);
	}
}

/* A series for each member of @nest, whose name goes in @label. */
static void print_counts(const json_t *heaps, const char *name, const char *nest, const char *label,
			 const char *help)
{
	json_t *heap, *count;
	const char *key;
	size_t i;

	print_heading(name, "counter", help);
	json_array_foreach(heaps, i, heap) {
		json_object_foreach(json_object_get(heap, nest), key, count) {
			print_series(name, heap);
			printf(",%s=\"%s\"", label, key);
			print_value(heap, nest, key);
		}
	}
}

/* The figures are those of "stats" whose names start with @stem, and @count. */
static void print_summary(const json_t *heaps, const char *stem, const char *count,
			  const char *help)
{
	static const struct {
		const char *name, *label, *key;
	} parts[] = {
		{ "", ",quantile=\"0.5\"", "_p50_ns" },
		{ "", ",quantile=\"0.9\"", "_p90_ns" },
		{ "", ",quantile=\"0.99\"", "_p99_ns" },
		{ "_sum", "", "_ns" },
		{ "_count", "", NULL },
	};
	char name[32], key[32];
	json_t *heap;
	size_t i;

	snprintf(name, sizeof(name), "%s_seconds", stem);
	print_heading(name, "summary", help);
	json_array_foreach(heaps, i, heap) {
		for (size_t part = 0; part < ARRAY_SIZE(parts); part++) {
			snprintf(name, sizeof(name), "%s_seconds%s", stem, parts[part].name);
			snprintf(key, sizeof(key), "%s%s", stem, parts[part].key ?: "");
			print_series(name, heap);
			fputs(parts[part].label, stdout);
			print_value(heap, "stats", parts[part].key ? key : count);
		}
	}
}

static void print_metrics(const json_t *heaps)
{
	print_heading("heaps", "gauge", "Heaps that the reader may see.");
	printf("kgc_heaps %zu\n", json_array_size(heaps));
	print_heading("hidden_processes", "gauge",
		      "Processes whose heaps, if any, it may not see.");
	printf("kgc_hidden_processes %zu\n", count_hidden(heaps));
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		print_metric(&metrics[i], heaps);
	print_counts(heaps, "pauses_total", "pauses", "kind", "Completed pauses of each kind.");
	print_counts(heaps, "pauses_by_cause_total", "causes", "cause",
		     "The same, by their cause.");
	print_summary(heaps, "pause", "collections",
		      "The collector's part of pauses; quantiles are over the last 128.");
	print_summary(heaps, "stopped", "stops",
		      "Whole stops for pauses, walks and forks; quantiles are over the last 128.");
}

static void print_page(void)
{
	print_metrics(fetch_heaps());
}

enum status cmd_metrics(const struct args *args)
{
	const json_t *heaps;

	if (args->listen)
		serve_metrics(args->listen, print_page);
	heaps = fetch_heaps();
	print_metrics(heaps);
	tell_of_hidden(count_hidden(heaps));
	return STATUS_OK;
}
