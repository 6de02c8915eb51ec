// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counting objects while the owner runs, or even collects: the figures are of no one instant. */
#include "gc/inspect/census.h"
#include "gc/work/collector.h"

#define ROWS_PER_KIND (KGC_CLASS_LARGE + 1)

static void count_block(const struct kgc_span *span, struct kgc_census_row *row)
{
	row->kind = span->kind->id;
	row->scan = span->kind->scan;
	row->size_class = span->size_class;
	for (u32 i = 0; i < span->slots; i++) {
		u8 state = READ_ONCE(span->state[i]);

		if (!kgc_state_exists(state, i, span->fresh))
			continue;
		row->objects++;
		row->bytes += span->size;
		row->old_objects += !!(state & KGC_STATE_OLD);
	}
}

/* Returns false past the last chunk. */
static bool count_chunk(struct kgc_gc *gc, u32 *index, struct kgc_census_row *rows, u32 kinds)
{
	struct kgc_chunk *chunk;
	struct kgc_span span;
	u32 page;

	mutex_lock(&gc->space.lock);
	chunk = kgc_chunk_from(&gc->space, *index);
	if (chunk) {
		*index = chunk->index + 1;
		/* Not led by the descriptors: those of a heap that was just lost are another's. */
		for_each_set_bit(page, chunk->sets[KGC_SET_BLOCKS], KGC_CHUNK_PAGES)
			if (kgc_span_at(&gc->space,
					kgc_page_offset(chunk->index * KGC_CHUNK_PAGES + page),
					&span) &&
			    span.kind->id < kinds)
				count_block(&span,
					    &rows[span.kind->id * ROWS_PER_KIND + span.size_class]);
	}
	mutex_unlock(&gc->space.lock);
	return chunk;
}

int kgc_gc_census(struct kgc_gc *gc, struct kgc_census_row **rows)
{
	u32 kinds = READ_ONCE(gc->space.nr_kinds), index = 0;
	int used = 0;

	*rows = kgc_os_alloc(gc->os, sizeof(**rows) * kinds * ROWS_PER_KIND);
	if (!*rows)
		return -ENOMEM;
	while (!kgc_os_killed() && count_chunk(gc, &index, *rows, kinds))
		cond_resched();
	for (u32 i = 0; i < kinds * ROWS_PER_KIND; i++)
		if ((*rows)[i].objects)
			(*rows)[used++] = (*rows)[i];
	return used;
}
