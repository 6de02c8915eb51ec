// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What follows the end of a loan, and cannot be done by whoever ended it. This is a work item. */
#include <linux/sched/mm.h>

#include "compat.h"
#include "heap.h"

static bool is_lent_and(struct kgc_os *os, u32 index, enum kgc_part part,
			bool (*test)(struct kgc_hold *hold))
{
	struct kgc_backing *backing;
	bool found;

	down_read(&os->area.lock);
	backing = xa_load(&os->area.chunks, index);
	found = backing && backing->holds[part]->lent && test(backing->holds[part]);
	up_read(&os->area.lock);
	return found;
}

static void review(struct kgc_os *os)
{
	struct xarray *chunks = &os->area.chunks;
	struct kgc_backing *backing;
	unsigned long index;

	xa_for_each_marked(chunks, index, backing, KGC_CHUNK_TO_REVIEW) {
		xa_clear_mark(chunks, index, KGC_CHUNK_TO_REVIEW);
		kgc_for_each_part(part) {
			if (kgc_loan_take_back(os, index, part, NULL) ||
			    READ_ONCE(os->status->lost))
				continue;
			if (is_lent_and(os, index, part, kgc_hold_is_mischarged)) {
				xa_set_mark(chunks, index, KGC_CHUNK_TO_MOVE);
			} else if (is_lent_and(os, index, part, kgc_hold_is_alone)) {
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
			if (is_lent_and(os, index, part, kgc_hold_is_mischarged))
				kgc_gc_own(os->gc, index, part, true);
		}
		kgc_heap_settle_soon(os, 0);
	}
	kgc_settle_retired(os);
}

static bool needs_rest(struct kgc_os *os)
{
	struct kgc_area *area = &os->area;

	return !list_empty_careful(&area->retired) || xa_marked(&area->chunks, KGC_CHUNK_TO_MOVE) ||
	       (READ_ONCE(os->status->lost) && !xa_empty(&area->chunks));
}

/* The lock's holder may be waiting for a user page that never arrives. */
static void rest(struct kgc_os *os)
{
	/* Pairs with finish_heap(). */
	struct kgc_gc *gc = smp_load_acquire(&os->gc);

	if (!gc || !mutex_trylock(&os->lock)) {
		kgc_heap_settle_soon(os, 1);
		return;
	}
	kgc_gc_rest(gc, tidy);
	mutex_unlock(&os->lock);
}

/* Chunks that were cold at the fork stay read-only, which makes the next fork cheap. */
static void reopen_warm_chunks(struct kgc_os *os)
{
	struct kgc_backing *backing;
	unsigned long index;

	down_read(&os->area.lock);
	xa_for_each(&os->area.chunks, index, backing) {
		if (backing->warm && !READ_ONCE(backing->hidden[KGC_PART_WORDS]))
			kgc_entries_allow_writes(os, backing, 0, KGC_CHUNK_SIZE);
		cond_resched();
	}
	up_read(&os->area.lock);
}

static bool has_lent_words(struct kgc_os *os)
{
	struct kgc_backing *backing;
	unsigned long index;

	down_read(&os->area.lock);
	xa_for_each(&os->area.chunks, index, backing) {
		if (backing->holds[KGC_PART_WORDS]->lent)
			break;
	}
	up_read(&os->area.lock);
	return backing;
}

/* The kernel refuses lasting pins, such as io_uring's, in a guarded mapping. */
static void unguard(struct kgc_os *os)
{
	struct mm_struct *mm = os->mm;
	bool done;

	/* Until it is claimed, its address space may be half made. */
	if (!READ_ONCE(os->id) || !READ_ONCE(os->area.guarded) || has_lent_words(os) ||
	    !mmget_not_zero(mm))
		return;
	mmap_write_lock(mm);
	done = os->area.guarded && !has_lent_words(os);
	if (done)
		kgc_vma_guard_all(os, false);
	mmap_write_downgrade(mm);
	if (done)
		reopen_warm_chunks(os);
	mmap_read_unlock(mm);
	mmput_async(mm);
}

void kgc_settle(struct work_struct *work)
{
	struct kgc_os *os = container_of(to_delayed_work(work), struct kgc_os, area.settle);

	if (!kref_get_unless_zero(&os->ref))
		return;
	review(os);
	if (needs_rest(os))
		rest(os);
	unguard(os);
	kgc_heap_put(os);
}
