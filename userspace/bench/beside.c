// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The same young pauses beside things that should cost them nothing: old data that is not written, links
 * and finalizers while old objects are freed, and threads that sleep. The collector's log has the pauses.
 */
#include <poll.h>
#include <pthread.h>

#include "lib/tree.h"

#define WRITTEN_BYTES (16 * MIB)
#define GARBAGE_LEVELS 11
#define WARM_UP_ROUNDS 8192
#define ROUNDS 4096

static uint64_t cut_short;
static void **volatile named;

static void *sleep_on(void *unused)
{
	for (;;) {
		if (poll(NULL, 0, -1) < 0)
			__atomic_add_fetch(&cut_short, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void ignore(void *object, void *unused)
{
}

/* Half have a link to the next, and half a finalizer; or none of that. All are there to be freed. */
static void make_named(uint64_t count, bool with_entries)
{
	named = bench_alloc(count * sizeof(void *));
	for (uint64_t i = 0; i < count; i++) {
		void **object = named[i] = GC_MALLOC_ATOMIC(2 * sizeof(void *) - 1);

		if (with_entries && i % 2)
			GC_general_register_disappearing_link(object, named[i - 1]);
		else if (with_entries)
			GC_register_finalizer_no_order(object, ignore, NULL, NULL, NULL);
	}
}

/* Each round drops 64 KiB, stores a new leaf in one of the first trees, and may free an object. */
static void run_rounds(struct grove grove, uint64_t rounds)
{
	static uint64_t random = 1, freed;

	while (rounds--) {
		uint32_t index = bench_random(&random, grove_size(WRITTEN_BYTES));
		struct node *parent = grove.trees[index % grove.count];

		while (parent->left->left)
			parent = parent->left;
		parent->left = tree_build(1, index % grove.count + GROVE_LEVELS - 1);
		tree_check(tree_build(GARBAGE_LEVELS, index), GARBAGE_LEVELS, index);
		if (named && rounds % 16 == 0) {
			GC_FREE(named[2 * freed + 1]);
			named[2 * freed++ + 1] = NULL;
		}
	}
}

int main(int argc, char **argv)
{
	struct grove grove;
	pthread_t thread;

	bench_init(argc, argv, "[LIVE_MIB [OBJECTS_TO_FREE [WITH_ENTRIES [SLEEPERS]]]]");
	grove = grove_build(bench_live_bytes(64));
	if (bench_argument(2, 0))
		make_named(bench_argument(2, 0) + WARM_UP_ROUNDS, bench_argument(3, 0));
	GC_gcollect();
	run_rounds(grove, WARM_UP_ROUNDS);
	for (uint64_t i = 0; i < bench_argument(4, 0); i++)
		bench_check(!pthread_create(&thread, NULL, sleep_on, NULL));

	bench_put("start_ns", bench_now());
	run_rounds(grove, ROUNDS);
	bench_put("cut_short", __atomic_load_n(&cut_short, __ATOMIC_RELAXED));
	bench_put("checksum", grove_check(grove));
	return bench_finish();
}
