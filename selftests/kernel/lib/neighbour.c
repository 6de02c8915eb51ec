// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

static long rounds(const struct neighbour *neighbour)
{
	return __atomic_load_n(neighbour->rounds, __ATOMIC_RELAXED);
}

void neighbour_start(struct neighbour *neighbour)
{
	struct heap heap;

	neighbour->rounds = shared(sizeof(*neighbour->rounds));
	neighbour->pid = spawn();
	if (neighbour->pid)
		return;

	CHECK(!heap_create(&heap, GIB, 0) && !heap_use_gang(&heap, 2));
	CHECK(!heap_set(&heap, KGC_OPT_VERIFY, 1));
	for (;;) {
		if (rounds(neighbour) % 8 == 0)
			heap_drop_lists(&heap);
		CHECK(!heap_grow_lists(&heap, 32 * KIB, 3));
		CHECK(rounds(neighbour) % 3 ? !heap_pause(&heap, KGC_PAUSE_YOUNG) :
					      !heap_cycle(&heap));
		CHECK(heap_lists_intact(&heap));
		__atomic_add_fetch(neighbour->rounds, 1, __ATOMIC_RELAXED);
		usleep(20000);
	}
}

bool neighbour_stop(struct neighbour *neighbour)
{
	long so_far = rounds(neighbour);
	bool going = EVENTUALLY(rounds(neighbour) > so_far + 1);

	return kill_and_reap(neighbour->pid) && going;
}
