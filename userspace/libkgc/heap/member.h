/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_HEAP_MEMBER_H
#define LIBKGC_HEAP_MEMBER_H

#include "libkgc/heap/heap.h"

struct lk_member {
	uint64_t room[LK_THREAD_ROOM / sizeof(uint64_t)];
	struct lk_allocator allocator;
	struct lk_thread thread;
};

static inline struct lk_member *lk_member_of(const struct lk_thread *thread)
{
	return (struct lk_member *)((uintptr_t)thread - offsetof(struct lk_member, thread));
}

static inline struct lk_allocator *lk_allocator_of(const struct lk_thread *thread)
{
	return &lk_member_of(thread)->allocator;
}

/* How many calls of kgc_lookup() may be reading another thread's run. */
extern unsigned int lk_run_readers;

/* Returns NULL, with the error set, for want of memory. */
struct lk_thread *lk_member_new(struct kgc_heap *heap, unsigned int inline_kinds);
void lk_member_free(struct lk_thread *thread);
/* In place of that, under the heap's lock: keeps the record for another thread, unless enough are kept. */
bool lk_member_spare(struct lk_thread *thread);
void lk_member_drop_spares(struct kgc_heap *heap);

/* These need the heap's lock, and for a polling thread the world lock. The first two are for the caller. */
void lk_member_join(struct lk_thread *thread);
void lk_member_leave(struct lk_thread *thread);
/* Ends the attachment of a thread that will not run again. */
void lk_member_bury(struct lk_thread *thread);

#endif
