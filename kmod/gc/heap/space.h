/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Chunks, and the blocks in them. Inside the collector a place in the heap is an offset from the
 * base or a page number, and an "address" is a word as the owner sees it, not yet checked.
 */
#ifndef KGC_GC_SPACE_H
#define KGC_GC_SPACE_H

#include <linux/bitmap.h>
#include <linux/mutex.h>

#include "gc/heap/kinds.h"

#define KGC_CHUNK_LONGS BITS_TO_LONGS(KGC_CHUNK_PAGES)
#define KGC_PAGE_WORDS ((u32)(KGC_PAGE_SIZE / sizeof(u64)))

/* Each chunk has a bitmap of its pages for each of these. */
enum kgc_set {
	KGC_SET_USED, /* in a block */
	KGC_SET_TOUCHED, /* ever in one, so perhaps not zero */
	KGC_SET_BLACK, /* was free when an ambiguous word hit it */
	KGC_SET_HANDED, /* in a block that was handed out, and is likely to be again */
	KGC_SET_OLD, /* holds part of an old object with pointers */

	/* First pages of ... */
	KGC_SET_BLOCKS, /* all blocks */
	KGC_SET_YOUNG, /* those that a young pause has to sweep */
	KGC_SET_UNCOLLECTABLE,
	KGC_SET_CALLBACK,
	KGC_SET_WEAK_TABLE,

	/* Written in each of the last one, two and three harvests. */
	KGC_SET_WARM,
	KGC_SET_WARMER,
	KGC_SET_HOT,

	/* Cards. */
	KGC_SET_DIRTY, /* may hold an old-to-young pointer */
	KGC_SET_WRITTEN, /* written since the marker last looked */
	KGC_SET_SCAN, /* was dirty when this young pause began */
	KGC_SET_TODO, /* work that the current step has yet to claim */
	KGC_SET_GREY, /* may hold a marked object that was not scanned */
	KGC_SET_YOUNG_GREY, /* the same for a young pause, which must leave the marker's alone */
	KGC_NR_SETS,
};

/* Kept for a block's first page. The counts are of objects, as of its last sweep. */
struct kgc_block {
	struct list_head pool;
	u32 page;
	u16 old;
	u16 young;
	u16 swept_old;
	u16 swept_young;
	u16 tenured;
};

/**
 * struct kgc_chunk - what user space may not see of a chunk
 * @index: its place in the heap
 * @free_pages: pages not in KGC_SET_USED
 * @movable_bytes: counted before an evacuation
 * @idle: empty since the last trim
 * @closed: takes no new blocks, as it awaits the sweep or is being emptied
 * @sets: by enum kgc_set
 * @blocks: by first page
 */
struct kgc_chunk {
	u32 index;
	u32 free_pages;
	u32 movable_bytes;
	bool idle;
	bool closed;
	unsigned long sets[KGC_NR_SETS][KGC_CHUNK_LONGS];
	struct kgc_block blocks[KGC_CHUNK_PAGES];
};

/* @map is published last, as the marker may be looking. All are NULL in a hole. */
struct kgc_place {
	struct kgc_map *map;
	u64 *words;
	struct kgc_chunk *chunk;
};

struct kgc_accounts {
	u64 committed;
	u64 overdraft; /* part of that, committed beyond the limit of the time */
	u64 blocks;
	u64 pooled; /* free bytes in the pools' blocks */
	u64 old;
	u64 young;
	u64 pointer_free; /* part of old and young */
	u64 allocated; /* ever */
	u64 fresh; /* since the last collection */
};

/**
 * struct kgc_space - the heap's memory
 * @lock: covers all that follows, the page descriptors and the pools, against the background
 *	  sweep, a census and a fork. A pause keeps those out by other means. It is never held
 *	  across a user access or a commit, because a fork takes it under the mmap lock.
 * @places: by chunk index. It moves, and chunks leave it, only while the marker is parked.
 * @room: its length
 * @nr_places: its length in use
 * @unswept: the chunks from here up that are closed await the sweep
 * @rovers: by regard for black pages and by length, no such run starts before this page
 * @bytes: the accounts
 */
struct kgc_space {
	struct mutex lock;
	struct kgc_place *places;
	size_t room;
	u32 nr_places;
	u32 unswept;
	u32 rovers[2][KGC_MAX_BLOCK_PAGES + 1];
	struct kgc_accounts bytes;
};

struct kgc_class {
	u32 size;
	u32 reciprocal; /* offset * reciprocal >> 32 divides any offset in a block by size */
	u16 slots;
	u16 pages;
};

extern const struct kgc_class kgc_classes[KGC_SMALL_CLASSES];

/* space.c */
u64 kgc_space_limit(const struct kgc_gc *gc);
bool kgc_space_admits(const struct kgc_gc *gc, u32 pages);
int kgc_space_commit(struct kgc_gc *gc, u32 index, bool dense);
int kgc_space_grow(struct kgc_gc *gc, u32 pages);
void kgc_space_release_empty(struct kgc_gc *gc);
void kgc_space_destroy(struct kgc_gc *gc);

/* salvage.c */
void kgc_space_salvage(struct kgc_gc *gc);

/* runs.c */
struct kgc_run {
	u32 page;
	u32 pages;
	bool small; /* must lie in one chunk */
	bool shun_black;
	bool holes; /* may lie in chunks that are not committed */
};

bool kgc_run_find(struct kgc_gc *gc, struct kgc_run *run);
void kgc_run_freed(struct kgc_gc *gc, u32 page);

/* blocks.c */
struct kgc_span;

bool kgc_block_make(struct kgc_gc *gc, const struct kgc_run *run, struct kgc_kind *kind,
		    u32 size_class);
void kgc_block_list(struct kgc_gc *gc, u32 page, const struct kgc_kind *kind, bool listed);
void kgc_block_free(struct kgc_gc *gc, const struct kgc_span *span);
void kgc_block_set_fresh(struct kgc_gc *gc, const struct kgc_span *span, u32 fresh);
void kgc_block_pool(struct kgc_gc *gc, const struct kgc_span *span);
void kgc_block_unpool(struct kgc_gc *gc, const struct kgc_span *span);
void kgc_pages_assign(struct kgc_gc *gc, enum kgc_set set, u32 page, u32 pages, bool value);

/* refill.c */
int kgc_block_retire(struct kgc_gc *gc, u64 address);
void kgc_object_free(struct kgc_gc *gc, u64 address);

#endif
