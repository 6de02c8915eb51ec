// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * After a fork two heaps have the same words and maps, and neither may change them. The marker is the
 * exception: it goes on setting marks, which the child ignores until it has maps of its own.
 */
#include "gc/heap/loans.h"

static int lend_chunk(struct kgc_space *space, struct kgc_space *child, struct kgc_chunk *chunk,
		      bool busy)
{
	struct kgc_chunk *copy = kgc_os_alloc(child->os, sizeof(*copy));
	struct kgc_memory memory;
	u32 page;
	int err;

	err = copy ? kgc_os_lend(space->os, child->os, chunk->index, busy, &memory) : -ENOMEM;
	/* A loan that failed half-way may have been made of one part. */
	for (enum kgc_part part = 0; !busy && part < KGC_NR_PARTS; part++)
		WRITE_ONCE(chunk->lent[part], true);
	if (err) {
		kgc_os_free(copy);
		return err;
	}
	memcpy(copy, chunk, offsetof(struct kgc_chunk, blocks));
	for_each_set_bit(page, copy->sets[KGC_SET_BLOCKS], KGC_CHUNK_PAGES) {
		copy->blocks[page] = chunk->blocks[page];
		INIT_LIST_HEAD(&copy->blocks[page].pool);
	}

	child->places[chunk->index] = (struct kgc_place){ memory.map, memory.words, copy };
	child->nr_places = chunk->index + 1;
	child->bytes.committed += KGC_CHUNK_SIZE;
	return 0;
}

static void copy_pools(struct kgc_space *child, const struct kgc_kind *kind)
{
	struct kgc_block *block;

	for (u32 size_class = 1; size_class < KGC_SMALL_CLASSES; size_class++) {
		list_for_each_entry(block, &kind->pools[size_class], pool)
			list_add_tail(&kgc_block_at(child, kgc_page_offset(block->page))->pool,
				      &child->kinds[kind->id]->pools[size_class]);
		cond_resched();
	}
}

int kgc_space_lend(struct kgc_space *space, struct kgc_space *child, bool busy)
{
	struct kgc_chunk *chunk;

	lockdep_assert_held(&space->lock);
	if (!kgc_space_reserve(child, space->nr_places))
		return -ENOMEM;
	space->maps_lent |= !busy;
	child->maps_lent = space->maps_lent;
	kgc_for_each_chunk(chunk, space) {
		int err = kgc_os_killed() ? -EINTR : lend_chunk(space, child, chunk, busy);

		if (err)
			return err;
		cond_resched();
	}
	/* A safepoint changes the rest without the lock. */
	if (busy)
		return 0;

	for (u32 id = 0; id < child->nr_kinds; id++)
		copy_pools(child, space->kinds[id]);
	child->epoch = space->epoch;
	child->unswept = space->unswept;
	child->bytes = space->bytes;
	child->frees = space->frees;
	child->freed = space->freed;
	bitmap_copy(child->displacements, space->displacements, KGC_MAX_DISPLACEMENT);
	return 0;
}

int kgc_space_own(struct kgc_space *space, u32 index, enum kgc_part part,
		  const struct kgc_terms *terms)
{
	struct kgc_chunk *chunk = index < space->nr_places ? kgc_chunk_at(space, index) : NULL;
	struct kgc_memory memory;
	int err;

	lockdep_assert_held(&space->lock);
	if (!chunk)
		return -ENOENT;
	if (!chunk->lent[part])
		return 0;
	err = kgc_os_own(space->os, index, part, terms, &memory);
	if (err)
		return err;
	/* Workers that take no lock must see the copy filled in, and then stored to only there. */
	smp_store_release(&space->places[index].words, memory.words);
	WRITE_ONCE(space->places[index].map, memory.map);
	/* Pairs with kgc_heap_store(). */
	smp_store_release(&chunk->lent[part], false);
	return 0;
}

int kgc_space_own_descriptors(struct kgc_space *space, u32 page, u32 pages)
{
	u32 last = (page + pages - 1) / KGC_CHUNK_PAGES;
	int err = 0;

	for (u32 index = page / KGC_CHUNK_PAGES; space->maps_lent && !err && index <= last; index++)
		err = kgc_space_own(space, index, KGC_PART_MAP, NULL);
	return err;
}

int kgc_space_own_maps(struct kgc_space *space)
{
	struct kgc_chunk *chunk;

	if (!space->maps_lent)
		return 0;
	kgc_for_each_chunk(chunk, space) {
		int err = kgc_space_own(space, chunk->index, KGC_PART_MAP, NULL);

		if (err)
			return err;
		cond_resched();
	}
	space->maps_lent = false;
	return 0;
}
