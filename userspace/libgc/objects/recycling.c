// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The collector reuses memory only after a pause. Until then, what the program frees is handed out
 * again from here, and to the collector it stays one object that is being written to. A thread has
 * bins for the commonest, and the rest is shared under the lock. Nothing here is a root, so nothing
 * may be kept across a pause.
 */
#include "base/sys.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/recycling.h"

#include <string.h>

#define MAX_LARGE 64
#define REPORT_BYTES 16384
/* A thread that frees more than it allocates passes it on in such amounts. */
#define MAX_SURPLUS (256 << 10)

/* A small object that is free. The first of a shared list leads to the next list of its size. */
struct cell {
	GC_hidden_pointer next;
	GC_hidden_pointer next_list;
};

static struct cell *(*shared)[KGC_CLASS_MAX_SMALL + 1];
/* The native kinds from this one up have no shared list. */
static unsigned int nr_shared;
static bool shared_lasting;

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

static bool needs_zeroing(unsigned int native)
{
	return native != GC_I_PTRFREE && native != LGC_ATOMIC_UNCOLLECTABLE;
}

/*
 * A young object of a plain kind dies by itself, and no callback can meet it meanwhile. A search for leaks
 * that has just begun would take it for one.
 */
static bool lasts(const struct kgc_object *object)
{
	return object->state & KGC_STATE_OLD || object->kind > KGC_KIND_CONSERVATIVE ||
	       GC_find_leak;
}

/* Overwriting the links ends the ring that an object makes of its list if it is freed twice. */
static void free_list(struct cell *cell)
{
	struct kgc_object object;

	while (kgc_lookup_slot(lgc_heap, cell, &object)) {
		struct cell *next = GC_REVEAL_POINTER(cell->next);

		cell->next = GC_HIDE_POINTER(NULL);
		if (lasts(&object))
			kgc_free(lgc_heap, cell);
		cell = next;
	}
}

static void share_list(struct cell *list, unsigned int native, unsigned int size_class)
{
	if (!shared)
		__atomic_store_n(&shared, lk_map(KGC_MAX_KINDS * sizeof(*shared)),
				 __ATOMIC_RELAXED);
	if (!shared) {
		free_list(list);
		return;
	}
	if (shared[native][size_class] == list)
		return;
	list->next_list = GC_HIDE_POINTER(shared[native][size_class]);
	__atomic_store_n(&shared[native][size_class], list, __ATOMIC_RELAXED);
	if (native >= nr_shared)
		__atomic_store_n(&nr_shared, native + 1, __ATOMIC_RELEASE);
}

void lgc_share_bins(struct lgc_bins *bins)
{
	if (!bins->used)
		return;
	for (unsigned int native = 0; native < LGC_BINNED_KINDS; native++) {
		for (unsigned int size_class = 1; size_class <= KGC_CLASS_MAX_SMALL; size_class++)
			if (bins->first[native][size_class])
				share_list(bins->first[native][size_class], native, size_class);
	}
	shared_lasting |= bins->lasting;
	report(bins->unreported);
	*bins = (struct lgc_bins){};
}

void lgc_bin(struct kgc_thread *thread, struct lgc_bins *bins, const struct kgc_object *object)
{
	void **first = &bins->first[object->kind][kgc_size_class(object->size)];
	struct cell *cell = object->base;

	kgc_defer_begin(thread);
	if (*first != cell) {
		cell->next = GC_HIDE_POINTER(*first);
		*first = cell;
		bins->used = true;
		bins->surplus += object->size;
		bins->lasting |= lasts(object);
	}
	kgc_defer_end(thread, NULL);
	if (unlikely(bins->surplus > MAX_SURPLUS)) {
		lgc_guard();

		lgc_share_bins(bins);
	}
}

void *lgc_reuse_first(struct lgc_bins *bins, unsigned int native, unsigned int size_class)
{
	struct cell *cell = bins->first[native][size_class];
	size_t size = KGC_CLASS_SIZE(size_class);

	bins->first[native][size_class] = GC_REVEAL_POINTER(cell->next);
	bins->surplus -= bins->surplus > 0 ? size : 0;
	if (needs_zeroing(native))
		memset(cell, 0, size);
	bins->unreported += size;
	if (bins->unreported >= REPORT_BYTES) {
		report(bins->unreported);
		bins->unreported = 0;
	}
	return cell;
}

