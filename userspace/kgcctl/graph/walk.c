// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Receives a walk. The program may be stopped meanwhile, so the records are only spooled. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/graph/graph.h"
#include "kgcctl/reach/channel.h"

#define PROGRESS_NS (NS_PER_SECOND / 10)
/* Roots and the edges of callback objects lie outside the heap, so its size does not bound them. */
#define OUTSIDE_RECORDS (1 << 22)

struct receiver {
	const struct args *args;
	struct graph *graph;
	uint64_t nr_records;
	uint64_t limit;
};

void show_progress(const char *stage, uint64_t done, uint64_t total)
{
	static uint64_t next_ns;

	if (stage && now_ns() < next_ns)
		return;
	next_ns = stage ? now_ns() + PROGRESS_NS : 0;
	if (!isatty(STDERR_FILENO))
		return;

	fputs("\r\033[K", stderr);
	if (stage && total)
		fprintf(stderr, "%s: %" PRIu64 "%%\r", stage, 100 * done / total);
	else if (stage)
		fprintf(stderr, "%s: %" PRIu64 "\r", stage, done);
}

/* At most an edge for each word, and an object and its first word for every two. */
static uint64_t most_records(struct heap *heap)
{
	json_t *description = heap->transport->describe(heap);
	uint64_t most = number_of(json_object_get(description, "stats"), "committed_bytes") / 4;
	/* Each record stands for a byte in use. */
	uint64_t used = heap->transport->claims_sizes ? process_used_bytes(heap->process) : most;

	json_decref(description);
	return OUTSIDE_RECORDS + (used < most ? used : most);
}

/* Without a limit, a program could fill the administrator's disk. */
static void check_length(struct receiver *receiver)
{
	const struct args *args = receiver->args;

	if (args->from || receiver->nr_records <= receiver->limit)
		return;
	receiver->limit = most_records(heap_open(args->target));
	if (receiver->nr_records > receiver->limit)
		die(STATUS_FAILED, "process %u sent more records than its heap can account for",
		    args->target.pid);
}

static void take_records(const struct kgc_walk_record *records, size_t count, void *data)
{
	struct receiver *receiver = data;

	receiver->nr_records += count;
	check_length(receiver);
	graph_add(receiver->graph, records, count);
	show_progress("objects and pointers received", receiver->nr_records, 0);
}

static void check_end(const struct args *args, int error)
{
	show_progress(NULL, 0, 0);
	if (error && args->from)
		die(STATUS_FAILED, "%s holds no whole walk of the heap: %s", args->from,
		    error == ENODATA ? "it is only a profile" : strerror(error));
	if (error == ESRCH)
		die(STATUS_NO_HEAP, "the heap of process %u went during the walk",
		    args->target.pid);
	if (error == EPERM || error == EACCES)
		die_refused(args->target, error, "it has changed its credentials");
	if (error == ETIMEDOUT)
		die(STATUS_TIMEOUT, "process %u gave up the walk because kgcctl fell behind",
		    args->target.pid);
	if (error)
		die(STATUS_FAILED, "process %u could not finish the walk: %s", args->target.pid,
		    strerror(error));
}

/* A fork costs about as much for each page as a walk does for each record. */
static bool walk_beats_fork(struct heap *heap)
{
	json_t *rows = heap->transport->census(heap), *row;
	uint64_t records = 0, pages = 0;
	size_t i;

	json_array_foreach(rows, i, row) {
		records += number_of(row, "objects");
		if (strcmp(string_of(row, "scan"), "none") != 0)
			records += number_of(row, "bytes") / sizeof(uint64_t);
		pages += number_of(row, "bytes") / KGC_PAGE_SIZE;
	}
	json_decref(rows);
	return records < pages;
}

static int receive(struct heap *heap, struct recording *recording, struct program *program)
{
	struct receiver *receiver = recording->data;
	bool in_place = receiver->args->in_place || !tour_may_copy(heap->process) ||
			walk_beats_fork(heap);
	int error = tour_take(heap, in_place, recording, program);

	if (!error || error == ESRCH || error == EPERM || error == EACCES || in_place)
		return error;
	say("process %u could not walk a copy of itself, and now stops for the walk",
	    heap->target.pid);
	graph_begin(receiver->graph);
	receiver->nr_records = 0;
	return tour_take(heap, true, recording, program);
}

void walk_heap(const struct args *args, struct graph *graph)
{
	struct receiver receiver = { args, graph, 0, OUTSIDE_RECORDS };
	struct recording recording = { .args = args, .take = take_records, .data = &receiver };
	struct program *program;

	*graph = (struct graph){};
	graph_begin(graph);
	if (args->from) {
		program = recording_load(&recording);
		check_end(args, (int)recording.error);
	} else {
		struct heap *heap = heap_open(args->target);

		program = program_of(heap);
		check_end(args, receive(heap, &recording, program));
	}

	graph->program = program;
	graph_index(graph);
}

json_t *count_heap(const struct args *args, struct program *program, struct graph *graph)
{
	struct receiver receiver = { args, graph, 0, OUTSIDE_RECORDS };
	json_t *rows;

	graph_begin(graph);
	rows = census_take(heap_open(args->target), take_records, &receiver);
	graph->program = program;
	graph->census = true;
	graph_index(graph);
	return rows;
}
