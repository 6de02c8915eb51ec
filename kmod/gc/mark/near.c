// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Marking within one block, whose states are at hand, so that a pointer needs no lookup. */
#include <linux/prefetch.h>

#include "gc/mark/near.h"
#include "gc/mark/sift.h"

#define NEAR_DEPTH 64
#define NEAR_AHEAD 64 /* words */

/* The block that an object lies in, for following pointers that stay inside it. */
struct near {
	u64 address;
	u64 bytes;
	const u64 *words;
	u8 *states;
	u64 reciprocal;
	u32 object_words;
	u32 fresh;
};

static __always_inline void find_near(const struct view *view, u64 offset, struct near *near)
{
	const struct kgc_place *place = &view->places[offset >> KGC_CHUNK_SHIFT];
	u32 page = kgc_page_of(offset) % KGC_CHUNK_PAGES;
	u64 desc = READ_ONCE(place->map->pages[page]);
	const struct kgc_class *class = &kgc_classes[KGC_DESC_CLASS(desc)];

	page -= KGC_DESC_RUN(desc);
	*near = (struct near){
		.address = view->base + (offset & -KGC_CHUNK_SIZE) + kgc_page_offset(page),
		.bytes = class->slots * class->size,
		.words = READ_ONCE(place->words) + page * KGC_PAGE_WORDS,
		.states = &place->map->state[page * KGC_PAGE_SLOTS],
		.reciprocal = class->reciprocal,
		.object_words = class->size / sizeof(u64),
		.fresh = KGC_DESC_FRESH(desc),
	};
}

/* The object of the block that @within leads to, if this has marked it. Sets *@done unless more is due. */
static __always_inline const u64 *mark_near(const struct view *view, const struct near *near,
					    u64 within, bool *done)
{
	u64 index = array_index_nospec(within, near->bytes) * near->reciprocal >> 32;
	u8 state = READ_ONCE(near->states[index]);

	*done = (state & view->mask) != view->unmarked;
	if (*done || unlikely(!kgc_state_exists(state, index, near->fresh) || state & view->rare) ||
	    (!view->interior && within != index * near->object_words * sizeof(u64)))
		return NULL;
	*done = true;
	WRITE_ONCE(near->states[index], state | KGC_STATE_MARK | KGC_STATE_LIVE);
	return near->words + index * near->object_words;
}

static __always_inline u64 distance(const u64 *a, const u64 *b)
{
	return a > b ? a - b : b - a;
}

/*
 * Scans a small object whose words are all alike, and depth first all that it leads to in its own block. Lists and
 * trees mostly lie as they were allocated, and a list gives a batch nothing to overlap. Going to the
 * nearest object first reads the block in order, whichever way it was filled.
 */
static __always_inline u64 *follow_near(struct kgc_worker *worker, u64 *end, u64 offset,
					const struct kgc_tags *tags)
{
	const u64 *const full = worker->tracer.sifted + KGC_SIFTED_DEPTH;
	const struct view view = view_of(worker);
	const u64 *pending[NEAR_DEPTH], *words;
	u32 depth = 0, marked = 0;
	struct near near;

	find_near(&view, offset, &near);
	words = near.words + (view.base + offset - near.address) / sizeof(u64);
	for (;;) {
		const u64 *next = NULL;

		for (u32 i = 0; i < near.object_words; i++) {
			u64 word = tags ? kgc_untag(tags, kgc_load(&words[i])) :
					  kgc_load(&words[i]);
			u64 within = word - near.address;
			const u64 *found = NULL;
			bool done = false;

			if (within < near.bytes && depth < NEAR_DEPTH)
				found = mark_near(&view, &near, within, &done);
			if (!done)
				end = sift(&view, end, word, view.young_pages);
			if (!found)
				continue;
			if (next) {
				if (distance(found, words) > distance(next, words))
					swap(found, next);
				pending[depth++] = next;
			}
			next = found;
			marked++;
		}
		if (unlikely(end >= full))
			end = kgc_mark_sifted(worker, end);
		if (!next && !depth)
			break;
		next = next ?: pending[--depth];
		prefetch(next + (next > words ? NEAR_AHEAD : -NEAR_AHEAD));
		words = next;
	}
	kgc_worker_count(worker, marked);
	worker->credit -= marked;
	return end;
}

u64 *kgc_near_follow(struct kgc_worker *worker, u64 *end, u64 offset)
{
	return follow_near(worker, end, offset, NULL);
}

u64 *kgc_near_follow_tagged(struct kgc_worker *worker, u64 *end, struct kgc_task task)
{
	const struct kgc_kind *kind = worker->gc->space.kinds[KGC_TASK_KIND(task)];
	const struct kgc_tags tags = kind->tags;

	if (!kind->uniform || worker->gc->space.flags & KGC_HEAP_BASE_POINTERS)
		return NULL;
	return follow_near(worker, end, KGC_TASK_OFFSET(task), &tags);
}
