// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finalizers by kind. No entry names such an object, and it is not kept for its finalizer. Once a
 * pause has judged, the states of the blocks say which are dead. The pause frees those, but leaves
 * their memory as it is, and no thread gets a block until their finalizers have run.
 */
#include "libkgc/entries/entries.h"
#include "libkgc/heap/heap.h"

#include <errno.h>

/* Up to 64 neighbours of one kind. */
struct lk_dead {
	struct kgc_object first;
	uint64_t slots;
};

struct block {
	uintptr_t start;
	uint64_t size;
	unsigned int slots;
	unsigned int fresh;
	unsigned int kind;
	const __u8 *states;
	const uint16_t *kinds; /* if it was relabelled */
};

typedef int block_fn(struct kgc_heap *heap, struct lk_notes *notes, const struct block *block,
		     void *arg);

int kgc_finalize_kind(struct kgc_heap *heap, unsigned int kind, kgc_object_fn *fn, void *data)
{
	if (kind >= lk_load_acquire(&heap->nr_kinds))
		return lk_fail(-ENOENT, "cannot finalize kind %u: the heap has no such kind", kind);
	if (!fn || heap->flags & KGC_HEAP_MOVING || heap->kinds[kind].uncollectable)
		return lk_fail(-EINVAL, "finalizing a kind takes a function, a collectable kind "
					"and a heap that does not move");
	lk_lock(heap);
	heap->kinds[kind].finalize = fn;
	heap->kinds[kind].finalize_data = data;
	heap->finalizes_kinds = true;
	lk_unlock(heap);
	return 0;
}

/* False if the block that was noted is gone. */
static bool read_block(const struct kgc_heap *heap, const struct lk_notes *notes, uintptr_t start,
		       struct block *block)
{
	const struct kgc_map *map = lk_map_of(heap, start);
	unsigned int page = lk_page_in_chunk(start);
	uint64_t desc = lk_load(&map->pages[page]);
	unsigned int size_class = KGC_DESC_CLASS(desc);
	bool large = size_class == KGC_CLASS_LARGE;

	if (size_class == KGC_CLASS_FREE || (!large && KGC_DESC_RUN(desc)))
		return false;
	*block = (struct block){
		.start = start,
		.size = large ? KGC_DESC_RUN(desc) * KGC_PAGE_SIZE : KGC_CLASS_SIZE(size_class),
		.slots = lk_slots_in(size_class),
		.fresh = KGC_DESC_FRESH(desc),
		.kind = KGC_DESC_KIND(desc),
		.states = &map->state[page * KGC_PAGE_SLOTS],
	};
	if (lk_bit(notes->relabelled, page))
		block->kinds = &notes->kinds[page * KGC_PAGE_SLOTS];
	return block->kinds || heap->kinds[block->kind].finalize;
}

static int for_blocks_in(struct kgc_heap *heap, struct lk_notes *notes, uintptr_t chunk, bool all,
			 block_fn *fn, void *arg)
{
	const uint64_t *set = all ? notes->finalizable : notes->young;
	struct block block;
	int error = 0;

	for (unsigned int word = 0; word < KGC_CHUNK_PAGES / 64; word++) {
		for (uint64_t bits = set[word]; bits && !error; bits &= bits - 1) {
			unsigned int page = word * 64 + __builtin_ctzll(bits);

			if (read_block(heap, notes, chunk + page * KGC_PAGE_SIZE, &block)) {
				error = fn(heap, notes, &block, arg);
			} else {
				lk_assign_bit(notes->finalizable, page, false);
				lk_assign_bit(notes->young, page, false);
			}
		}
	}
	return error;
}

static int for_blocks(struct kgc_heap *heap, bool all, block_fn *fn, void *arg)
{
	int error = 0;

	for (uintptr_t chunk = heap->base; !error && lk_in_heap(heap, chunk);
	     chunk += KGC_CHUNK_SIZE) {
		struct lk_notes *notes = lk_notes_of(heap, chunk);

		if (notes)
			error = for_blocks_in(heap, notes, chunk, all, fn, arg);
	}
	return error;
}

