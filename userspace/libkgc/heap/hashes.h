/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The identity hashes of a moving heap. The heap's lock protects them. */
#ifndef LIBKGC_HEAP_HASHES_H
#define LIBKGC_HEAP_HASHES_H

#include "base/vec.h"

#include <kgc.h>

/* An open hash table of positions plus one, for the first @covered entries of a generation. */
struct lk_hash_index {
	struct lk_vec slots;
	uint32_t covered;
};

/* An entry is an address, or 0, and the serial at the same position. The old objects come first. */
struct lk_hashes {
	struct lk_vec addresses;
	struct lk_vec serials;
	uint32_t nr_old;
	uint32_t last_serial;
	struct lk_hash_index old;
	struct lk_hash_index young;
};

/* Has the pause update the addresses ... */
void lk_hashes_visit(struct kgc_heap *heap);
/* ... and once it has collected, drops the dead and sorts the others by age. */
void lk_hashes_settle(struct kgc_heap *heap);
/* For an object that is being freed. */
int lk_hashes_forget(struct kgc_heap *heap, const void *object);
void lk_hashes_free(struct lk_hashes *hashes);

#endif
