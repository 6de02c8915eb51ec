// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that ask something of the collector itself. */
#include <stdatomic.h>

#include "events.h"

void event_churn(struct dice *dice)
{
	grove_tend(main_grove, (1 + roll(dice, 12)) * MIB);
}

/* A table that lies unwritten for long enough to leave kgc's pauses, and then gets new objects. */
void event_cold_table(struct dice *dice)
{
	const size_t count = 24, stride = 2 * MIB / sizeof(struct ref);
	struct ref *table = allocate(count * stride * sizeof(*table));

	for (int pauses = 0; pauses < 8; pauses++)
		grove_tend(main_grove, 16 * MIB);
	for (size_t i = 0; i < count; i++)
		tree_grow(&table[i * stride], 1, dice);
	grove_prove(main_grove);
	for (size_t i = 0; i < count; i++) {
		tree_check(&table[i * stride]);
		tree_drop(&table[i * stride], dice);
	}
	GC_free(table);
}

static void collect_a_little(void)
{
	GC_collect_a_little();
}

void event_collect(struct dice *dice)
{
	static const struct way {
		const char *name;
		void (*collect)(void);
	} ways[] = {
		{ "GC_gcollect", GC_gcollect },
		{ "GC_gcollect_and_unmap", GC_gcollect_and_unmap },
		{ "GC_collect_a_little", collect_a_little },
	};
	const struct way *way = pick(dice, ways);

	note("  %s", way->name);
	way->collect();
}

void event_disable_collection(struct dice *dice)
{
	GC_disable();
	grove_tend(main_grove, 2 * MIB);
	GC_enable();
}

void event_start_markers(struct dice *dice)
{
	facts |= THREADED;
	GC_start_mark_threads();
}

void event_drop_linked(struct dice *dice)
{
	int before = alive();

	for (int i = 0; i < MANY; i++)
		blob();
	collect();
	expect(alive() <= before + MANY / 2, "%d of %d links to garbage are left", alive() - before,
	       MANY);
}

static void count(void *object, void *counter)
{
	++*(atomic_int *)counter;
}

void event_drop_finalizable(struct dice *dice)
{
	atomic_int *finalized = allocate(sizeof(*finalized));

	/* Another thread could be left with the finalizers half run. */
	threads_join();
	for (int i = 0; i < MANY; i++)
		GC_register_finalizer(allocate(1 + roll(dice, 500)), count, finalized, NULL, NULL);
	collect();
	GC_invoke_finalizers();
	expect(*finalized >= MANY / 2 && *finalized <= MANY, "%d finalizers ran for %d objects",
	       *finalized, MANY);
}

/* Trees that only @memory refers to must outlast collections. */
static void keep_trees_in(void *memory, size_t size, struct dice *dice)
{
	size_t stride = size / sizeof(struct ref) / SMALL_GROVE_TREES;
	struct ref *refs = memory;

	for (int i = 0; i < SMALL_GROVE_TREES; i++)
		tree_grow(&refs[i * stride], 1, dice);
	grove_prove(main_grove);
	for (int i = 0; i < SMALL_GROVE_TREES; i++)
		tree_drop(&refs[i * stride], dice);
}

void event_add_roots(struct dice *dice)
{
	size_t size = 4 * KIB << roll(dice, 8);
	char *roots = anonymous(size);

	GC_add_roots(roots, roots + size);
	keep_trees_in(roots, size, dice);
	GC_remove_roots(roots, roots + size);
	must(munmap(roots, size));
}

void event_large_object(struct dice *dice)
{
	size_t size = MIB + roll(dice, 5 * MIB);
	void *object = allocate(size);

	keep_trees_in(object, size, dice);
	if (one_in(dice, 2))
		GC_free(object);
}

/* Leaves the process to the collector's own threads for a while. */
void event_rest(struct dice *dice)
{
	usleep(roll(dice, 30000));
}
