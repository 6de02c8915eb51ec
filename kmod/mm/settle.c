// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What follows the end of a loan, and cannot be done by whoever ended it. This is a work item, and
 * waits for no lock that the owner can hold up.
 */
#include "base/compat.h"
#include "base/os.h"

static const struct kgc_terms if_free = { KGC_IF_FREE }, by_copy = { KGC_BY_COPY };

/* Ends the loans that nobody else needs any more. */
static void review(struct kgc_os *os)
{
	struct xarray *chunks = &os->area.chunks;
	struct kgc_backing *backing;
	unsigned long index;

	xa_for_each_marked(chunks, index, backing, KGC_CHUNK_TO_REVIEW) {
		xa_clear_mark(chunks, index, KGC_CHUNK_TO_REVIEW);
		kgc_for_each_part(part) {
			int err = kgc_gc_own(os->gc, index, part, &if_free);

			if (err == -EXDEV) {
				xa_set_mark(chunks, index, KGC_CHUNK_TO_MOVE);
			} else if (err == -EAGAIN) {
				/* A page is still referenced, and nobody will say when that ends. */
				xa_set_mark(chunks, index, KGC_CHUNK_TO_REVIEW);
				kgc_heap_settle_soon(os, HZ / 10);
			}
		}
		cond_resched();
	}
}

/* The collector is at rest, or gone. */
void kgc_settle_retired(struct kgc_os *os)
{
	struct kgc_hold *hold, *next;
	LIST_HEAD(retired);

	down_write(&os->area.lock);
	list_splice_init(&os->area.retired, &retired);
	up_write(&os->area.lock);
	list_for_each_entry_safe(hold, next, &retired, retired) {
		kgc_stall(settle_took_retired);
		kgc_mm_add_resident(os->mm, -(long)PFN_DOWN(hold->piece->size));
		kgc_hold_drop(hold);
		cond_resched();
	}
}

/* A charge cannot move, so the pages do: one chunk at a time, as the owner is waiting to allocate. */
static void tidy(struct kgc_os *os)
{
	struct xarray *chunks = &os->area.chunks;
	unsigned long index = 0;

	if (xa_find(chunks, &index, ULONG_MAX, KGC_CHUNK_TO_MOVE)) {
		xa_clear_mark(chunks, index, KGC_CHUNK_TO_MOVE);
		kgc_for_each_part(part) {
			if (kgc_gc_own(os->gc, index, part, &if_free) == -EXDEV)
				kgc_gc_own(os->gc, index, part, &by_copy);
		}
		kgc_heap_settle_soon(os, 0);
	}
	kgc_settle_retired(os);
}

static bool needs_rest(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;
	bool needs;

	down_read(&area->lock);
	needs = !list_empty(&area->retired) || xa_marked(&area->chunks, KGC_CHUNK_TO_MOVE) ||
		(area->closed && !xa_empty(&area->chunks));
	up_read(&area->lock);
	return needs;
}

/* The lock's holder may be waiting for a user page that never arrives. */
static void rest(struct kgc_os *os)
{
	if (!mutex_trylock(&os->lock)) {
		kgc_heap_settle_soon(os, 1);
		return;
	}
	kgc_gc_rest(os->gc, tidy);
	mutex_unlock(&os->lock);
}

/* Another holder can start this work during the fork, which starts it again at its end. */
static bool is_born(struct kgc_os *os)
{
	bool born;

	down_read(&os->area.lock);
	born = os->gc;
	up_read(&os->area.lock);
	return born;
}

void kgc_settle(struct work_struct *work)
{
	struct kgc_os *os = container_of(to_delayed_work(work), struct kgc_os, area.settle);

	if (!kref_get_unless_zero(&os->ref))
		return;
	if (is_born(os)) {
		review(os);
		kgc_stall(settle_reviewed);
		if (needs_rest(os))
			rest(os);
	}
	kgc_heap_put(os);
}
