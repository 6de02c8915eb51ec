/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_SALVAGE_H
#define KGC_GC_SALVAGE_H

#include "gc/heap/space.h"

void kgc_space_salvage(struct kgc_space *space);

#endif
