// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kgcctl/commands/commands.h"

enum status cmd_dump(const struct args *args)
{
	struct graph graph;
	uint64_t bytes;

	walk_and_name(args, &graph);
	bytes = snapshot_save(&graph, args->output);
	if (args->json)
		print_json(stdout,
			   json_pack("{s:o, s:o, s:o}", "file", json_text(args->output), "objects",
				     json_u64(graph.nr_objects), "bytes", json_u64(bytes)));
	else
		say("wrote %u objects (%s) to %s", graph.nr_objects, bytes_text(bytes).s,
		    args->output);
	return STATUS_OK;
}
