/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_RECYCLING_H
#define LIBGC_OBJECTS_RECYCLING_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/**
 * struct lgc_bins - the small objects that one thread has freed since the last pause
 * @first: by native kind and size class; each object's first word has the next, hidden
 * @unreported: bytes handed out again that lgc_recycled_bytes() does not have yet
 * @count: objects in all the lists
 * @used: whether any list has had one
 * @has_old: whether any of those was old
 */
struct lgc_bins {
	void *first[KGC_KIND_CONSERVATIVE + 1][KGC_CLASS_MAX_SMALL + 1];
	size_t unreported;
	size_t count;
	bool used;
	bool has_old;
};

/* The object is of one of those two kinds. */
void lgc_recycle(struct kgc_thread *thread, struct lgc_bins *bins, const struct kgc_object *object);
void *lgc_reuse_first(struct lgc_bins *bins, unsigned int native, unsigned int size_class);
void *lgc_reuse_large(unsigned int native, size_t bytes);

/* With pauses deferred. */
static inline void *lgc_reuse_small(struct lgc_bins *bins, unsigned int native,
				    unsigned int size_class)
{
	if (likely(!bins->used) || native > KGC_KIND_CONSERVATIVE ||
	    !bins->first[native][size_class])
		return NULL;
	return lgc_reuse_first(bins, native, size_class);
}

/* Before a pause, with the lock held. */
void lgc_free_large_recycled(void);
/* In one, with the world stopped; and when a thread goes. */
void lgc_empty_bins(struct lgc_bins *bins);
/* All that has been handed out again, with what the caller's @bins, if any, have yet to report. */
size_t lgc_recycled_bytes(const struct lgc_bins *bins);

#pragma GCC visibility pop

#endif
