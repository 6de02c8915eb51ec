/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The blocks that objects are being carved from. */
#ifndef LIBKGC_HEAP_RUN_H
#define LIBKGC_HEAP_RUN_H

#include <kgc.h>

/* What a thread takes from the common blocks of a size class before it gets one of its own. */
#define LK_COMMON_BYTES 4096

/* The block behind a struct kgc_run. */
struct lk_cursor {
	struct lk_cursor *next_used;
	struct kgc_run *run;
	uintptr_t block; /* 0 if there is none */
	const uint64_t *states;
	uintptr_t *frontier; /* of the block, in its chunk's notes; or NULL */
	uint64_t free; /* slots after the run, among the last 64 searched */
	uint32_t size; /* of a slot */
	uint32_t granted; /* bytes that were free in the block */
	uint32_t ahead; /* those of them that lie after the run */
	uint32_t served; /* bytes allocated before this block, as far as LK_COMMON_BYTES */
	uint32_t gap; /* free slots between the run and the next one to be sampled */
	uint32_t interval; /* KGC_OPT_PROFILE, when the block came */
	uintptr_t sample; /* the slot to be sampled, once the run has got to it */
	uint16_t slots;
	uint16_t searched;
	uint16_t flags; /* KGC_GRANT_*; KGC_GRANT_ZEROED also if the kind needs no zeroing */
};

/* The cursors of one kind, and its runs unless those are inline. */
struct lk_row {
	struct lk_cursor cursors[KGC_RUNS_PER_KIND];
	struct kgc_run runs[KGC_RUNS_PER_KIND];
};

/* A thread's, or the heap's common one. Rows are mapped when first used, bar the built-in kinds'. */
struct lk_allocator {
	struct kgc_heap *heap;
	struct lk_cursor *used; /* under the heap's lock */
	struct kgc_run (*inline_runs)[KGC_RUNS_PER_KIND];
	unsigned int inline_kinds;
	unsigned int nr_rows;
	struct lk_row *rows[KGC_MAX_KINDS];
	struct lk_row built_in[KGC_KIND_CONSERVATIVE + 1];
};

/* Returns NULL, with the error set, for want of memory. */
struct lk_cursor *lk_cursor_get(struct lk_allocator *allocator, unsigned int kind,
				unsigned int size_class);
/* Whether the run has room, once it has moved on in its block if it had to. See @sample. */
bool lk_cursor_has_room(struct lk_cursor *cursor);
void lk_cursor_install(struct lk_allocator *allocator, struct lk_cursor *cursor,
		       const struct kgc_order *order, const struct kgc_grant *grant);

/* These take the heap's lock for granted. The first may look at a thread that is running. */
uint64_t lk_runs_unused(const struct lk_allocator *allocator);
/* Gives back what is left of the blocks. Their thread is stopped, gone, or the caller. */
bool lk_runs_retire(struct lk_allocator *allocator);
/* If they cannot be given back: makes the rest of them harmless garbage. */
void lk_runs_zero(struct lk_allocator *allocator);
/* For a thread that vanished at an unknown point: what it may have used stays allocated. */
void lk_runs_abandon(struct lk_allocator *allocator);
void lk_allocator_free(struct lk_allocator *allocator);

#endif
