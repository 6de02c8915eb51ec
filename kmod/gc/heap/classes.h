/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Size classes. */
#ifndef KGC_GC_CLASSES_H
#define KGC_GC_CLASSES_H

#include "gc/base/platform.h"

#define KGC_SMALL_CLASSES (KGC_CLASS_MAX_SMALL + 1)

struct kgc_class {
	u32 size;
	u32 reciprocal; /* offset * reciprocal >> 32 divides any offset in a block by size */
	u16 slots;
	u16 pages;
};

extern const struct kgc_class kgc_classes[KGC_SMALL_CLASSES];

#endif
