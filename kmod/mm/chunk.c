// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Committing and releasing chunks. */
#include <linux/sched/signal.h>

#include "base/os.h"

/* Fills the page tables now, so that the owner takes no faults. */
static void show(struct kgc_os *os, struct kgc_backing *backing)
{
	if (mmap_read_lock_killable(os->mm))
		return;
	down_write(&os->area.lock);
	kgc_for_each_part(part)
		kgc_entries_show(os, backing, part);
	up_write(&os->area.lock);
	mmap_read_unlock(os->mm);
}

static int fill(struct kgc_os *os, struct kgc_backing *backing)
{
	int err;

	kgc_for_each_part(part) {
		struct kgc_hold *hold = kgc_hold_new(os, backing->index, part, NULL);

		if (IS_ERR(hold))
			return PTR_ERR(hold);
		backing->holds[part] = hold;
	}
	down_write(&os->area.lock);
	/* The zero page may have stood in for the map. */
	kgc_resident_unmap(os, backing->index, KGC_PART_MAP, 0, KGC_MAP_BYTES);
	err = kgc_backing_insert(os, backing);
	up_write(&os->area.lock);
	return err;
}

int kgc_os_commit(struct kgc_os *os, u32 index, bool dense, struct kgc_memory *memory)
{
	struct kgc_backing *backing;
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;
	if (READ_ONCE(os->status->lost))
		return -EOWNERDEAD;
	err = kgc_area_cover(os, index);
	if (err)
		return err;
	backing = kgc_backing_new(index);
	if (!backing)
		return -ENOMEM;
	err = fill(os, backing);
	if (err) {
		kgc_backing_free(backing);
		return err;
	}
	*memory = kgc_memory_of(backing);
	kgc_stall(chunk_inserted);

	show(os, backing);
	cond_resched();
	return 0;
}

void kgc_os_release(struct kgc_os *os, u32 index)
{
	struct kgc_area *area = &os->area;
	struct kgc_backing *backing;

	down_write(&area->lock);
	backing = xa_erase(&area->chunks, index);
	if (WARN_ON_ONCE(!backing)) {
		up_write(&area->lock);
		return;
	}
	kgc_for_each_part(part) {
		if (!area->closed)
			kgc_resident_unmap(os, index, part, 0, kgc_part_size(part));
		kgc_loan_mark(backing->holds[part], false);
	}
	up_write(&area->lock);
	kgc_stall(chunk_erased);

	kgc_resident_forget(os, backing);
	kgc_backing_free(backing);
	cond_resched();
}

bool kgc_os_pinned(struct kgc_os *os, u32 index, u32 first_page, u32 nr_pages)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	unsigned int pin, end = DIV_ROUND_UP(first_page + nr_pages, KGC_FRAME_PAGES);

	down_read(&os->area.lock);
	pin = kgc_piece_next_pin(backing->holds[KGC_PART_WORDS]->piece,
				 first_page / KGC_FRAME_PAGES, end, NULL);
	up_read(&os->area.lock);
	return pin < end;
}
