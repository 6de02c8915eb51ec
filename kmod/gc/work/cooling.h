/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_COOLING_H
#define KGC_GC_COOLING_H

#include "gc/work/collector.h"

/* Whether a young pause has something to do in the chunk even if it was not written. */
bool kgc_cooling_has_work(const struct kgc_gc *gc, const struct kgc_chunk *chunk);
int kgc_cooling_wake_written(struct kgc_gc *gc, bool paused);
void kgc_cooling_step(struct kgc_gc *gc);

#endif
