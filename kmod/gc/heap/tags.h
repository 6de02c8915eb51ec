/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Telling pointers from other values, and finding the address in one. */
#ifndef KGC_GC_TAGS_H
#define KGC_GC_TAGS_H

#include <linux/types.h>

/* A word is a pointer if word & @mask is from @first to @first + @spread. */
struct kgc_tags {
	u64 mask;
	u64 first;
	u64 spread;
	u64 address_mask;
};

static inline struct kgc_tags kgc_one_tag(u64 mask, u64 tag)
{
	return (struct kgc_tags){ mask, tag, 0, ~mask };
}

static inline struct kgc_tags kgc_tag_range(u64 mask, u64 first, u64 last, u64 address_mask)
{
	return (struct kgc_tags){ mask, first, last - first, address_mask };
}

/* @needed are the bits that an address must keep. */
static inline bool kgc_tags_are_valid(const struct kgc_tags *tags, u64 needed)
{
	u64 last = tags->first + tags->spread;

	return last >= tags->first && !((tags->first | last) & ~tags->mask) &&
	       !(tags->address_mask & tags->mask) && !(needed & ~tags->address_mask);
}

/* The address in @word, or 0. */
static inline u64 kgc_untag(const struct kgc_tags *tags, u64 word)
{
	return (word & tags->mask) - tags->first <= tags->spread ? word & tags->address_mask : 0;
}

/* @word, which held the address @from, pointing at @to instead. */
static inline u64 kgc_retag(u64 word, u64 from, u64 to)
{
	return (word ^ from) | to;
}

#endif
