/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Chunks, and the blocks in them. Inside the collector a place in the heap is an offset from the
 * base or a page number, and an "address" is a word as the owner sees it, not yet checked.
 */
#ifndef KGC_GC_SPACE_H
#define KGC_GC_SPACE_H

#include <linux/atomic.h>
#include <linux/bitmap.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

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
	KGC_SET_WEAK, /* of weak tables and references */

	/* Written in each of the last one, two and three harvests. */
	KGC_SET_WARM,
	KGC_SET_WARMER,
	KGC_SET_HOT,

	/* Cards. These and all that follow are empty in a chunk that is not active. */
	KGC_SET_DIRTY, /* may hold an old-to-young pointer */
	KGC_SET_WRITTEN, /* written since the marker last looked */
	KGC_SET_REFINED, /* was dirty, and the refiner has read it since the last young pause */
	KGC_SET_SCAN, /* was dirty or refined when this young pause began */
	KGC_SET_GREY, /* may hold a marked object that was not scanned */
	KGC_SET_YOUNG_GREY, /* the same for a young pause, which must leave the marker's alone */
	KGC_SET_CALL, /* has callback objects that the marker could not trace */

	/* Work that a step has yet to claim. */
	KGC_SET_TO_SCAN, /* of KGC_SET_SCAN */
	KGC_SET_TO_CLEAN, /* pages of KGC_SET_WEAK's blocks */
	KGC_SET_TO_COPY, /* first pages of blocks to evacuate */
	KGC_SET_TO_FORWARD, /* pages that may point at what has moved */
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
	bool epoch; /* differs from the space's while it awaits the sweep */
	u8 quarantine; /* sweeps until its poisoned slots may be used; see verify_poison.c */
};

/**
 * struct kgc_chunk - what user space may not see of a chunk
 * @index: its place in the heap
 * @free_pages: pages not in KGC_SET_USED
 * @movable_bytes: counted before an evacuation
 * @idle: empty since the last trim
 * @closed: takes no new blocks, as it is being emptied
 * @quiet: harvests in a row that found none of its old objects written
 * @patience: how many more than the usual number of those it takes to cool it
 * @cooled_at: the count of collections when that was last done, or 0
 * @lent: by enum kgc_part; another heap may be reading it, so it needs kgc_space_own() to change
 * @sets: by enum kgc_set
 * @blocks: by first page
 */
struct kgc_chunk {
	u32 index;
	u32 free_pages;
	u32 movable_bytes;
	bool idle;
	bool closed;
	u8 quiet;
	u8 patience;
	u32 cooled_at;
	bool lent[KGC_NR_PARTS];
	unsigned long sets[KGC_NR_SETS][KGC_CHUNK_LONGS];
	struct kgc_block blocks[KGC_CHUNK_PAGES];
};

/*
 * @map is published last, as the marker may be looking. All are NULL in a hole. @words can change
 * under a reader, when the owner writes to a chunk that is lent; the old ones are then as good as any
 * that were read just before the write.
 */
struct kgc_place {
	struct kgc_map *map;
	u64 *words;
	struct kgc_chunk *chunk;
};

/*
 * For 64 chunks, by regard for black pages: one more than the longest run of free pages that can start
 * in each and in any, or 0 if that is not known.
 */
struct kgc_run_bounds {
	u16 each[2][BITS_PER_LONG];
	u16 any[2];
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
 * struct kgc_space - the heap's memory, and the kinds of object in it
 * @base: as in struct kgc_ioc_create
 * @reserved: likewise
 * @flags: likewise
 * @os: the platform's side of the heap
 * @status: what the owner can read
 * @actions: by kind, an enum kgc_action
 * @kinds: by id
 * @nr_kinds: how many there are
 * @scans: a bit for each enum kgc_scan that some kind has
 * @has_uncollectable: some kind is
 * @has_self_contained: likewise
 * @frees: objects that the owner has freed, ever
 * @freed: KGC_STATE_LIVE if it has freed one since the last collection, with KGC_STATE_OLD if an old one
 * @displacements: those registered for KGC_HEAP_BASE_POINTERS
 * @lock: covers all that follows, the page descriptors and the pools, against the background
 *	  sweep, a census and a fork. A pause keeps those out by other means. It is never held
 *	  across a user access or a commit, because a fork takes it under the mmap lock.
 * @places: by chunk index. It moves, and chunks leave it, only while the marker is parked.
 * @room: its length
 * @nr_places: its length in use
 * @active: a bit for each chunk that young pauses have to visit. It moves as @places does, and so do
 *	    the next two. Any worker may set a bit.
 * @cold: those of the others that have old objects with pointers, and that the platform watches
 * @bounds: spare a search for free pages the chunks that cannot serve it
 * @epoch: changes with each remark
 * @unswept: the chunks from here up may have blocks that await the sweep
 * @sweeping: one more than the first page of the block that it is at, or 0
 * @maps_lent: some chunk's map may be
 * @rovers: by regard for black pages and by length, no such run starts before this page
 * @bytes: the accounts
 */
struct kgc_space {
	u64 base;
	u64 reserved;
	u32 flags;
	struct kgc_os *os;
	struct kgc_status *status;

	u8 actions[KGC_MAX_KINDS];
	struct kgc_kind *kinds[KGC_MAX_KINDS];
	u32 nr_kinds;
	u32 scans;
	bool has_uncollectable;
	bool has_self_contained;
	u64 frees;
	u8 freed;
	DECLARE_BITMAP(displacements, KGC_MAX_DISPLACEMENT);