static bool add_dead(struct kgc_heap *heap, const struct block *block, unsigned int first,
		     unsigned int kind, uint64_t slots)
{
	struct lk_dead dead = {
		.first = { (void *)(block->start + first * block->size), block->size, kind, 0 },
		.slots = slots,
	};

	return !slots || !heap->kinds[kind].finalize || lk_vec_push(&heap->dead, dead);
}

/* Free slots that are not fresh, and those that the program has freed, are neither. */
static uint64_t find_dead(const struct block *block, unsigned int first, unsigned int marked,
			  bool *any_young)
{
	unsigned int count = MIN(block->slots - first, 64);
	uint64_t dead = 0, young = 0;

	for (unsigned int i = 0; i < count; i++) {
		unsigned int state = block->states[first + i];
		uint64_t exists = state ? state & KGC_STATE_LIVE : first + i < block->fresh;

		dead |= (exists & !(state & marked)) << i;
		young |= exists & !(state & KGC_STATE_OLD);
	}
	*any_young |= young;
	return dead;
}

static int list_dead(struct kgc_heap *heap, struct lk_notes *notes, const struct block *block,
		     void *arg)
{
	bool added = true, any_young = false;

	for (unsigned int first = 0; first < block->slots && added; first += 64) {
		uint64_t dead = find_dead(block, first, heap->marked_states, &any_young);

		if (!block->kinds)
			added = add_dead(heap, block, first, block->kind, dead);
		for (; block->kinds && dead && added; dead &= dead - 1) {
			unsigned int slot = first + __builtin_ctzll(dead);

			added = add_dead(heap, block, slot, block->kinds[slot], 1);
		}
	}
	if (!added)
		return lk_no_memory();
	/* The dead count too, since the pause may yet be undone. */
	lk_assign_bit(notes->young, lk_page_in_chunk(block->start), any_young);
	return 0;
}

int lk_find_dead(struct kgc_heap *heap)
{
	if (!heap->finalizes_kinds)
		return 0;
	return for_blocks(heap, !(heap->marked_states & KGC_STATE_OLD), list_dead, NULL);
}

static void finalize(const struct kgc_heap *heap, const struct lk_dead *dead)
{
	const struct lk_kind *kind = &heap->kinds[dead->first.kind];
	struct kgc_object object = dead->first;

	for (uint64_t slots = dead->slots; slots; slots &= slots - 1) {
		object.base = dead->first.base + __builtin_ctzll(slots) * object.size;
		kind->finalize(&object, kind->finalize_data);
	}
}

int lk_finalize_dead(struct kgc_heap *heap)
{
	struct kgc_ioc_sweep arg = { .size = sizeof(arg), .flags = KGC_SWEEP_DROP_DEAD };
	const struct lk_dead *dead;
	int saved = errno;

	if (heap->finalizing)
		return lk_fail(-EDEADLK, "a kind's finalizer cannot allocate, or list objects");
	if (!heap->dead.used)
		return 0;
	heap->finalizing = true;
	lk_vec_for_each(dead, &heap->dead)
		finalize(heap, dead);
	heap->finalizing = false;
	lk_vec_consume(&heap->dead, heap->dead.used);

	arg.flags |= heap->trim_owed ? KGC_SWEEP_TRIM : 0;
	heap->trim_owed = false;
	/* If this fails, memory is only given back later. */
	lk_call(heap, KGC_IOC_SWEEP, &arg);
	errno = saved;
	return 0;
}

struct listing {
	kgc_object_fn *fn;
	void *data;
};

static int list_living(struct kgc_heap *heap, struct lk_notes *notes, const struct block *block,
		       void *arg)
{
	const struct listing *listing = arg;
	struct kgc_object object;

	for (unsigned int slot = 0; slot < block->slots; slot++) {
		if (kgc_lookup(heap, (void *)(block->start + slot * block->size), &object) &&
		    heap->kinds[object.kind].finalize)
			listing->fn(&object, listing->data);
	}
	return 0;
}

int kgc_list_finalizable(struct kgc_heap *heap, kgc_object_fn *fn, void *data)
{
	int error;

	lk_lock(heap);
	/* What a remark found dead has been finalized, but looks alive until it is swept. */
	error = lk_finalize_dead(heap) ?: kgc_heap_sweep(heap, 0);
	if (!error)
		for_blocks(heap, true, list_living, &(struct listing){ fn, data });
	lk_unlock(heap);
	return error;
}
