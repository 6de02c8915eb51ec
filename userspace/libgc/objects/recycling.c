// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The collector reuses memory only after a pause. Until then, what the program frees is handed out
 * again from here, and to the collector it stays one object that is being written to. Nothing here
 * is a root, so nothing may be kept across a pause.
 */
#include "libgc/core/message.h"
#include "libgc/objects/recycling.h"

#include <string.h>

#define MAX_LARGE 64
#define REPORT_BYTES 16384

/* Under the lock. */
static struct large {
	GC_hidden_pointer object;
	size_t size;
	unsigned int native;
} large[MAX_LARGE];
static unsigned int nr_large, next_evicted;

static size_t reported;

static void report(size_t bytes)
{
	__atomic_fetch_add(&reported, bytes, __ATOMIC_RELAXED);
}

size_t lgc_recycled_bytes(const struct lgc_bins *bins)
{
	return __atomic_load_n(&reported, __ATOMIC_RELAXED) + (bins ? bins->unreported : 0);
}

static void keep_large(const struct kgc_object *object)
{
	struct large *entry;

	lgc_guard();
	for (entry = large; entry < large + nr_large; entry++)
		if (entry->object == GC_HIDE_POINTER(object->base))
			return;
	if (nr_large < MAX_LARGE) {
		nr_large++;
	} else {
		entry = &large[next_evicted++ % MAX_LARGE];
		kgc_free(lgc_heap, GC_REVEAL_POINTER(entry->object));
	}
	*entry = (struct large){ GC_HIDE_POINTER(object->base), object->size, object->kind };
}

void lgc_recycle(struct kgc_thread *thread, struct lgc_bins *bins, const struct kgc_object *object)
{
	void **first;

	if (object->size > KGC_MAX_SMALL) {
		keep_large(object);
		return;
	}

	first = &bins->first[object->kind][kgc_size_class(object->size)];
	kgc_defer_begin(thread);
	if (*first != object->base) {
		*(GC_hidden_pointer *)object->base = GC_HIDE_POINTER(*first);
		*first = object->base;
		bins->used = true;
		bins->count++;
		bins->has_old |= object->state & KGC_STATE_OLD;
	}
	kgc_defer_end(thread, NULL);
}

void *lgc_reuse_first(struct lgc_bins *bins, unsigned int native, unsigned int size_class)
{
	void **first = &bins->first[native][size_class], *object = *first;
	size_t size = KGC_CLASS_SIZE(size_class);

	*first = GC_REVEAL_POINTER(*(GC_hidden_pointer *)object);
	bins->count--;
	if (native == KGC_KIND_CONSERVATIVE)
		memset(object, 0, size);
	bins->unreported += size;
	if (bins->unreported >= REPORT_BYTES) {
		report(bins->unreported);
		bins->unreported = 0;
	}
	return object;
}

/* The best fit, if that wastes no more than a quarter. */
static void *take_large(unsigned int native, size_t *bytes)
{
	size_t least = *bytes + *bytes / 4 + 1;
	struct large *best = NULL;
	void *object;

	lgc_guard();
	for (struct large *entry = large; entry < large + nr_large; entry++) {
		if (entry->native == native && entry->size >= *bytes && entry->size < least) {
			best = entry;
			least = entry->size;
		}
	}
	if (!best)
		return NULL;
	object = GC_REVEAL_POINTER(best->object);
	/* A pause must find the pointer itself once the lock is gone. */
	asm volatile("" : "+r"(object));
	*best = large[--nr_large];
	*bytes = least;
	return object;
}

void *lgc_reuse_large(unsigned int native, size_t bytes)
{
	void *object;

	if (!__atomic_load_n(&nr_large, __ATOMIC_RELAXED) || bytes > KGC_MAX_OBJECT)
		return NULL;
	object = take_large(native, &bytes);
	if (!object)
		return NULL;
	if (native == KGC_KIND_CONSERVATIVE)
		lk_zero_large(object, bytes);
	report(bytes);
	return object;
}

/* A stale pointer must not keep this much. */
void lgc_free_large_recycled(void)
{
	while (nr_large)
		kgc_free(lgc_heap, GC_REVEAL_POINTER(large[--nr_large].object));
}

/* An object that was freed twice has made its list a ring, which the count ends. */
static void free_old(struct lgc_bins *bins, void *next)
{
	struct kgc_object object;

	for (; bins->count && kgc_lookup(lgc_heap, next, &object); bins->count--) {
		next = GC_REVEAL_POINTER(*(GC_hidden_pointer *)object.base);
		if (object.state & KGC_STATE_OLD)
			kgc_free(lgc_heap, object.base);
	}
}

/* A young object dies by itself, but an old one would wait for a collection of the whole heap. */
void lgc_empty_bins(struct lgc_bins *bins)
{
	if (!bins->used)
		return;
	for (unsigned int native = 0; bins->has_old && native <= KGC_KIND_CONSERVATIVE; native++) {
		for (unsigned int size_class = 1; size_class <= KGC_CLASS_MAX_SMALL; size_class++)
			free_old(bins, bins->first[native][size_class]);
	}
	report(bins->unreported);
	*bins = (struct lgc_bins){};
}
