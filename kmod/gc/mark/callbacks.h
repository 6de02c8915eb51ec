/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_CALLBACKS_H
#define KGC_GC_CALLBACKS_H

#include "gc/work/collector.h"

/* For one that has just been marked, or whose children have to be. */
void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_obj *object);
void kgc_callbacks_defer(struct kgc_gc *gc, u32 page, bool has_cards);
void kgc_callbacks_list_marked(struct kgc_gc *gc);
void kgc_callbacks_list_old(struct kgc_gc *gc);
bool kgc_callbacks_point_at_young(const struct kgc_gc *gc, const u64 *words, size_t count);

#endif
