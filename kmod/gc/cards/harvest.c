// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From dirty bits to cards, and which pages are worth watching. */
#include "gc/cards/cards.h"

/* Hot pages are re-armed once in this many collections, to learn whether they have cooled. */
#define HOT_RETRY_PERIOD 16

/*
 * A page that is sure to be written again is not worth re-arming: one in a block that the owner
 * keeps allocating from, or one written in three harvests running. It counts as dirty instead.
 */
static bool choose_pages(struct kgc_gc *gc, struct kgc_chunk *chunk, unsigned long *wanted)
{
	bool retry = READ_ONCE(gc->status->collections) % HOT_RETRY_PERIOD == 0;
	unsigned long any = 0;

	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
		wanted[i] = chunk->sets[KGC_SET_OLD][i] & ~chunk->sets[KGC_SET_HANDED][i];
		if (!retry)
			wanted[i] &= ~chunk->sets[KGC_SET_HOT][i];
		any |= wanted[i];
	}
	return any;
}

static void warm(struct kgc_chunk *chunk, u32 i, unsigned long asked, unsigned long written)
{
	unsigned long old = chunk->sets[KGC_SET_OLD][i];

	for (enum kgc_set set = KGC_SET_HOT; set >= KGC_SET_WARM; set--) {
		unsigned long before = set == KGC_SET_WARM ? ~0UL : chunk->sets[set - 1][i];

		chunk->sets[set][i] = ((chunk->sets[set][i] & ~asked) | (written & before)) & old;
	}
}

/* One harvest feeds both the young pauses' cards and the marker's. */
void kgc_cards_harvest_chunk(struct kgc_worker *worker, struct kgc_chunk *chunk)
{
	unsigned long wanted[KGC_CHUNK_LONGS], written[KGC_CHUNK_LONGS] = {};
	const unsigned long *handed = chunk->sets[KGC_SET_HANDED];
	bool concurrent = kgc_worker_is_concurrent(worker), any;
	struct kgc_gc *gc = worker->gc;
	unsigned long cards = 0;
	int err = 0;

	if (concurrent)
		mutex_lock(&gc->space.lock);
	any = choose_pages(gc, chunk, wanted);
	if (concurrent)
		mutex_unlock(&gc->space.lock);

	if (any)
		err = READ_ONCE(gc->status->tracked) ?
			      kgc_os_harvest(gc->os, chunk->index, wanted, written) :
			      -EOPNOTSUPP;
	if (err == -EAGAIN) {
		bitmap_zero(wanted, KGC_CHUNK_PAGES);
	} else if (err) {
		WRITE_ONCE(gc->status->tracked, 0);
		bitmap_fill(written, KGC_CHUNK_PAGES);
	}
	/* A write may have gone to a copy of the chunk that kgc_space_own() has yet to put in place. */
	if (concurrent) {
		mutex_lock(&gc->space.lock);
		mutex_unlock(&gc->space.lock);
	}
	for (u32 i = 0; i < KGC_CHUNK_LONGS; i++) {
		unsigned long old = chunk->sets[KGC_SET_OLD][i];
		unsigned long dirty = old & (written[i] | ~wanted[i]);

		cards |= dirty;
		chunk->sets[KGC_SET_DIRTY][i] |= dirty;
		/* The marker would rescan the pages that it cannot watch for ever. */
		chunk->sets[KGC_SET_WRITTEN][i] |= concurrent ? old & written[i] : dirty;
		if (concurrent || gc->progress.committed)
			continue;
		warm(chunk, i, wanted[i], written[i] & wanted[i]);
		worker->tally.written_cards += hweight_long(old & (written[i] | handed[i]));
		kgc_worker_count(worker, hweight_long(wanted[i]));
	}
	chunk->quiet = cards ? 0 : min_t(u32, chunk->quiet + !concurrent, U8_MAX);
	kgc_worker_spend(worker, any ? KGC_POLL_EFFORT / 2 : 1);
}

static void harvest_work(struct kgc_worker *worker)
{
	struct kgc_chunk *chunk;

	while ((chunk = kgc_job_claim_active(worker->gc)))
		kgc_cards_harvest_chunk(worker, chunk);
}

void kgc_cards_harvest(struct kgc_gc *gc)
{
	int err;

	/* A full pause needs no cards, and the dirty bits can wait for the next young one. */
	if (gc->plan.kind == KGC_PAUSE_FULL && !gc->plan.verify)
		return;
	err = kgc_cooling_wake_written(gc, true);
	if (err)
		kgc_job_fail(gc, err);
	kgc_job_run(gc, harvest_work);
}

/* A blind pause leaves nothing young to point at. Watching what it tenured spares the next pause all that. */
void kgc_cards_start_clean(struct kgc_gc *gc)
{
	kgc_job_run(gc, harvest_work);
	kgc_cards_clear(gc, KGC_SET_DIRTY);
}
