// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitops.h>
#include <linux/kernel.h>

#include "gc/heap/classes.h"

static_assert(KGC_CLASS_SIZE(KGC_CLASS_MAX_SMALL) == KGC_MAX_SMALL);
static_assert(KGC_MAX_BLOCK_PAGES * KGC_PAGE_SIZE * KGC_MAX_SMALL < BIT_ULL(32),
	      "or multiplying by the reciprocal is not exact");

#define CLASS_OF(size, pages)                                                           \
	{                                                                               \
		size, U32_MAX / (size) + 1, ((pages) << KGC_PAGE_SHIFT) / (size), pages \
	}
#define ONE_CLASS(c) CLASS_OF(KGC_CLASS_SIZE(c), KGC_CLASS_PAGES(c))
#define FOUR_CLASSES(c) ONE_CLASS(c), ONE_CLASS((c) + 1), ONE_CLASS((c) + 2), ONE_CLASS((c) + 3)

const struct kgc_class kgc_classes[KGC_SMALL_CLASSES] = {
	{},
	FOUR_CLASSES(1),
	FOUR_CLASSES(5),
	FOUR_CLASSES(9),
	FOUR_CLASSES(13),
	FOUR_CLASSES(17),
	FOUR_CLASSES(21),
	FOUR_CLASSES(25),
	FOUR_CLASSES(29),
	FOUR_CLASSES(33),
	FOUR_CLASSES(37),
	FOUR_CLASSES(41),
};
