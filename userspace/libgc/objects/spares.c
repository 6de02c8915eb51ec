// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The collector reuses a slot only after a pause, so a thread keeps some of the
 * uncollectable objects that it frees, to hand out again: with libgccpp they are all of new and
 * delete.
 */
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/objects/spares.h"

#include <string.h>

#define MAX_SPARE_SIZE ((LGC_SPARE_CLASSES - 1) * KGC_GRANULE)
#define MAX_SPARES 256

void *lgc_take_spare(struct lgc_spares *classes, size_t bytes)
{
	struct lgc_spares *spares;
	void *object;

	if (bytes - 1 >= MAX_SPARE_SIZE)
		return NULL;
	spares = &classes[kgc_size_class(bytes)];
	object = spares->first;
	if (object) {
		spares->first = GC_NEXT(object);
		spares->count--;
		GC_NEXT(object) = NULL;
	}
	return object;
}

bool lgc_keep_spare(struct lgc_spares *classes, const struct kgc_object *object)
{
	struct lgc_spares *spares;

	if (object->size > MAX_SPARE_SIZE)
		return false;
	spares = &classes[object->size / KGC_GRANULE];
	if (spares->count == MAX_SPARES)
		return false;
	if (spares->first == object->base)
		lgc_die("GC_free: %p was freed twice", object->base);

	/* It is still a root. */
	memset(object->base, 0, object->size);
	GC_NEXT(object->base) = spares->first;
	spares->first = object->base;
	spares->count++;
	return true;
}

void lgc_free_spares(struct lgc_spares *classes)
{
	void *object;

	for (size_t bytes = KGC_GRANULE; bytes <= MAX_SPARE_SIZE; bytes += KGC_GRANULE)
		while ((object = lgc_take_spare(classes, bytes)))
			kgc_free(lgc_heap, object);
}
