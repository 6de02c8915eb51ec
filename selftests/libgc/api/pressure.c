// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Registering a finalizer brings the next collection nearer, whatever the object's size. */
#include "libgc/lib/scenario.h"

#include <kselftest_harness.h>

#define MAX_FILES 1024
#define OPENINGS 4000
#define MAX_RING 400

struct habit {
	size_t size;
	/* A file stays in use until this many more have been opened. */
	int ring;
	bool unordered, on_demand;
	/* The depth of a tree that lives all the while. */
	int ballast;
};

static struct habit habit;
static int *volatile ring[MAX_RING];
static struct tree *ballast;
static bool notified;

static void close_file(void *file, void *unused)
{
	CHECK(!close(*(int *)file));
}

static void notify(void)
{
	notified = true;
}

static int *open_file(void)
{
	int *file = GC_malloc(habit.size);

	*file = dup(STDERR_FILENO);
	if (habit.unordered)
		GC_register_finalizer_no_order(file, close_file, NULL, NULL, NULL);
	else
		GC_register_finalizer(file, close_file, NULL, NULL, NULL);
	return file;
}

/* clang-format off */
VARYING(files, habit);
FIXTURE_VARIANT_ADD(files, with_buffers) { { 800 } };
FIXTURE_VARIANT_ADD(files, tiny) { { sizeof(int) } };
FIXTURE_VARIANT_ADD(files, tenured) { { 800, .ring = 300 } };
FIXTURE_VARIANT_ADD(files, tiny_and_tenured) { { sizeof(int), .ring = MAX_RING } };
FIXTURE_VARIANT_ADD(files, unordered) { { 400, .unordered = true } };
FIXTURE_VARIANT_ADD(files, finalized_on_demand) { { 400, .on_demand = true } };
FIXTURE_VARIANT_ADD(files, tenured_beside_other_data) { { 800, .ring = 200, .ballast = 14 } };
/* clang-format on */

SCENARIO_F(files, are_closed_before_descriptors_run_out)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_FILES, MAX_FILES }));
	GC_INIT();
	GC_set_finalize_on_demand(habit.on_demand);
	GC_set_finalizer_notifier(notify);
	ballast = tree(habit.ballast);
	for (int opened = 0; opened < OPENINGS; opened++) {
		int *file = open_file();

		if (*file < 0)
			CHECK_OP(opened, ==, OPENINGS);
		if (habit.ring)
			ring[opened % habit.ring] = file;
		if (notified) {
			notified = false;
			GC_invoke_finalizers();
		}
	}
	CHECK_OP(tree_count(ballast), ==, TREE_NODES(habit.ballast));
}

SCENARIO(finalizable_objects_that_live_cause_no_storm_of_collections)
{
	const int count = 20000;
	void **objects = GC_malloc(count * sizeof(*objects));

	for (int i = 0; i < count; i++) {
		objects[i] = GC_malloc_atomic(16);
		GC_register_finalizer(objects[i], finalize_nothing, NULL, NULL, NULL);
	}
	CHECK_OP(GC_get_gc_no(), <=, count / 100);
	GC_reachable_here(objects);
}

SCENARIO(pressure_starts_no_collection_while_they_are_disabled)
{
	GC_word before;

	GC_INIT();
	GC_disable();
	before = GC_get_gc_no();
	for (int i = 0; i < OPENINGS; i++)
		GC_register_finalizer(GC_malloc(16), finalize_nothing, NULL, NULL, NULL);
	CHECK_OP(GC_get_gc_no(), ==, before);
}

TEST_HARNESS_MAIN
