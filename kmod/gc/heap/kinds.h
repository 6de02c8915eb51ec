/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Kinds: which words of an object are pointers. */
#ifndef KGC_GC_KINDS_H
#define KGC_GC_KINDS_H

#include <linux/bitops.h>
#include <linux/list.h>

#include "gc/heap/classes.h"
#include "gc/heap/tags.h"

struct kgc_space;

/* The block that evacuation is filling with one kind, class and generation. */
struct kgc_destination {
	u32 page;
	u16 next_slot;
	u16 slots;
};

/**
 * struct kgc_kind - see struct kgc_ioc_kind for the members not named here
 * @uniform: all words are traced alike, so neighbouring objects can be scanned as one
 * @words: no pointer lies at this word or beyond
 * @tags: of the words in @pointers
 * @pointers: the fixed bitmap, then the element's repeated, so that 64 bits can be read from any
 *	      position up to the end of the first element
 * @ordered: a block has been made for it. Blocks can also be given a kind that nobody allocates.
 * @pools: by size class, the blocks with enough free slots to hand out again
 * @destinations: for survivors, and for objects that are or become old
 */
struct kgc_kind {
	u16 id;
	u8 scan;
	u8 ref_type;
	bool ambiguous;
	bool uniform;
	bool uncollectable;
	bool self_contained;
	bool ordered;
	u32 fixed_words;
	u32 element_words;
	u32 words;
	struct kgc_tags tags;
	u64 tombstone;
	u64 pointers[(KGC_MAX_FIXED_WORDS + KGC_MAX_ELEMENT_WORDS) / 64 + 2];
	struct list_head pools[KGC_SMALL_CLASSES];
	struct kgc_destination destinations[2][KGC_SMALL_CLASSES];
};

/* What marking an object of a kind entails; a byte for each kind, to stay in the cache. */
enum kgc_action {
	KGC_ACTION_NONE,
	KGC_ACTION_SCAN_ALL,
	KGC_ACTION_SCAN_LAYOUT,
	KGC_ACTION_REFERENCE,
	KGC_ACTION_CALLBACK,
};

/* Bit N says whether word @from + N holds a pointer, for the words before @to. */
static inline u64 kgc_kind_pointers(const struct kgc_kind *kind, u32 from, u32 to)
{
	u64 wanted = to - from < 64 ? BIT_ULL(to - from) - 1 : ~0ULL;
	const u64 *bits;

	if (from >= kind->fixed_words + kind->element_words) {
		if (!kind->element_words)
			return 0;
		from = kind->fixed_words + (from - kind->fixed_words) % kind->element_words;
	}
	bits = &kind->pointers[from / 64];
	from %= 64;
	return (bits[0] >> from | bits[1] << 1 << (63 - from)) & wanted;
}

/* Whether the collector can find the kind's pointers by itself. */
static inline bool kgc_kind_is_described(const struct kgc_kind *kind)
{
	return kind->scan != KGC_SCAN_NONE && kind->scan != KGC_SCAN_CALLBACK;
}

/* Whether an old callback object is traced only when written. Each chunk of it may cost a call. */
static inline bool kgc_callback_has_cards(const struct kgc_kind *kind, u64 size)
{
	return kind->self_contained && size <= KGC_CHUNK_SIZE;
}

int kgc_kinds_init(struct kgc_space *space);
int kgc_kinds_add(struct kgc_space *space, const struct kgc_ioc_kind *arg);
int kgc_kinds_clone(struct kgc_space *space, const struct kgc_space *parent);
void kgc_kinds_destroy(struct kgc_space *space);

#endif
