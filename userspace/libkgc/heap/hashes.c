// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Identity hashes. Where objects move, each hashed one has a serial number beside its address, in an
 * array that pauses keep up to date. That is 12 bytes, and the index takes 6 to 9 more.
 *
 * An index is only a cache. A pause drops those that it makes stale, and the next lookup rebuilds
 * them, so the pause needs no memory, and a young one does no work for old objects.
 */
#include "libkgc/heap/hashes.h"
#include "libkgc/heap/heap.h"

#include <string.h>
#include <sys/mman.h>

#define MAX_ENTRIES (1U << 30)
#define MIN_SLOTS 256
/* Less than this is not worth giving back. It is a multiple of every page size. */
#define KEPT_BYTES (256UL << 10)

/* A bijection that keeps only 0 at 0. */
static uint64_t scramble(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15ULL;
	return value ^ value >> 32;
}

static uint32_t nr_entries(const struct lk_hashes *hashes)
{
	return lk_vec_len(&hashes->addresses, uint64_t);
}

/* The slot that has @address, or the empty one where it belongs. */
static uint32_t *probe(const struct lk_hashes *hashes, const struct lk_hash_index *index,
		       uint64_t address)
{
	size_t nr_slots = lk_vec_len(&index->slots, uint32_t);
	size_t at = (uint32_t)scramble(scramble(address)) * nr_slots >> 32;
	const uint64_t *addresses = hashes->addresses.data;
	uint32_t *slots = index->slots.data;

	while (slots[at] && addresses[slots[at] - 1] != address)
		at = at + 1 < nr_slots ? at + 1 : 0;
	return &slots[at];
}

static void drop(struct lk_hash_index *index)
{
	if (index->slots.room > KEPT_BYTES)
		lk_vec_free(&index->slots);
	index->slots.used = 0;
	index->covered = 0;
}

/* Makes @index cover the entries from @first to @end, with room for another. */
static bool update(struct lk_hashes *hashes, struct lk_hash_index *index, uint32_t first,
		   uint32_t end)
{
	const uint64_t *addresses = hashes->addresses.data;
	size_t count = end - first;

	if (count * 10 >= lk_vec_len(&index->slots, uint32_t) * 7) {
		size_t bytes = MAX(count * 9 / 4, MIN_SLOTS) * sizeof(uint32_t);

		drop(index);
		if (!lk_vec_extend(&index->slots, bytes))
			return false;
		memset(index->slots.data, 0, bytes);
	}
	for (uint32_t at = first + index->covered; at < end; at++) {
		if (addresses[at])
			*probe(hashes, index, addresses[at]) = at + 1;
	}
	index->covered = count;
	return true;
}

/* Sets *@position to that of the object's entry plus one, or to 0. */
static int find(struct lk_hashes *hashes, const struct kgc_object *object, uint32_t *position)
{
	bool old = object->state & KGC_STATE_OLD;
	struct lk_hash_index *index = old ? &hashes->old : &hashes->young;

	if (!update(hashes, index, old ? 0 : hashes->nr_old,
		    old ? hashes->nr_old : nr_entries(hashes)))
		return lk_no_memory();
	*position = *probe(hashes, index, (uintptr_t)object->base);
	return 0;
}

static void set(struct lk_hashes *hashes, uint32_t at, uint64_t address, uint32_t serial)
{
	((uint64_t *)hashes->addresses.data)[at] = address;
	((uint32_t *)hashes->serials.data)[at] = serial;
}

/* Puts an entry among the first @count, whose arrays have room for it, and returns its position. */
static uint32_t insert(struct lk_hashes *hashes, uint32_t count, bool old, uint64_t address,
		       uint32_t serial)
{
	const uint64_t *addresses = hashes->addresses.data;
	const uint32_t *serials = hashes->serials.data;
	uint32_t at = old ? hashes->nr_old++ : count;

	if (at != count) {
		set(hashes, count, addresses[at], serials[at]);
		if (hashes->young.covered)
			*probe(hashes, &hashes->young, addresses[at]) = count + 1;
	}
	set(hashes, at, address, serial);
	return at;
}

