// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Growing a large object over the free pages that follow it. */
#include "gc/gc.h"
#include "gc/heap/loans.h"
#include "gc/heap/reshape.h"
#include "gc/internal.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"

static int find(struct kgc_gc *gc, u64 offset, struct kgc_span *span)
{
	struct kgc_obj object;
	int swept = kgc_sweep_block(gc, offset);

	if (swept < 0)
		return swept;
	/* A callback object has cards only up to a certain size. */
	if (!kgc_span_at(&gc->space, offset, span) || span->size_class != KGC_CLASS_LARGE ||
	    span->offset != offset || !kgc_span_object(span, 0, &object) ||
	    span->kind->scan == KGC_SCAN_CALLBACK)
		return -EINVAL;
	return 0;
}

/* How many pages from @page on are free, or can be committed within the limit; up to @most. */
static u32 count_free(const struct kgc_space *space, u32 page, u32 most)
{
	u64 committed = space->bytes.committed, limit = kgc_space_limit(space);
	u32 end = page;

	while (end - page < most && kgc_page_offset(end) < space->reserved) {
		u32 index = end / KGC_CHUNK_PAGES, taken = KGC_CHUNK_PAGES;
		const struct kgc_chunk *chunk = index < kgc_nr_places(space) ?
							kgc_chunk_at(space, index) :
							NULL;

		if (chunk ? chunk->closed : committed >= limit)
			break;
		if (chunk)
			taken = find_next_bit(chunk->sets[KGC_SET_USED], KGC_CHUNK_PAGES,
					      end % KGC_CHUNK_PAGES);
		else
			committed += KGC_CHUNK_SIZE;
		end = index * KGC_CHUNK_PAGES + taken;
		if (taken < KGC_CHUNK_PAGES)
			break;
	}
	return min(end - page, most);
}

/* Returns the number of pages to add, which may be 0, or a negative errno. */
static int plan(struct kgc_gc *gc, const struct kgc_ioc_extend *arg, struct kgc_span *span)
{
	int err = find(gc, arg->object - gc->space.base, span);
	u32 least, pages;

	if (err || arg->least > KGC_MAX_OBJECT - span->size)
		return err;
	least = DIV_ROUND_UP(arg->least, KGC_PAGE_SIZE);
	pages = DIV_ROUND_UP(min_t(u64, arg->most, KGC_MAX_OBJECT - span->size), KGC_PAGE_SIZE);
	pages = count_free(&gc->space, kgc_page_of(span->offset) + span->pages, pages);
	if (pages > least && !kgc_space_admits(&gc->space, pages))
		pages = least;
	return pages >= least && kgc_space_admits(&gc->space, pages) ? (int)pages : 0;
}

/* With the marker parked, and the sweep with it, nothing else changes the blocks. */
static int extend(struct kgc_gc *gc, struct kgc_ioc_extend *arg)
{
	struct kgc_space *space = &gc->space;
	struct kgc_span span;
	int pages, err;
	u32 end;

	mutex_lock(&space->lock);
	pages = plan(gc, arg, &span);
	mutex_unlock(&space->lock);
	if (pages <= 0)
		return pages;

	end = kgc_page_of(span.offset) + span.pages;
	err = kgc_space_grow(space, &(struct kgc_growth){
					    .first = end / KGC_CHUNK_PAGES,
					    .last = (end + pages - 1) / KGC_CHUNK_PAGES,
				    });
	if (err)
		return err;

	mutex_lock(&space->lock);
	err = kgc_space_own_descriptors(space, kgc_page_of(span.offset), span.pages + pages);
	if (!err) {
		arg->out_flags = kgc_block_extend(space, &span, pages) ? KGC_GRANT_ZEROED : 0;
		arg->out_added = kgc_page_offset(pages);
		kgc_publish(gc);
	}
	mutex_unlock(&space->lock);
	return err;
}

int kgc_gc_extend(struct kgc_gc *gc, struct kgc_ioc_extend *arg)
{
	int err = arg->least > arg->most ? -EINVAL : kgc_check_idle(gc);
	bool parked;

	arg->out_flags = 0;
	arg->out_added = 0;
	if (err)
		return err;
	parked = kgc_cycle_park(gc);
	err = extend(gc, arg);
	if (parked)
		kgc_cycle_unpark(gc);
	return err;
}
