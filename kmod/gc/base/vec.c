// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/kernel.h>

#include "gc/base/vec.h"

bool __kgc_vec_reserve(struct kgc_os *os, void **items, size_t *room, size_t wanted, size_t size)
{
	size_t grown = max_t(size_t, wanted, max_t(size_t, *room * 2, 16));
	void *moved;

	if (wanted <= *room)
		return true;
	if (grown > INT_MAX / size)
		return false;
	moved = kgc_os_alloc(os, grown * size);
	if (!moved)
		return false;
	if (*room)
		memcpy(moved, *items, *room * size);
	kgc_os_free(*items);
	*items = moved;
	*room = grown;
	return true;
}

void kgc_bag_init(struct kgc_bag *bag)
{
	INIT_LIST_HEAD(&bag->segments);
	bag->count = 0;
}

/* Of a bag that is not empty. No segment ever is. */
static struct kgc_segment *newest(struct kgc_bag *bag)
{
	return list_first_entry(&bag->segments, struct kgc_segment, link);
}

static void drop(struct kgc_segment *segment)
{
	list_del(&segment->link);
	kgc_os_free(segment);
}

bool kgc_bag_add(struct kgc_os *os, struct kgc_bag *bag, u64 word)
{
	struct kgc_segment *segment;

	if (bag->count && newest(bag)->len < KGC_SEGMENT_WORDS) {
		segment = newest(bag);
	} else {
		segment = kgc_os_alloc(os, sizeof(*segment));
		if (!segment)
			return false;
		list_add(&segment->link, &bag->segments);
	}
	segment->words[segment->len++] = word;
	bag->count++;
	return true;
}

size_t kgc_bag_pop(struct kgc_bag *bag, u64 *words, size_t max)
{
	struct kgc_segment *segment;
	size_t taken;

	if (!bag->count)
		return 0;
	segment = newest(bag);
	taken = min(max, segment->len);
	segment->len -= taken;
	bag->count -= taken;
	memcpy(words, &segment->words[segment->len], taken * sizeof(*words));
	if (!segment->len)
		drop(segment);
	return taken;
}

void kgc_bag_move_segment(struct kgc_bag *to, struct kgc_bag *from)
{
	struct kgc_segment *segment = newest(from);
	/* Without merging, a word a round for many rounds would cost a segment each. */
	bool merge = to->count && newest(to)->len + segment->len <= KGC_SEGMENT_WORDS;

	from->count -= segment->len;
	to->count += segment->len;
	if (merge) {
		struct kgc_segment *last = newest(to);

		memcpy(&last->words[last->len], segment->words, segment->len * sizeof(u64));
		last->len += segment->len;
		drop(segment);
	} else {
		list_move(&segment->link, &to->segments);
	}
}

void kgc_bag_move(struct kgc_bag *to, struct kgc_bag *from)
{
	while (from->count)
		kgc_bag_move_segment(to, from);
}

void kgc_bag_clear(struct kgc_bag *bag)
{
	while (!list_empty(&bag->segments))
		drop(newest(bag));
	bag->count = 0;
}
