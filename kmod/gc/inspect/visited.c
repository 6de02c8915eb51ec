// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/base/status.h"
#include "gc/inspect/visited.h"

#define CHUNK_GRANULES (KGC_CHUNK_SIZE / KGC_GRANULE)

struct kgc_visited_ops {
	int (*begin)(struct kgc_visited *visited);
	int (*add)(struct kgc_visited *visited, const struct kgc_obj *object);
	bool (*has)(const struct kgc_visited *visited, const struct kgc_obj *object);
	void (*end)(struct kgc_visited *visited);
};

static u32 chunk_of(const struct kgc_obj *object)
{
	return object->offset >> KGC_CHUNK_SHIFT;
}

static u32 granule_of(const struct kgc_obj *object)
{
	return object->offset % KGC_CHUNK_SIZE / KGC_GRANULE;
}

static int side_begin(struct kgc_visited *visited)
{
	visited->bitmaps = kgc_os_alloc(visited->gc->os, (visited->nr_places + 1) * sizeof(void *));
	return visited->bitmaps ? 0 : -ENOMEM;
}

static int side_add(struct kgc_visited *visited, const struct kgc_obj *object)
{
	unsigned long **bitmap = &visited->bitmaps[chunk_of(object)];

	if (!*bitmap)
		*bitmap = kgc_os_alloc(visited->gc->os, CHUNK_GRANULES / 8);
	if (!*bitmap)
		return -ENOMEM;
	__set_bit(granule_of(object), *bitmap);
	return 0;
}

static bool side_has(const struct kgc_visited *visited, const struct kgc_obj *object)
{
	const unsigned long *bitmap = visited->bitmaps[chunk_of(object)];

	return bitmap && test_bit(granule_of(object), bitmap);
}

static void side_end(struct kgc_visited *visited)
{
	for (u32 i = 0; i < visited->nr_places; i++) {
		kgc_os_free(visited->bitmaps[i]);
		cond_resched();
	}
	kgc_os_free(visited->bitmaps);
}

static const struct kgc_visited_ops side_bitmap = {
	.begin = side_begin,
	.add = side_add,
	.has = side_has,
	.end = side_end,
};

static int spare_begin(struct kgc_visited *visited)
{
	size_t longs = BITS_TO_LONGS(visited->nr_places + 1);

	visited->touched = kgc_os_alloc(visited->gc->os, longs * sizeof(long));
	return visited->touched ? 0 : -ENOMEM;
}

static int spare_add(struct kgc_visited *visited, const struct kgc_obj *object)
{
	/* A fresh object exists by having no state at all, which this bit would spoil. */
	WRITE_ONCE(*object->state, *object->state | KGC_STATE_LIVE | KGC_STATE_WALK);
	__set_bit(chunk_of(object), visited->touched);
	return 0;
}

static bool spare_has(const struct kgc_visited *visited, const struct kgc_obj *object)
{
	return *object->state & KGC_STATE_WALK;
}

static void spare_reset(const struct kgc_span *span)
{
	u64 *states = (u64 *)span->state;

	for (u32 i = 0; i < DIV_ROUND_UP(span->slots, 8); i++)
		if (states[i] & KGC_EACH(KGC_STATE_WALK))
			WRITE_ONCE(states[i], states[i] & ~KGC_EACH(KGC_STATE_WALK));
}

static void spare_end(struct kgc_visited *visited)
{
	struct kgc_gc *gc = visited->gc;
	struct kgc_span span;
	unsigned long index;

	for_each_set_bit(index, visited->touched, visited->nr_places) {
		const struct kgc_chunk *chunk = kgc_chunk_at(&gc->space, index);

		/* A heap that is lost gives its chunks back, even under an open walk. */
		if (!chunk)
			continue;
		kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_BLOCKS)
			spare_reset(&span);
		cond_resched();
	}
	kgc_os_free(visited->touched);
}

static const struct kgc_visited_ops spare_bit = {
	.begin = spare_begin,
	.add = spare_add,
	.has = spare_has,
	.end = spare_end,
};

int kgc_visited_begin(struct kgc_visited *visited, struct kgc_gc *gc)
{
	/* The spare bit shares its byte with the marks that a concurrent cycle is setting. */
	const struct kgc_visited_ops *ops = kgc_cycle_has_marks(gc->status) ? &side_bitmap :
									      &spare_bit;
	int err;

	visited->gc = gc;
	visited->nr_places = kgc_nr_places(&gc->space);
	err = ops->begin(visited);
	visited->ops = err ? NULL : ops;
	return err;
}

void kgc_visited_end(struct kgc_visited *visited)
{
	if (visited->ops)
		visited->ops->end(visited);
	visited->ops = NULL;
}

bool kgc_visited_is_bitmap(const struct kgc_visited *visited)
{
	return visited->ops == &side_bitmap;
}

int kgc_visited_discover(struct kgc_visited *visited, const struct kgc_obj *object,
			 struct kgc_bag *queue)
{
	if (visited->ops->has(visited, object))
		return 0;
	if (!kgc_bag_add(visited->gc->os, queue, visited->gc->space.base + object->offset))
		return -ENOMEM;
	return visited->ops->add(visited, object);
}
