/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which pages to scan: sets of cards, the harvest that fills them, and chunks that need none. */
#ifndef KGC_GC_CARDS_CARDS_H
#define KGC_GC_CARDS_CARDS_H

#include "gc/heap/edges.h"
#include "gc/work/collector.h"

/* cards.c */
typedef void kgc_card_fn(struct kgc_worker *worker, u32 page);
typedef void kgc_edge_fn(struct kgc_worker *worker, const struct kgc_obj *holder,
			 const struct kgc_edge *edge);

void kgc_cards_map_young(struct kgc_gc *gc);
void kgc_cards_take(struct kgc_gc *gc);
void kgc_cards_retire(struct kgc_gc *gc, struct kgc_chunk *chunk);
u64 kgc_cards_merge(struct kgc_gc *gc, enum kgc_set to, enum kgc_set from);
void kgc_cards_clear(struct kgc_gc *gc, enum kgc_set set);
void kgc_cards_work(struct kgc_worker *worker, enum kgc_set set, kgc_card_fn *fn);
/* The edges that lie on @page, of the objects whose state has one of @states. */
void kgc_page_edges(struct kgc_worker *worker, u32 page, u8 states, kgc_edge_fn *fn);

/* cooling.c */
/* Whether a young pause has something to do in the chunk even if it was not written. */
bool kgc_cooling_has_work(const struct kgc_gc *gc, const struct kgc_chunk *chunk);
int kgc_cooling_wake_written(struct kgc_gc *gc, bool paused);
void kgc_cooling_step(struct kgc_gc *gc);

/* harvest.c */
void kgc_cards_harvest_chunk(struct kgc_worker *worker, struct kgc_chunk *chunk);
void kgc_cards_harvest(struct kgc_gc *gc);
void kgc_cards_start_clean(struct kgc_gc *gc);

#endif
