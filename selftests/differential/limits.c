// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that limit the process's memory, and that use it all. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "events.h"
#include "grove.h"

#define PIECE (256 * KIB - 64)
#define HEAP_LIMIT (64 * MIB)
#define PROCESS_LIMIT (256 * MIB)
/* libgc never gives address space back, so this much is kept from it for later stacks. */
#define SET_ASIDE (40 * MIB)

static size_t limit;

static void limit_process(const char *name, int resource, struct dice *dice)
{
	limit = PROCESS_LIMIT + roll(dice, 64) * MIB;
	note("  %s is %zu MiB", name, limit / MIB);
	must(setrlimit(resource, &(struct rlimit){ limit, limit }));
}

void event_limit(struct dice *dice)
{
	switch (roll(dice, 3)) {
	case 0:
		limit_process("RLIMIT_AS", RLIMIT_AS, dice);
		break;
	case 1:
		limit_process("RLIMIT_DATA", RLIMIT_DATA, dice);
		break;
	default:
		limit = HEAP_LIMIT + roll(dice, 32 * MIB);
		note("  the heap's limit is %zu bytes", limit);
		GC_set_max_heap_size(limit);
	}
	facts |= MEMORY_LIMITED;
}

void event_limit_at_start(struct dice *dice)
{
	event_limit(dice);
}

/* The loop ends at the limit even if nothing enforces it, and touches one page of each piece. */
void event_exhaust(struct dice *dice)
{
	size_t aside = limit >= PROCESS_LIMIT ? SET_ASIDE : 4 * KIB, most = limit / PIECE, got = 0;
	void *spare = mmap(NULL, aside, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t **pieces = allocate(most * sizeof(*pieces));

	/* Other threads would be refused too. */
	threads_join();
	for (; got < most; got++) {
		pieces[got] = GC_malloc_atomic(PIECE);
		if (!pieces[got])
			break;
		*pieces[got] = got;
	}
	note("  got %zu of %zu MiB", got * PIECE / MIB, limit / MIB);
	expect(got * PIECE >= (limit - aside) / 2, "that is less than half");
	grove_check(main_grove);
	while (got--) {
		expect(*pieces[got] == got, "lost piece %zu", got);
		pieces[got] = NULL;
	}
	if (spare != MAP_FAILED)
		must(munmap(spare, aside));
}
