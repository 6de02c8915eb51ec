/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Two containers whose memory is charged to the heap's owner, and whose growth can fail. */
#ifndef KGC_GC_VEC_H
#define KGC_GC_VEC_H

#include <linux/list.h>
#include <linux/string.h>

#include "gc/base/platform.h"

/* An array that moves as it grows. Room beyond the greatest @len so far is zero. */
#define KGC_VEC(type)        \
	struct {             \
		type *items; \
		size_t len;  \
		size_t room; \
	}

bool __kgc_vec_reserve(struct kgc_os *os, void **items, size_t *room, size_t wanted, size_t size);

#define kgc_vec_reserve(os, vec, wanted) \
	__kgc_vec_reserve(os, (void **)&(vec)->items, &(vec)->room, wanted, sizeof(*(vec)->items))

/* The new last item, or NULL. */
#define kgc_vec_append(os, vec) \
	(kgc_vec_reserve(os, vec, (vec)->len + 1) ? &(vec)->items[(vec)->len++] : NULL)

#define kgc_vec_free(vec) (kgc_os_free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

#define kgc_vec_for_each(item, vec) \
	for (size_t __i = 0; __i < (vec)->len && ((item) = &(vec)->items[__i]); __i++)

/* A segment fills a page, less the cache line that the module puts before each allocation. */
#define KGC_SEGMENT_WORDS 501

struct kgc_segment {
	struct list_head link;
	size_t len;
	u64 words[KGC_SEGMENT_WORDS];
};

/* Words in no order. They change hands a segment at a time, which needs no memory. */
struct kgc_bag {
	struct list_head segments;
	u64 count;
};

void kgc_bag_init(struct kgc_bag *bag);
bool kgc_bag_add(struct kgc_os *os, struct kgc_bag *bag, u64 word);
/* Takes up to @max words out; returns how many. */
size_t kgc_bag_pop(struct kgc_bag *bag, u64 *words, size_t max);
void kgc_bag_move_segment(struct kgc_bag *to, struct kgc_bag *from);
void kgc_bag_move(struct kgc_bag *to, struct kgc_bag *from);
void kgc_bag_clear(struct kgc_bag *bag);

#endif