static int add(struct lk_hashes *hashes, const struct kgc_object *object, uint32_t *position)
{
	bool old = object->state & KGC_STATE_OLD;
	uint32_t count = nr_entries(hashes);

	if (count == MAX_ENTRIES)
		return lk_fail(-ENOSPC, "a moving heap can hash at most %u objects", MAX_ENTRIES);
	/* An old entry displaces a young one, which the index has to cover by then. */
	if (!update(hashes, &hashes->young, hashes->nr_old, count) ||
	    !lk_vec_reserve(&hashes->addresses, (count + 1UL) * sizeof(uint64_t)) ||
	    !lk_vec_reserve(&hashes->serials, (count + 1UL) * sizeof(uint32_t)))
		return lk_no_memory();
	hashes->addresses.used += sizeof(uint64_t);
	hashes->serials.used += sizeof(uint32_t);
	*position = insert(hashes, count, old, (uintptr_t)object->base, hashes->last_serial++) + 1;
	return 0;
}

uint64_t kgc_identity_hash(struct kgc_heap *heap, const void *object)
{
	struct lk_hashes *hashes = &heap->hashes;
	struct kgc_object found;
	uint32_t position = 0;
	uint64_t hash = 0;

	if (!(heap->flags & KGC_HEAP_MOVING)) {
		if (lk_find_object(heap, object, "the object to hash", &found))
			return 0;
		return scramble((uintptr_t)found.base);
	}

	lk_lock(heap);
	if (!lk_find_object(heap, object, "the object to hash", &found) &&
	    !find(hashes, &found, &position) && (position || !add(hashes, &found, &position)))
		hash = scramble(((uint32_t *)hashes->serials.data)[position - 1] + 1ULL);
	lk_unlock(heap);
	return hash;
}

/* Young pauses pass over an old entry, which would outlast the object's slot. */
int lk_hashes_forget(struct kgc_heap *heap, const void *object)
{
	struct kgc_object found;
	uint32_t position = 0;
	int error = 0;

	if (nr_entries(&heap->hashes) && kgc_lookup_slot(heap, object, &found) &&
	    found.state & KGC_STATE_OLD)
		error = find(&heap->hashes, &found, &position);
	if (position)
		set(&heap->hashes, position - 1, 0, 0);
	return error;
}

void lk_hashes_visit(struct kgc_heap *heap)
{
	const struct lk_hashes *hashes = &heap->hashes;
	const uint64_t *addresses = hashes->addresses.data;

	if (!addresses)
		return;
	lk_visit_weak(&heap->visitor, addresses, addresses + hashes->nr_old, KGC_RANGE_OLD);
	lk_visit_weak(&heap->visitor, addresses + hashes->nr_old, addresses + nr_entries(hashes),
		      0);
}

static void shrink(struct lk_vec *vec, size_t used)
{
	size_t kept = roundup(used, KEPT_BYTES);

	if (vec->used > kept + KEPT_BYTES)
		madvise(vec->data + kept, vec->room - kept, MADV_DONTNEED);
	vec->used = used;
}

void lk_hashes_settle(struct kgc_heap *heap)
{
	struct lk_hashes *hashes = &heap->hashes;
	const uint64_t *addresses = hashes->addresses.data;
	const uint32_t *serials = hashes->serials.data;
	uint32_t were_old = hashes->nr_old, kept;
	struct kgc_object object;

	drop(&hashes->young);
	if (heap->report.kind == KGC_PAUSE_FULL || heap->report.kind == KGC_PAUSE_REMARK) {
		drop(&hashes->old);
		hashes->nr_old = 0;
	}
	kept = hashes->nr_old;
	for (uint32_t at = kept; at < nr_entries(hashes); at++) {
		if (!addresses[at])
			continue;
		insert(hashes, kept++,
		       at < were_old || (kgc_lookup_slot(heap, (void *)addresses[at], &object) &&
					 object.state & KGC_STATE_OLD),
		       addresses[at], serials[at]);
	}
	shrink(&hashes->addresses, kept * sizeof(*addresses));
	shrink(&hashes->serials, kept * sizeof(*serials));
}

void lk_hashes_free(struct lk_hashes *hashes)
{
	lk_vec_free(&hashes->addresses);
	lk_vec_free(&hashes->serials);
	lk_vec_free(&hashes->old.slots);
	lk_vec_free(&hashes->young.slots);
}
