/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What user space can read of a heap's metadata.
 *
 * A heap of N reserved bytes occupies KGC_SPAN(N) bytes of address space: the objects, then a
 * read-only window. The window starts with struct kgc_status, followed by one struct kgc_map per
 * chunk, each KGC_MAP_STRIDE after the last. The map of a chunk that is not committed reads as
 * zeroes, which says that all its pages are free.
 *
 * A "page" here is always 4 KiB, whatever the CPU's page size. It is the unit of blocks and cards.
 */
#ifndef _UAPI_KGC_MAP_H
#define _UAPI_KGC_MAP_H

#include <linux/types.h>

#define KGC_GRANULE 16
#define KGC_PAGE_SHIFT 12
#define KGC_PAGE_SIZE (1ULL << KGC_PAGE_SHIFT)
#define KGC_PAGE_SLOTS (KGC_PAGE_SIZE / KGC_GRANULE)
#define KGC_CHUNK_SHIFT 21
#define KGC_CHUNK_SIZE (1ULL << KGC_CHUNK_SHIFT)
#define KGC_CHUNK_PAGES (1U << (KGC_CHUNK_SHIFT - KGC_PAGE_SHIFT))

#define KGC_MAP_STRIDE (256ULL << 10)
#define KGC_MAP_OFFSET(chunk) (((__u64)(chunk) + 1) * KGC_MAP_STRIDE)
#define KGC_WINDOW_SIZE(reserved) KGC_MAP_OFFSET((reserved) >> KGC_CHUNK_SHIFT)
#define KGC_SPAN(reserved) ((reserved) + KGC_WINDOW_SIZE(reserved))

/*
 * Size classes 1 to 16 step by a granule up to 256 bytes, and the rest by quarters of a power of
 * two. A larger object has a run of pages to itself.
 */
#define KGC_CLASS_FREE 0
#define KGC_CLASS_MAX_SMALL 44
#define KGC_CLASS_LARGE 45 /* first page of a large object */
#define KGC_CLASS_TAIL 46 /* its other pages */
#define KGC_MAX_SMALL 32768
#define KGC_MAX_OBJECT (16ULL << 30)

#define KGC_CLASS_QUARTERS(c) (5 + (((c) + 3) & 3))
#define KGC_CLASS_SIZE(c) ((c) <= 16 ? KGC_GRANULE * (c) : KGC_CLASS_QUARTERS(c) << (((c) + 7) / 4))
/* Pages in a block. Above 1 KiB this leaves no tail. */
#define KGC_CLASS_PAGES(c) ((c) <= 24 ? 4 : KGC_CLASS_QUARTERS(c))
#define KGC_MAX_BLOCK_PAGES 8

/**
 * kgc_size_class() - the smallest class that holds an object
 * @size: 1 to KGC_MAX_SMALL bytes
 */
static inline unsigned int kgc_size_class(__u64 size)
{
	unsigned int log;

	if (size <= 256)
		return (unsigned int)(size + KGC_GRANULE - 1) / KGC_GRANULE;
	log = 63 - (unsigned int)__builtin_clzll(size - 1);
	return 17 + (log - 8) * 4 + (unsigned int)(((size - 1) >> (log - 2)) & 3);
}

/**
 * kgc_address_bits() - the bits that the addresses in a heap can have, as a mask
 * @base: the heap's
 * @reserved: its greatest size, not 0
 */
static inline __u64 kgc_address_bits(__u64 base, __u64 reserved)
{
	return ~0ULL >> __builtin_clzll(base + reserved - 1);
}

/*
 * A page descriptor is one word, so that it can be read while it changes.
 *
 * CLASS: the size class of the block that the page is part of.
 * RUN:   for KGC_CLASS_LARGE the object's length in pages, else the distance to the first page.
 * KIND:  the kind of the block's objects.
 * FRESH: slots below this index were handed out since the last collection.
 */
#define KGC_DESC_CLASS(d) ((__u32)(d)&0xff)
#define KGC_DESC_RUN(d) ((__u32)(d) >> 8)
#define KGC_DESC_KIND(d) ((__u32)((d) >> 32) & 0xffff)
#define KGC_DESC_FRESH(d) ((__u32)((d) >> 48))
#define KGC_DESC(size_class, run, kind, fresh) \
	((__u64)(size_class) | (__u64)(run) << 8 | (__u64)(kind) << 32 | (__u64)(fresh) << 48)

/*
 * A slot holds an object if its state has KGC_STATE_LIVE, or is 0 with an index below FRESH. So
 * allocation writes no metadata: the slots of state 0 in a block from KGC_IOC_REFILL are the
 * caller's to zero and use. The bits not named here are the collector's own.
 */
#define KGC_STATE_LIVE 0x01
#define KGC_STATE_AGED 0x02 /* has survived one young collection */
#define KGC_STATE_OLD 0x04
#define KGC_STATE_MARK 0x08 /* reached by the pause or cycle under way */

/**
 * kgc_state_exists() - whether a slot holds an object
 * @state: the slot's
 * @index: its place in its block
 * @fresh: that block's FRESH
 */
