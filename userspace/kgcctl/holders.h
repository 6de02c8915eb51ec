/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which roots alone keep each object alive. A holder is all the roots of one name. */
#ifndef KGCCTL_HOLDERS_H
#define KGCCTL_HOLDERS_H

#include "walk.h"

/* The numbers that stand for no one holder. */
enum {
	NO_HOLDER,
	SEVERAL_HOLDERS,
	SEVERAL_STACKS,
};

/* @root is its first. @passing is root_is_passing() of that. */
struct holder {
	json_t *name;
	const struct kgc_walk_record *root;
	bool passing;
	uint64_t bytes;
	uint64_t objects;
};

/* @of has each object's index in @list. A stack holds only what no other sort of root does. */
struct holders {
	struct holder *list;
	size_t count;
	uint32_t *of;
};

void holders_find(const struct graph *graph, struct holders *holders);

#endif
