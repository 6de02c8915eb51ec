// SPDX-License-Identifier: GPL-2.0 OR MIT
/* list, stat and top: the figures that are at hand. */

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kgcctl/commands/commands.h"

#define BYTES(object, key) (bytes_text(number_of(object, key)).s)
#define TIME(object, key) (duration_text(number_of(object, key)).s)
#define CLEAR_SCREEN "\033[H\033[J"

static bool has_reliance(const json_t *stats)
{
	return strcmp(string_of(stats, "reliance"), "none") != 0;
}

static void print_list_row(const json_t *heap)
{
	const json_t *stats = json_object_get(heap, "stats");

	printf("%7" PRIu64 " %5" PRIu64 " %5" PRIu64 " %7s %7s %7s %6" PRIu64 " %7s %7s %-7s ",
	       number_of(heap, "pid"), number_of(heap, "heap"), number_of(heap, "uid"),
	       BYTES(stats, "committed_bytes"), BYTES(stats, "old_bytes"),
	       BYTES(stats, "allocation_rate"), number_of(stats, "collections"),
	       TIME(stats, "stopped_p50_ns"), TIME(stats, "stopped_p99_ns"),
	       string_of(heap, "backend"));
	printf("%-9s %7" PRIu64 " %-12s  %s\n",
	       flag_of(stats, "tracked") && !has_reliance(stats) ? "gen" : "full-only",
	       number_of(heap, "parent"),
	       *string_of(heap, "service") ? escaped_text(string_of(heap, "service")).s : "-",
	       name_text(heap).s);
}

enum status cmd_list(const struct args *args)
{
	json_t *heaps = fetch_heaps(), *heap;
	size_t i;

	if (args->json) {
		print_json(stdout, heaps);
	} else {
		puts("    PID  HEAP   UID    SIZE     OLD ALLOC/S PAUSES     P50     P99 BACKEND MODE       PARENT SERVICE       COMMAND");
		json_array_foreach(heaps, i, heap)
			print_list_row(heap);
	}
	tell_of_hidden(count_hidden(heaps));
	return STATUS_OK;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

static void print_memory(const json_t *stats, const json_t *options)
{
	printf("size         %s committed, %s in blocks, limit %s\n",
	       BYTES(stats, "committed_bytes"), BYTES(stats, "block_bytes"),
	       number_of(options, "max_heap") ? BYTES(options, "max_heap") : "none");
	printf("memory       %s by %s, which leaves the heap %s%s\n",
	       BYTES(stats, "memory_limit_bytes"), string_of(stats, "memory_source"),
	       BYTES(stats, "available_bytes"),
	       flag_of(stats, "starved") ? "; the live data does not fit" : "");
	printf("generations  %s old of a goal of %s, %s young\n", BYTES(stats, "old_bytes"),
	       BYTES(stats, "goal_bytes"), BYTES(stats, "young_bytes"));
	printf("allocation   %s/s, %s in all, %" PRIu64 " failed\n",
	       BYTES(stats, "allocation_rate"), BYTES(stats, "allocated_bytes"),
	       number_of(stats, "failed_allocations"));
}

/* Those that are not 0. */
static void print_counts(const char *before, json_t *counts)
{
	const char *name;
	json_t *count;

	json_object_foreach(counts, name, count) {
		if (json_integer_value(count)) {
			printf("%s%lld %s", before, json_integer_value(count), name);
			before = ", ";
		}
	}
}

static void print_pauses(const json_t *heap, const json_t *stats)
{
	printf("collections  %" PRIu64, number_of(stats, "collections"));
	print_counts(", ", json_object_get(heap, "pauses"));
	print_counts("\ncauses       ", json_object_get(heap, "causes"));
	printf("\npauses       p50 %s, p90 %s, p99 %s, max %s\n", TIME(stats, "pause_p50_ns"),
	       TIME(stats, "pause_p90_ns"), TIME(stats, "pause_p99_ns"),
	       TIME(stats, "pause_max_ns"));
	printf("paused       %s, %.1f%% of %s\n", TIME(stats, "pause_ns"),
	       percent(number_of(stats, "pause_ns"), number_of(stats, "age_ns")),
	       TIME(stats, "age_ns"));
}

static void print_stops(const json_t *stats)
{
	printf("stops        p50 %s, p90 %s, p99 %s, max %s\n", TIME(stats, "stopped_p50_ns"),
	       TIME(stats, "stopped_p90_ns"), TIME(stats, "stopped_p99_ns"),
	       TIME(stats, "stopped_max_ns"));
	printf("stopped      %s, %.1f%%, in %" PRIu64 " stops for pauses, walks and forks\n",
	       TIME(stats, "stopped_ns"),
	       percent(number_of(stats, "stopped_ns"), number_of(stats, "age_ns")),
	       number_of(stats, "stops"));
	printf("walks        %" PRIu64 ", which stopped it for %s\n", number_of(stats, "walks"),
	       TIME(stats, "walk_ns"));
}

static void print_forks(const json_t *stats)
{
	printf("forks        %" PRIu64, number_of(stats, "forks"));
	if (json_object_get(stats, "fork_ns"))
		printf(", which took %s; %s copied, %s shared now", TIME(stats, "fork_ns"),
		       BYTES(stats, "fork_copied_bytes"), BYTES(stats, "shared_bytes"));
	putchar('\n');
}

enum status cmd_stat(const struct args *args)
{
	json_t *heap = fetch_heap(args->target);
	const json_t *stats = json_object_get(heap, "stats");
	const json_t *options = json_object_get(heap, "options");

