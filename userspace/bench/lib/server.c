// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A server with a long-lived table of small trees. A request reads a random entry, builds a reply
 * of 63 nodes from it and drops the reply. Some requests then replace another random entry.
 *
 * With BENCH_LIMIT set, the same requests run without a collector: each reply overwrites the last,
 * and each entry the one that it replaces.
 */
#include "server.h"

#include <stdlib.h>

#include "tree.h"
#include "watch.h"

#define REPLY_LEVELS 6
#define ENTRY_BYTES (tree_nodes(GROVE_LEVELS) * NODE_BYTES)
/* Reading the clock for every request would be a visible part of its cost. */
#define REQUESTS_PER_TICK 8

struct server {
	struct node **table;
	uint32_t entries;
	/* Outside the heap, so that a stale entry in the table cannot vouch for itself. */
	uint32_t *seeds;
	void *entry_space;
	void *reply_space;
};

static void set_entry(struct server *server, uint32_t key, uint32_t seed)
{
	server->seeds[key] = seed;
	if (server->entry_space)
		server->table[key] = tree_build_in(server->entry_space + key * ENTRY_BYTES,
						   GROVE_LEVELS, seed);
	else
		server->table[key] = tree_build(GROVE_LEVELS, seed);
}

static uint64_t get_entry(const struct server *server, uint32_t key)
{
	return tree_check(server->table[key], GROVE_LEVELS, server->seeds[key]);
}

static uint64_t reply(const struct server *server, uint64_t seed)
{
	struct node *tree = server->reply_space ?
				    tree_build_in(server->reply_space, REPLY_LEVELS, seed) :
				    tree_build(REPLY_LEVELS, seed);

	return tree_check(tree, REPLY_LEVELS, seed);
}

static void fill_table(struct server *server, uint64_t bytes)
{
	server->entries = grove_size(bytes);
	server->table = bench_alloc(server->entries * sizeof(*server->table));
	server->seeds = calloc(server->entries, sizeof(*server->seeds));
	bench_check(server->seeds);
	if (getenv("BENCH_LIMIT")) {
		server->entry_space = calloc(server->entries, ENTRY_BYTES);
		server->reply_space = calloc(tree_nodes(REPLY_LEVELS), NODE_BYTES);
		bench_check(server->entry_space && server->reply_space);
	}
	for (uint32_t key = 0; key < server->entries; key++)
		set_entry(server, key, key);
}

int server_main(int argc, char **argv, unsigned int replace_period, uint64_t default_requests)
{
	uint64_t requests, checksum = 0, random = 1;
	static struct server server;
	struct watch watch;

	bench_init(argc, argv, "[LIVE_MIB [REQUESTS]]");
	requests = bench_argument(2, default_requests);
	fill_table(&server, bench_live_bytes(256));

	watch_start(&watch);
	for (uint32_t i = 0; i < requests; i++) {
		uint64_t entry = get_entry(&server, bench_random(&random, server.entries));

		checksum += reply(&server, entry);
		if (i % replace_period == 0)
			set_entry(&server, bench_random(&random, server.entries), i);
		if (i % REQUESTS_PER_TICK == 0)
			watch_tick(&watch);
	}
	watch_put(&watch);

	for (uint32_t key = 0; key < server.entries; key++)
		checksum += get_entry(&server, key);
	bench_put("checksum", checksum);
	bench_put("allocated_bytes", requests * tree_nodes(REPLY_LEVELS) * NODE_BYTES +
					     requests / replace_period * ENTRY_BYTES);
	return bench_finish();
}