static void *take_small(struct lgc_bins *bins, unsigned int native, unsigned int size_class)
{
	struct cell *cell, *rest;

	lgc_guard();
	cell = shared[native][size_class];
	if (!cell)
		return NULL;
	__atomic_store_n(&shared[native][size_class], GC_REVEAL_POINTER(cell->next_list),
			 __ATOMIC_RELAXED);
	rest = GC_REVEAL_POINTER(cell->next);
	if (rest && bins && native < LGC_BINNED_KINDS && !bins->first[native][size_class]) {
		bins->first[native][size_class] = rest;
		bins->used = true;
		bins->lasting |= shared_lasting;
	} else if (rest) {
		share_list(rest, native, size_class);
	}
	report(KGC_CLASS_SIZE(size_class));
	return memset(cell, 0, KGC_CLASS_SIZE(size_class));
}

static void give_up(const struct large *entry, bool at_once)
{
	void *object = GC_REVEAL_POINTER(entry->object);

	if (at_once)
		kgc_free_now(lgc_heap, object);
	else
		kgc_free(lgc_heap, object);
}

static void share_large(const struct kgc_object *object, bool coming)
{
	struct large *entry;

	for (entry = large; entry < large + nr_large; entry++)
		if (entry->object == GC_HIDE_POINTER(object->base))
			return;
	if (nr_large < MAX_LARGE) {
		nr_large++;
	} else {
		entry = &large[next_evicted++ % MAX_LARGE];
		give_up(entry, !coming);
	}
	*entry = (struct large){ GC_HIDE_POINTER(object->base), object->size, object->kind };
}

void lgc_share(const struct kgc_object *object, bool coming)
{
	struct cell *cell = object->base;

	if (object->size > KGC_MAX_SMALL) {
		share_large(object, coming);
		return;
	}
	cell->next = GC_HIDE_POINTER(NULL);
	share_list(cell, object->kind, kgc_size_class(object->size));
	shared_lasting |= lasts(object);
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
	/* A pause must find the pointer itself once the lock is gone, and no stale descriptor. */
	asm volatile("" : "+r"(object));
	if (native >= LGC_BINNED_KINDS)
		lk_zero_large(object, least);
	*best = large[--nr_large];
	*bytes = least;
	return object;
}

static void *reuse_large(unsigned int native, size_t bytes)
{
	void *object;

	if (!__atomic_load_n(&nr_large, __ATOMIC_RELAXED) || bytes > KGC_MAX_OBJECT)
		return NULL;
	object = take_large(native, &bytes);
	if (!object)
		return NULL;
	if (native < LGC_BINNED_KINDS && needs_zeroing(native))
		lk_zero_large(object, bytes);
	report(bytes);
	return object;
}

static bool is_shared(unsigned int native, unsigned int size_class)
{
	return native < __atomic_load_n(&nr_shared, __ATOMIC_ACQUIRE) &&
	       __atomic_load_n(&shared[native][size_class], __ATOMIC_RELAXED);
}

void *lgc_reuse_shared(struct lgc_bins *bins, unsigned int native, size_t bytes)
{
	unsigned int size_class;

	if (bytes > KGC_MAX_SMALL)
		return reuse_large(native, bytes);
	size_class = kgc_size_class(bytes ?: 1);
	return is_shared(native, size_class) ? take_small(bins, native, size_class) : NULL;
}

bool lgc_may_reuse(const struct lgc_bins *bins, unsigned int native, size_t bytes)
{
	unsigned int size_class = bytes <= KGC_MAX_SMALL ? kgc_size_class(bytes ?: 1) : 0;

	return is_shared(native, size_class) ||
	       (native < LGC_BINNED_KINDS && bins->first[native][size_class]);
}

void lgc_release_large(size_t bytes)
{
	if (!__atomic_load_n(&nr_large, __ATOMIC_RELAXED))
		return;

	lgc_guard();
	for (size_t released = 0; nr_large && released < bytes;) {
		struct large *entry = &large[next_evicted++ % nr_large];

		released += entry->size;
		give_up(entry, true);
		*entry = large[--nr_large];
	}
}

static void free_lists(struct cell *list)
{
	struct kgc_object object;

	while (kgc_lookup_slot(lgc_heap, list, &object)) {
		struct cell *next = GC_REVEAL_POINTER(list->next_list);

		list->next_list = GC_HIDE_POINTER(NULL);
		free_list(list);
		list = next;
	}
}

void lgc_end_recycling(void)
{
	/* A stale pointer must not keep this much. */
	while (nr_large)
		give_up(&large[--nr_large], false);
	for (unsigned int native = 0; native < nr_shared; native++) {
		for (unsigned int size_class = 1; size_class <= KGC_CLASS_MAX_SMALL; size_class++) {
			if (shared_lasting || GC_find_leak)
				free_lists(shared[native][size_class]);
			__atomic_store_n(&shared[native][size_class], NULL, __ATOMIC_RELAXED);
		}
	}
	__atomic_store_n(&nr_shared, 0, __ATOMIC_RELAXED);
	shared_lasting = false;
}