static inline int kgc_state_exists(__u8 state, __u32 index, __u32 fresh)
{
	return state & KGC_STATE_LIVE || (!state && index < fresh);
}

/**
 * struct kgc_map - the metadata of one chunk
 * @pages: a descriptor for each page
 * @state: slot I of the block that starts at page P has its state at P * KGC_PAGE_SLOTS + I
 */
struct kgc_map {
	__u64 pages[KGC_CHUNK_PAGES];
	__u8 state[KGC_CHUNK_PAGES * KGC_PAGE_SLOTS];
};

/* Why the heap wants a pause at the next safepoint. KGC_PAUSE_AUTO serves all but the walk. */
#define KGC_WANT_YOUNG 0x01
#define KGC_WANT_FULL 0x02
#define KGC_WANT_CYCLE 0x04
#define KGC_WANT_REMARK 0x08
#define KGC_WANT_VERIFY 0x10
#define KGC_WANT_WALK 0x20 /* walk from the roots, into the pipe that KGC_IOC_TAKE_WALK gives */

enum kgc_cycle_state {
	KGC_CYCLE_IDLE,
	KGC_CYCLE_MARKING,
	KGC_CYCLE_MARKED,
	KGC_CYCLE_SWEEPING,
};

/* See kgc_status.finalizer_budget. */
#define KGC_FINALIZER_BATCH 128
#define KGC_FINALIZER_BYTES 256

#define KGC_STATUS_OPTIONS 32
#define KGC_STATUS_PAUSE_KINDS 8

/**
 * struct kgc_status - a heap's figures; each is read on its own, with no lock
 * @wanted: KGC_WANT_* bits
 * @budget: bytes to allocate, counted from the end of the last collection, before the next one
 * @top: no object lies this far from the heap's base, or further
 * @clock_ms: what to store in a soft reference that is used; advances with each collection
 * @cycle: an enum kgc_cycle_state
 * @tracked: 1 while writes are tracked; without that every collection is full
 * @committed_bytes: bytes of the chunks that the heap holds
 * @block_bytes: those of them that are in blocks and large objects
 * @old_bytes: bytes of old objects
 * @young_bytes: bytes of young objects that survived the last collection
 * @goal_bytes: size at which the old generation should have been collected
 * @allocated_bytes: bytes handed out and not retired, ever
 * @collections: pauses that collected, ever
 * @pause_ns: their total length
 * @dirty_cards: dirty cards that they found
 * @pauses: completed pauses by enum kgc_pause_kind
 * @options: current values by enum kgc_option
 * @finalizer_budget: a second budget, for when KGC_FINALIZER_BATCH finalizers have been added since
 *		      the last collection. Each counts as KGC_FINALIZER_BYTES allocated.
 * @mapped: bytes of the heap that are mapped, and with them KGC_WINDOW_SIZE(@mapped) of the window
 * @forks: forks of this process. This and the next two start at 0 in a child.
 * @fork_ns: the time that the heap added to them
 * @fork_copied_bytes: bytes that this heap has copied because of a fork, at it or later
 * @shared_bytes: bytes of chunks and maps that it holds in common with other heaps
 * @lost: 1 once a copy could not be made, or the owner has ended. The heap's memory is gone, and its calls fail.
 * @reliance: an enum kgc_reliance; unless it is 0, every collection is full
 * @budget_ns: like @budget, the time before the next collection; 0 for no limit
 * @cpu_limited: 1 if the last job for the gang found the owner under a CPU quota. The module then
 *		 starts no kthreads, and only donated threads help.
 * @memory_source: this and the next three are from the last KGC_IOC_MEMORY
 * @memory_limit: its limit
 * @memory_available: what is available to the heap
 * @memory_reserve: and the reserve in that
 * @starved: 1 while the live data leaves too little of that to collect in. The heap then grows past
 *	     it, by as much as keeps collection to half of the time.
 *
 * The rest of its page is zero, so a field that the module does not know reads as 0.
 */
struct kgc_status {
	__u64 wanted;
	__u64 budget;
	__u64 top;
	__u64 clock_ms;
	__u64 cycle;
	__u64 tracked;
	__u64 committed_bytes;
	__u64 block_bytes;
	__u64 old_bytes;
	__u64 young_bytes;
	__u64 goal_bytes;
	__u64 allocated_bytes;
	__u64 collections;
	__u64 pause_ns;
	__u64 dirty_cards;
	__u64 pauses[KGC_STATUS_PAUSE_KINDS];
	__u64 options[KGC_STATUS_OPTIONS];
	__u64 finalizer_budget;
	__u64 mapped;
	__u64 forks;
	__u64 fork_ns;
	__u64 fork_copied_bytes;
	__u64 shared_bytes;
	__u64 lost;
	__u64 reliance;
	__u64 budget_ns;
	__u64 cpu_limited;
	__u64 memory_source;
	__u64 memory_limit;
	__u64 memory_available;
	__u64 memory_reserve;
	__u64 starved;
};

#endif