	struct mutex lock;
	struct kgc_place *places;
	size_t room;
	u32 nr_places;
	unsigned long *active;
	unsigned long *cold;
	struct kgc_run_bounds *bounds;
	bool epoch;
	u32 unswept;
	u32 sweeping;
	bool maps_lent;
	u32 rovers[2][KGC_MAX_BLOCK_PAGES + 1];
	struct kgc_accounts bytes;
};

/* Chunks to commit, by index. */
struct kgc_growth {
	u32 first;
	u32 last;
	bool dense;
};

static inline u32 kgc_page_of(u64 offset)
{
	return offset >> KGC_PAGE_SHIFT;
}

static inline u64 kgc_page_offset(u32 page)
{
	return (u64)page << KGC_PAGE_SHIFT;
}

static inline u32 kgc_nr_places(const struct kgc_space *space)
{
	return READ_ONCE(space->nr_places);
}

/* NULL for a hole. */
static inline struct kgc_chunk *kgc_chunk_at(const struct kgc_space *space, u32 index)
{
	const struct kgc_place *place = &space->places[index];

	/* Pairs with the release in kgc_space_commit(). */
	return smp_load_acquire(&place->map) ? place->chunk : NULL;
}

static inline struct kgc_chunk *kgc_chunk_from(const struct kgc_space *space, u32 index)
{
	struct kgc_chunk *chunk = NULL;

	while (!chunk && index < kgc_nr_places(space))
		chunk = kgc_chunk_at(space, index++);
	return chunk;
}

#define kgc_for_each_chunk(chunk, space)                  \
	for ((chunk) = kgc_chunk_from(space, 0); (chunk); \
	     (chunk) = kgc_chunk_from(space, (chunk)->index + 1))

static inline struct kgc_chunk *kgc_active_from(const struct kgc_space *space, u32 index)
{
	u32 nr = kgc_nr_places(space);

	for (; (index = find_next_bit(space->active, nr, index)) < nr; index++) {
		if (kgc_chunk_at(space, index))
			return kgc_chunk_at(space, index);
	}
	return NULL;
}

#define kgc_for_each_active(chunk, space)                  \
	for ((chunk) = kgc_active_from(space, 0); (chunk); \
	     (chunk) = kgc_active_from(space, (chunk)->index + 1))

/* Fully ordered if it changes anything, so that whoever hears of a card finds its chunk. */
static inline void kgc_chunk_wake(const struct kgc_space *space, u32 index)
{
	if (!test_bit(index, space->active))
		test_and_set_bit(index, space->active);
}

static inline bool kgc_set_wakes(enum kgc_set set)
{
	return set == KGC_SET_USED || set == KGC_SET_YOUNG || set >= KGC_SET_DIRTY;
}

/* These take a page or an offset that is known to be in a committed chunk. */
static inline struct kgc_place *kgc_place_of(const struct kgc_space *space, u32 page)
{
	return &space->places[page / KGC_CHUNK_PAGES];
}

static inline struct kgc_block *kgc_block_at(const struct kgc_space *space, u64 offset)
{
	u32 page = kgc_page_of(offset);

	return &kgc_place_of(space, page)->chunk->blocks[page % KGC_CHUNK_PAGES];
}

static inline bool kgc_page_in(const struct kgc_space *space, enum kgc_set set, u32 page)
{
	return test_bit(page % KGC_CHUNK_PAGES, kgc_place_of(space, page)->chunk->sets[set]);
}

/* For a set that other workers add to at the same time. */
static inline void kgc_page_add(const struct kgc_space *space, enum kgc_set set, u32 page)
{
	if (kgc_page_in(space, set, page))
		return;
	set_bit(page % KGC_CHUNK_PAGES, kgc_place_of(space, page)->chunk->sets[set]);
	if (kgc_set_wakes(set))
		kgc_chunk_wake(space, page / KGC_CHUNK_PAGES);
}

/* Good up to the end of the chunk. */
static inline const u64 *kgc_words_at(const struct kgc_space *space, u64 offset)
{
	return READ_ONCE(kgc_place_of(space, kgc_page_of(offset))->words) +
	       offset % KGC_CHUNK_SIZE / sizeof(u64);
}

/* The owner may be writing, so whatever is decided about a word is decided on one read of it. */
static inline u64 kgc_load(const u64 *word)
{
	return READ_ONCE_NOCHECK(*word);
}

static inline u64 kgc_heap_load(const struct kgc_space *space, u64 offset)
{
	return kgc_load(kgc_words_at(space, offset));
}

/* Beyond its top, the heap's range may hold other memory. */
static inline bool kgc_in_heap(const struct kgc_space *space, u64 address)
{
	return (address - space->base) >> KGC_CHUNK_SHIFT < kgc_nr_places(space);
}

/* The bits that the address of an object can have. */
static inline u64 kgc_object_bits(u64 base, u64 reserved)
{
	return kgc_address_bits(base, reserved) & -KGC_GRANULE;
}

void kgc_pages_assign(struct kgc_space *space, enum kgc_set set, u32 page, u32 pages, bool value);
u64 kgc_space_limit(const struct kgc_space *space);
bool kgc_space_admits(const struct kgc_space *space, u32 pages);
/* With the lock held, or before anyone else can see the space. */
void kgc_space_publish(struct kgc_space *space);
/* Likewise. */
bool kgc_space_reserve(struct kgc_space *space, u32 nr_places);
void kgc_space_wake_all(struct kgc_space *space);
bool kgc_space_make_place(struct kgc_space *space, u32 index);
int kgc_space_commit(struct kgc_space *space, u32 index, bool dense);
bool kgc_space_plan_growth(struct kgc_space *space, u32 pages, bool last_resort,
			   struct kgc_growth *growth);
int kgc_space_grow(struct kgc_space *space, const struct kgc_growth *growth);
bool kgc_space_release_empty(struct kgc_space *space, bool only_idle);
void kgc_space_release_all(struct kgc_space *space);
void kgc_space_destroy(struct kgc_space *space);

#endif