	add_kin(json_pack("[O]", heap));
	if (args->json) {
		print_json(stdout, heap);
		return STATUS_OK;
	}
	printf("process      %" PRIu64 " (%s), uid %" PRIu64 ", heap %" PRIu64 ", %s back end%s\n",
	       number_of(heap, "pid"), name_text(heap).s, number_of(heap, "uid"),
	       number_of(heap, "heap"), string_of(heap, "backend"),
	       flag_of(options, "attached") ? ", attached" : "");
	printf("parent       %" PRIu64, number_of(heap, "parent"));
	print_member(", in service ", heap, "service");
	putchar('\n');
	print_memory(stats, options);
	print_pauses(heap, stats);
	print_stops(stats);
	printf("dirty cards  %" PRIu64 "%s\n", number_of(stats, "dirty_cards"),
	       flag_of(stats, "tracked") ? "" : "; writes are not tracked");
	printf("workers      %" PRIu64 ", whose helpers have used %s of CPU\n",
	       number_of(options, "workers"), TIME(stats, "worker_cpu_ns"));
	print_forks(stats);
	printf("cycle        %s\n", string_of(stats, "cycle"));
	if (has_reliance(stats))
		printf("reliance     on %s, so every pause is full\n",
		       string_of(stats, "reliance"));
	return STATUS_OK;
}

/* Gives @heap a member "interval" with the growth of its counters since @before, or its birth. */
static void add_interval(json_t *heap, const json_t *before)
{
	static const char *const counters[] = { "age_ns",    "allocated_bytes", "collections",
						"pause_ns",  "dirty_cards",	"worker_cpu_ns",
						"stopped_ns" };
	json_t *interval = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		uint64_t now = number_of(json_object_get(heap, "stats"), counters[i]);
		uint64_t then = number_of(json_object_get(before, "stats"), counters[i]);

		json_object_set_new(interval, counters[i], json_u64(now > then ? now - then : 0));
	}
	json_object_set_new(heap, "interval", interval);
}

static struct text key_of(const json_t *heap)
{
	struct text key;

	snprintf(key.s, sizeof(key.s), "%" PRIu64 " %" PRIu64 " %s", number_of(heap, "pid"),
		 number_of(heap, "heap"), string_of(heap, "backend"));
	return key;
}

/* Returns the heaps by their keys, to be the next call's @earlier. */
static json_t *add_intervals(json_t *heaps, const json_t *earlier)
{
	json_t *index = json_object(), *heap;
	size_t i;

	json_array_foreach(heaps, i, heap) {
		add_interval(heap, json_object_get(earlier, key_of(heap).s));
		json_object_set(index, key_of(heap).s, heap);
	}
	return index;
}

static void print_top_row(const json_t *heap)
{
	const json_t *stats = json_object_get(heap, "stats");
	const json_t *interval = json_object_get(heap, "interval");
	uint64_t ns = number_of(interval, "age_ns") ?: 1;
	double seconds = (double)ns / NS_PER_SECOND;

	printf("%7" PRIu64 " %7s %7s %8.1f %7.1f %7s %7.0f %8.1f  %s\n", number_of(heap, "pid"),
	       BYTES(stats, "committed_bytes"),
	       bytes_text(number_of(interval, "allocated_bytes") / seconds).s,
	       number_of(interval, "collections") / seconds,
	       percent(number_of(interval, "stopped_ns"), ns), TIME(stats, "stopped_p99_ns"),
	       number_of(interval, "dirty_cards") / seconds,
	       percent(number_of(interval, "worker_cpu_ns"), ns), name_text(heap).s);
}

static void print_top(const json_t *heaps)
{
	size_t rows = json_array_size(heaps);
	struct winsize screen;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) && screen.ws_row > 2) {
		fputs(CLEAR_SCREEN, stdout);
		if (rows > screen.ws_row - 2U)
			rows = screen.ws_row - 2U;
	}
	puts("    PID    SIZE ALLOC/S PAUSES/S %PAUSED     P99 CARDS/S %WORKERS  COMMAND");
	for (size_t i = 0; i < rows; i++)
		print_top_row(json_array_get(heaps, i));
}

/* As in top(1), the first sample covers each heap's whole life. */
enum status cmd_top(const struct args *args)
{
	uint64_t interval_ns = args->interval_ns ?: 2 * NS_PER_SECOND;
	json_t *earlier = NULL;

	for (uint64_t sample = 0; sample < args->count; sample++) {
		json_t *heaps, *index;

		if (sample)
			wait_readable(-1, now_ns() + interval_ns);
		heaps = fetch_heaps();
		index = add_intervals(heaps, earlier);
		json_decref(earlier);
		earlier = index;

		sort_descending(heaps, "interval", "stopped_ns");
		if (args->json)
			print_json(stdout, heaps);
		else
			print_top(heaps);
		if (!sample)
			tell_of_hidden(count_hidden(heaps));
		json_decref(heaps);
		fflush(stdout);
	}
	return STATUS_OK;
}
