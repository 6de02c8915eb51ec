/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A second thread, which takes turns with the test's own: it posts @ready, and waits for @go. */
#ifndef SELFTESTS_LIBGC_COMPANION_H
#define SELFTESTS_LIBGC_COMPANION_H

#include "scenario.h"

#define load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define store(p, value) __atomic_store_n(p, value, __ATOMIC_SEQ_CST)

static sem_t ready[1], go[1];
/* Of the thread that was last ready. */
static pid_t tid;

__attribute__((constructor)) static void make_batons(void)
{
	sem_init(ready, 0, 0);
	sem_init(go, 0, 0);
}

static inline void announce(void)
{
	tid = gettid();
	sem_post(ready);
}

static inline void *await_turn(void *result)
{
	announce();
	baton_take(go);
	return result;
}

static inline void *hold_a_tree(void *unused)
{
	struct tree *held = tree(5);

	await_turn(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

/* The test's side of that: enough pauses to lose what the companion holds. */
static inline void collect_and_release(void)
{
	collect();
	churn(2);
	sem_post(go);
}

#endif
