/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_RECYCLING_H
#define LIBGC_OBJECTS_RECYCLING_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/* The native kinds below this are those of Boehm's four built-in kinds, in order. */
#define LGC_BINNED_KINDS 4

/**
 * struct lgc_bins - the small objects that one thread has freed since the last pause
 * @first: by native kind and size class; each object's first word has the next, hidden
 * @unreported: bytes handed out again that lgc_recycled_bytes() does not have yet
 * @surplus: bytes that it has put in and not taken out
 * @used: whether any list has had an object
 * @lasting: whether one of those would outlast a young pause
 */
struct lgc_bins {
	void *first[LGC_BINNED_KINDS][KGC_CLASS_MAX_SMALL + 1];
	size_t unreported;
	ptrdiff_t surplus;
	bool used;
	bool lasting;
};

/* For a small object of a binned kind. */
void lgc_bin(struct kgc_thread *thread, struct lgc_bins *bins, const struct kgc_object *object);
void *lgc_reuse_first(struct lgc_bins *bins, unsigned int native, unsigned int size_class);

/* With pauses deferred. */
static inline void *lgc_reuse_binned(struct lgc_bins *bins, unsigned int native,
				     unsigned int size_class)
{
	if (likely(!bins->used) || native >= LGC_BINNED_KINDS || !bins->first[native][size_class])
		return NULL;
	return lgc_reuse_first(bins, native, size_class);
}

/* With the lock held, for any object. Unless a pause is @coming, none is left to wait for one. */
void lgc_share(const struct kgc_object *object, bool coming);
/* Takes one of those, if any fits. The caller's @bins, if it may use them, can get more. */
void *lgc_reuse_shared(struct lgc_bins *bins, unsigned int native, size_t bytes);
/* A hint: whether a small object is waiting there, or in @bins. */
bool lgc_may_reuse(const struct lgc_bins *bins, unsigned int native, size_t bytes);
/* Makes the pages of large ones, at least @bytes of them, available for any use without a pause. */
void lgc_release_large(size_t bytes);

/* With the lock held, and their thread stopped, gone or the caller. */
void lgc_share_bins(struct lgc_bins *bins);
/* With the world stopped, and all bins shared: leaves it all to the collector. */
void lgc_end_recycling(void);
/* All that has been handed out again, with what the caller's @bins, if any, have yet to report. */
size_t lgc_recycled_bytes(const struct lgc_bins *bins);

#pragma GCC visibility pop

#endif
