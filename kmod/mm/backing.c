// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A chunk's record, whether the chunk is committed or borrowed. */
#include <linux/slab.h>

#include "base/os.h"

struct kgc_backing *kgc_backing_new(u32 index)
{
	struct kgc_backing *backing = kzalloc(sizeof(*backing), KGC_GFP);

	if (backing) {
		backing->index = index;
		spin_lock_init(&backing->lock);
	}
	return backing;
}

void kgc_backing_free(struct kgc_backing *backing)
{
	kgc_for_each_part(part)
		kgc_hold_drop(backing->holds[part]);
	kfree_rcu(backing, rcu);
}

/* The chunk starts hidden. */
int kgc_backing_insert(struct kgc_os *os, struct kgc_backing *backing)
{
	bool to_zero = !bitmap_empty(backing->discarded, KGC_CHUNK_FRAMES);

	lockdep_assert_held_write(&os->area.lock);
	if (os->area.closed || xa_insert(&os->area.chunks, backing->index, backing, KGC_GFP))
		return -ENOMEM;
	if (to_zero)
		xa_set_mark(&os->area.chunks, backing->index, KGC_CHUNK_TO_ZERO);
	kgc_for_each_part(part)
		kgc_resident_note(os, backing->index, part, true);
	return 0;
}
