/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An old list that the concurrent marker has not seen, for a test to put where it likes. */
#ifndef SELFTESTS_HIDDEN_LIST_H
#define SELFTESTS_HIDDEN_LIST_H

#include "rig_test.h"

#define LENGTH 50

/* Leaves the marker done with all that the roots reach, and returns an old list that it missed. */
static inline struct cell *mark_all_but_a_list(struct rig *rig)
{
	struct cell *list = rig_list(rig, LENGTH);

	rig->roots[RIG_ROOTS - 1] = list;
	rig_tenure(rig);
	rig->roots[RIG_ROOTS - 1] = NULL;
	rig_start_cycle(rig);
	rig_mark(rig);
	CHECK_THAT(!(rig_state(rig, list) & KGC_STATE_MARK), "the marker found the list");
	return list;
}

static inline bool survives_the_cycle(struct rig *rig, const struct cell *list)
{
	rig_finish_cycle(rig);
	return rig_list_is_whole(rig, list, LENGTH);
}

static inline void **rooted_array(struct rig *rig)
{
	rig->roots[0] = rig_alloc(rig, rig->array, MIB);
	return rig->roots[0];
}

#endif
