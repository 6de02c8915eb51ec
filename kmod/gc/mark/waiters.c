// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An ephemeron whose key is not marked waits for it in a hash table, and the key's state says so.
 * Marking such a key puts its ephemerons back on the mark stack. Each is therefore handled twice
 * at most, in whatever order a chain of them is found.
 *
 * The table changes only between tracing jobs, so workers read it with no lock.
 */
#include <linux/hash.h>

#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/mark/refs.h"
#include "gc/work/deque.h"

#define MIN_BUCKETS 64

static u32 *bucket(const struct kgc_refs *refs, u64 key)
{
	return &refs->buckets.items[hash_64(key, 32) & (refs->buckets.len - 1)];
}

static void chain(struct kgc_refs *refs, u32 index)
{
	struct kgc_waiter *waiter = &refs->waiters.items[index];
	u32 *first = bucket(refs, waiter->key);

	waiter->next = *first;
	*first = index + 1;
}

static bool make_room(struct kgc_gc *gc)
{
	struct kgc_refs *refs = gc->refs;
	size_t buckets = max_t(size_t, refs->buckets.len * 2, MIN_BUCKETS);

	if (refs->waiters.len < refs->buckets.len)
		return true;
	if (!kgc_vec_reserve(gc->os, &refs->waiters, buckets) ||
	    !kgc_vec_reserve(gc->os, &refs->buckets, buckets))
		return false;
	refs->buckets.len = buckets;
	memset(refs->buckets.items, 0, buckets * sizeof(*refs->buckets.items));
	for (u32 i = 0; i < refs->waiters.len; i++) {
		chain(refs, i);
		kgc_worker_spend(gc->workers[0], 1);
	}
	return true;
}

/* Returns whether the ephemeron is to be left alone for now. */
bool kgc_ephemerons_wait(struct kgc_gc *gc, u64 word)
{
	struct kgc_refs *refs = gc->refs;
	struct kgc_reference ref;
	struct kgc_obj key;

	if (!kgc_refs_read(gc, word, &ref))
		return true;
	if (ref.next || !kgc_address_is_dead(gc->workers[0], ref.referent))
		return false;
	/* A key that was freed can only stay dead. */
	if (!kgc_object_at(&gc->space, ref.referent, &key))
		return true;
	if (!make_room(gc))
		return false;
	refs->waiters.items[refs->waiters.len] = (struct kgc_waiter){
		.key = key.offset,
		.ephemeron = kgc_task_for(&ref.object),
	};
	chain(refs, refs->waiters.len++);
	kgc_state_claim(key.state, KGC_STATE_KEY, KGC_STATE_LIVE);
	return true;
}

void kgc_ephemerons_wake(struct kgc_worker *worker, u64 key)
{
	const struct kgc_refs *refs = worker->gc->refs;

	for (u32 next = refs->buckets.len ? *bucket(refs, key) : 0; next;) {
		const struct kgc_waiter *waiter = &refs->waiters.items[next - 1];

		if (waiter->key == key) {
			kgc_deque_push(worker, waiter->ephemeron);
			worker->timings[KGC_PHASE_EPHEMERONS].work++;
		}
		next = waiter->next;
		if (!kgc_worker_spend(worker, 1))
			return;
	}
}

void kgc_ephemerons_forget(struct kgc_gc *gc)
{
	kgc_vec_free(&gc->refs->waiters);
	kgc_vec_free(&gc->refs->buckets);
}
