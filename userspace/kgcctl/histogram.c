// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <inttypes.h>

#include "channel.h"
#include "json.h"
#include "output.h"

static json_t *fetch_rows(struct target target)
{
	json_t *rows = json_array(), *messages, *message;
	struct channel channel;
	size_t i;

	channel_open(&channel, target);
	messages = channel_call(&channel, channel_request(&channel, KGC_CMD_CENSUS, NLM_F_DUMP));
	channel_close(&channel);

	json_array_foreach(messages, i, message)
		if (json_object_get(message, "row"))
			json_array_append(rows, json_object_get(message, "row"));
	json_decref(messages);
	return rows;
}

static void print_row(const json_t *row)
{
	printf("%4" PRIu64 " %-12s ", number_of(row, "kind"), string_of(row, "scan"));
	if (number_of(row, "size"))
		printf("%6" PRIu64, number_of(row, "size"));
	else
		printf("%6s", "large");
	printf(" %11" PRIu64 " %11" PRIu64 " %8s\n", number_of(row, "objects"),
	       number_of(row, "old_objects"), bytes_text(number_of(row, "bytes")).s);
}

enum status cmd_histogram(const struct args *args)
{
	json_t *rows = fetch_rows(args->target), *row;
	uint64_t objects = 0, old_objects = 0, bytes = 0;
	size_t i;

	sort_descending(rows, NULL, "bytes");
	if (args->json) {
		print_json(stdout, rows);
		return STATUS_OK;
	}

	puts("KIND SCAN           SIZE     OBJECTS         OLD    BYTES");
	json_array_foreach(rows, i, row) {
		print_row(row);
		objects += number_of(row, "objects");
		old_objects += number_of(row, "old_objects");
		bytes += number_of(row, "bytes");
	}
	printf("%-24s %11" PRIu64 " %11" PRIu64 " %8s\n", "total", objects, old_objects,
	       bytes_text(bytes).s);
	return STATUS_OK;
}
