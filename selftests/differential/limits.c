// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that limit the process's memory, and that use it all. */
#include "events.h"

#define PIECE (256 * KIB - 64)
#define PIECES_AFTERWARDS 16
/* libgc never gives memory back, so a limit that was reached is raised for later stacks. */
#define RELIEF (64 * MIB)
#define HEAP_ONLY (-1)

static const struct limit {
	const char *name;
	int resource;
	size_t least;
} limits[] = {
	{ "RLIMIT_AS", RLIMIT_AS, 256 * MIB },
	{ "RLIMIT_DATA", RLIMIT_DATA, 256 * MIB },
	{ "the heap's limit", HEAP_ONLY, 64 * MIB },
};

static const struct limit *limit;
static size_t limit_bytes;

static void set_limit(size_t bytes)
{
	struct rlimit rlimit;

	note("  %s is %zu KiB", limit->name, bytes / KIB);
	limit_bytes = bytes;
	if (limit->resource == HEAP_ONLY) {
		GC_set_max_heap_size(bytes);
		return;
	}
	must(getrlimit(limit->resource, &rlimit));
	rlimit.rlim_cur = bytes;
	must(setrlimit(limit->resource, &rlimit));
}

void event_limit(struct dice *dice)
{
	limit = pick(dice, limits);
	set_limit(limit->least + roll(dice, limit->least / 4));
	facts |= MEMORY_LIMITED;
}

void event_limit_at_start(struct dice *dice)
{
	event_limit(dice);
}

/* The loop ends at the limit even if nothing enforces it, and touches one page of each piece. */
void event_exhaust(struct dice *dice)
{
	size_t most = limit_bytes / PIECE, got = 0;
	size_t **pieces = allocate(most * sizeof(*pieces));

	/* Other threads would be refused too. */
	threads_join();
	for (; got < most; got++) {
		pieces[got] = GC_malloc_atomic(PIECE);
		if (!pieces[got])
			break;
		*pieces[got] = got;
	}
	note("  got %zu of %zu MiB", got * PIECE / MIB, limit_bytes / MIB);
	expect(got * 100 >= most * 60, "that is less than 60%%");
	grove_check(main_grove);
	while (got--) {
		expect(*pieces[got] == got, "lost piece %zu", got);
		pieces[got] = NULL;
	}
	collect();
	for (int i = 0; i < PIECES_AFTERWARDS; i++)
		expect(GC_malloc_atomic(PIECE), "the memory of the pieces cannot be used again");
	set_limit(limit_bytes + RELIEF);
}
