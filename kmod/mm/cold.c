// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Chunks that the harvest does not visit. Their entries are read-only, so the first write to a page
 * faults, and the kernel then calls kgc_dirty_folio(). Whatever else makes an entry writable stirs the
 * chunk first.
 *
 * A guarded mapping would tell of the write beforehand, but takes no lasting pins.
 */
#include <linux/task_work.h>

#include "compat.h"
#include "heap.h"

/* Must not sleep. Returns whether the chunk was cold. */
bool kgc_cold_stir(struct kgc_os *os, struct kgc_backing *backing)
{
	if (atomic_read(&backing->warmth) == KGC_WARM)
		return false;
	/* Nobody may find it warm, and so keep quiet, before the collector has been told. */
	atomic_cmpxchg(&backing->warmth, KGC_COLD, KGC_STIRRING);
	/* Pairs with the exchange in kgc_os_find_stirred(). */
	atomic_xchg(&os->area.stirred, 1);
	atomic_cmpxchg(&backing->warmth, KGC_STIRRING, KGC_WARM);
	return true;
}

/* The caller has the mmap lock and kgc_area.lock. */
void kgc_cold_reopen(struct kgc_os *os, struct kgc_backing *backing)
{
	if (!READ_ONCE(backing->to_reopen))
		return;
	WRITE_ONCE(backing->to_reopen, false);
	if (!backing->holds[KGC_PART_WORDS]->lent && !READ_ONCE(backing->hidden[KGC_PART_WORDS]))
		kgc_entries_allow_writes(os, backing, 0, KGC_CHUNK_SIZE);
}

#ifdef KGC_HAVE_TASK_WORK

static void reopen(struct callback_head *work)
{
	struct kgc_os *os = container_of(work, struct kgc_os, area.reopen);
	u32 index = atomic_xchg(&os->area.reopening, 0) - 1;
	struct kgc_backing *backing;

	if (current->mm == os->mm && !mmap_read_lock_killable(os->mm)) {
		down_read(&os->area.lock);
		backing = xa_load(&os->area.chunks, index);
		if (backing)
			kgc_cold_reopen(os, backing);
		up_read(&os->area.lock);
		mmap_read_unlock(os->mm);
	}
	kgc_heap_put(os);
}

/* It saves the chunk's other pages their faults. Failing this, the next harvest does. */
static void reopen_soon(struct kgc_os *os, u32 index)
{
	struct kgc_area *area = &os->area;

	if (!in_task() || current->flags & (PF_KTHREAD | PF_EXITING) || current->mm != os->mm ||
	    atomic_cmpxchg(&area->reopening, 0, index + 1))
		return;
	/* With no reference left, it stays taken for good. */
	if (!kref_get_unless_zero(&os->ref))
		return;
	init_task_work(&area->reopen, reopen);
	/* That fails only for a task that is exiting. */
	task_work_add(current, &area->reopen, TWA_RESUME);
}

#else

static void reopen_soon(struct kgc_os *os, u32 index)
{
}

#endif

/* For kgc_dirty_folio(), which has just set a card. */
void kgc_cold_written(struct kgc_os *os, struct kgc_backing *backing)
{
	/* Either we see it cold, or kgc_os_cool() sees the card. */
	smp_mb__after_atomic();
	if (kgc_cold_stir(os, backing))
		WRITE_ONCE(backing->to_reopen, true);
	if (READ_ONCE(backing->to_reopen))
		reopen_soon(os, backing->index);
}

/* In a mapping that is not guarded, this can make every entry writable. */
int kgc_vma_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		     unsigned long flags)
{
	struct kgc_os *os = vma->vm_private_data;
	struct kgc_backing *backing;
	unsigned long index;

	if (!os || !kgc_vma_maps(vma, os))
		return 0;
	down_read(&os->area.lock);
	xa_for_each_range(&os->area.chunks, index, backing,
			  (start - os->area.base) >> KGC_CHUNK_SHIFT,
			  (end - 1 - os->area.base) >> KGC_CHUNK_SHIFT)
		kgc_cold_stir(os, backing);
	up_read(&os->area.lock);
	return 0;
}

bool kgc_os_cool(struct kgc_os *os, u32 index, unsigned long *written)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);

	if (!mmap_read_trylock(os->mm))
		return false;
	down_write(&os->area.lock);
	kgc_harvest_protect_chunk(os, backing);
	WRITE_ONCE(backing->to_reopen, false);
	/* Pairs with kgc_cold_written(). */
	atomic_xchg(&backing->warmth, KGC_COLD);
	kgc_harvest_take_cards(backing, written);
	up_write(&os->area.lock);
	mmap_read_unlock(os->mm);
	return true;
}

/*
 * A fault makes the entry writable before it reports, and a thread that is stopped now may have written
 * through that entry. So wait for the faults that threads outside the pause are taking.
 */
static int wait_for_faults(struct kgc_os *os)
{
	VMA_ITERATOR(vmi, os->mm, os->area.base);
	struct vm_area_struct *vma;

	if (atomic_read(&os->mm->mm_users) == 1)
		return 0;
	if (mmap_write_lock_killable(os->mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, os->area.base + os->area.reserved) {
		if (kgc_vma_maps(vma, os))
			kgc_vma_wait_for_faults(vma);
	}
	mmap_write_unlock(os->mm);
	return 0;
}

int kgc_os_find_stirred(struct kgc_os *os, const unsigned long *cold, unsigned long *active, u32 nr,
			bool paused)
{
	int err = paused ? wait_for_faults(os) : 0;
	u32 index;

	if (err || !atomic_xchg(&os->area.stirred, 0))
		return err;
	for_each_set_bit(index, cold, nr) {
		struct kgc_backing *backing = xa_load(&os->area.chunks, index);

		if (atomic_read(&backing->warmth) != KGC_COLD)
			set_bit(index, active);
	}
	return 0;
}
