// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "marker.h"

#define CHUNK_GRANULES (KGC_CHUNK_SIZE / KGC_GRANULE)

struct kgc_marker_ops {
	int (*begin)(struct kgc_marker *marker);
	int (*mark)(struct kgc_marker *marker, const struct kgc_object *object);
	bool (*test)(const struct kgc_marker *marker, const struct kgc_object *object);
	void (*end)(struct kgc_marker *marker);
};

static u32 chunk_of(const struct kgc_object *object)
{
	return object->offset >> KGC_CHUNK_SHIFT;
}

static u32 granule_of(const struct kgc_object *object)
{
	return object->offset % KGC_CHUNK_SIZE / KGC_GRANULE;
}

static int side_begin(struct kgc_marker *marker)
{
	marker->bitmaps = kgc_os_alloc(marker->gc->os, (marker->nr_places + 1) * sizeof(void *));
	return marker->bitmaps ? 0 : -ENOMEM;
}

static int side_mark(struct kgc_marker *marker, const struct kgc_object *object)
{
	unsigned long **bitmap = &marker->bitmaps[chunk_of(object)];

	if (!*bitmap)
		*bitmap = kgc_os_alloc(marker->gc->os, CHUNK_GRANULES / 8);
	if (!*bitmap)
		return -ENOMEM;
	__set_bit(granule_of(object), *bitmap);
	return 0;
}

static bool side_test(const struct kgc_marker *marker, const struct kgc_object *object)
{
	const unsigned long *bitmap = marker->bitmaps[chunk_of(object)];

	return bitmap && test_bit(granule_of(object), bitmap);
}

static void side_end(struct kgc_marker *marker)
{
	for (u32 i = 0; i < marker->nr_places; i++) {
		kgc_os_free(marker->bitmaps[i]);
		cond_resched();
	}
	kgc_os_free(marker->bitmaps);
}

static const struct kgc_marker_ops side_bitmap = {
	.begin = side_begin,
	.mark = side_mark,
	.test = side_test,
	.end = side_end,
};

static int spare_begin(struct kgc_marker *marker)
{
	size_t longs = BITS_TO_LONGS(marker->nr_places + 1);

	marker->touched = kgc_os_alloc(marker->gc->os, longs * sizeof(long));
	return marker->touched ? 0 : -ENOMEM;
}

static int spare_mark(struct kgc_marker *marker, const struct kgc_object *object)
{
	/* A fresh object exists by having no state at all, which this bit would spoil. */
	WRITE_ONCE(*object->state, *object->state | KGC_STATE_LIVE | KGC_STATE_WALK);
	__set_bit(chunk_of(object), marker->touched);
	return 0;
}

static bool spare_test(const struct kgc_marker *marker, const struct kgc_object *object)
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

static void spare_end(struct kgc_marker *marker)
{
	struct kgc_gc *gc = marker->gc;
	struct kgc_span span;
	unsigned long index;

	for_each_set_bit(index, marker->touched, marker->nr_places) {
		kgc_for_each_span(&span, gc, kgc_chunk_at(gc, index), KGC_SET_BLOCKS)
			spare_reset(&span);
		cond_resched();
	}
	kgc_os_free(marker->touched);
}

static const struct kgc_marker_ops spare_bit = {
	.begin = spare_begin,
	.mark = spare_mark,
	.test = spare_test,
	.end = spare_end,
};

int kgc_marker_begin(struct kgc_marker *marker, struct kgc_gc *gc)
{
	/* The spare bit shares its byte with the marks that a concurrent cycle is setting. */
	const struct kgc_marker_ops *ops = kgc_cycle_has_marks(gc) ? &side_bitmap : &spare_bit;
	int err;

	marker->gc = gc;
	marker->nr_places = kgc_nr_places(gc);
	err = ops->begin(marker);
	marker->ops = err ? NULL : ops;
	return err;
}

int kgc_marker_mark(struct kgc_marker *marker, const struct kgc_object *object)
{
	return marker->ops->mark(marker, object);
}

bool kgc_marker_test(const struct kgc_marker *marker, const struct kgc_object *object)
{
	return marker->ops->test(marker, object);
}

void kgc_marker_end(struct kgc_marker *marker)
{
	if (marker->ops)
		marker->ops->end(marker);
	marker->ops = NULL;
}

bool kgc_marker_is_bitmap(const struct kgc_marker *marker)
{
	return marker->ops == &side_bitmap;
}

int kgc_marker_discover(struct kgc_marker *marker, const struct kgc_object *object,
			struct kgc_bag *queue)
{
	if (kgc_marker_test(marker, object))
		return 0;
	if (!kgc_bag_add(marker->gc->os, queue, marker->gc->base + object->offset))
		return -ENOMEM;
	return kgc_marker_mark(marker, object);
}
