/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_HARVEST_H
#define KGC_GC_HARVEST_H

#include "gc/work/collector.h"

void kgc_cards_harvest_chunk(struct kgc_worker *worker, struct kgc_chunk *chunk);
void kgc_cards_harvest(struct kgc_gc *gc);

#endif
