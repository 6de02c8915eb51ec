// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Copying the marked objects out of young or sparse blocks, in a moving heap.
 *
 * This comes after marking, so the memory for the copies is known, and the calling thread commits
 * it beforehand. A worker claims a block with all its objects, so none is ever copied twice. An
 * object that moved has the copy's offset in its first word; forward.c follows those.
 */
#include <linux/hash.h>

#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/heap/store.h"
#include "gc/reclaim/reclaim.h"

/* A full pause compacts if it can so free this much, from chunks that are less than 3/4 full. */
#define MIN_GAIN (2 * KGC_CHUNK_SIZE)
#define SPARSE (KGC_CHUNK_SIZE / 4 * 3)

static bool may_move(const struct kgc_span *span)
{
	return span->size_class != KGC_CLASS_LARGE && !span->kind->uncollectable;
}

static void survey_work(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	while ((chunk = kgc_pause_claim_chunk(gc))) {
		chunk->movable_bytes = 0;
		kgc_for_each_span(&span, &gc->space, chunk, kgc_pause_blocks(gc)) {
			u32 before = chunk->movable_bytes, i = 0;

			for (; may_move(&span) && (i = kgc_span_find(&span, i, span.slots,
								     KGC_STATE_MARK)) < span.slots;
			     i++)
				if (kgc_is_survivor(gc, span.state[i]))
					chunk->movable_bytes += span.size;
			if (chunk->movable_bytes != before)
				kgc_pages_assign(&gc->space, KGC_SET_TO_COPY,
						 kgc_page_of(span.offset), 1, true);
			kgc_worker_spend(worker, span.slots / 32 + 1);
		}
	}
}

/* Leaves the blocks to empty in KGC_SET_TO_COPY, and returns the bytes to copy. */
static u64 choose_sparse_chunks(struct kgc_gc *gc)
{
	u64 bytes = 0, gain = 0, kept = 0;
	struct kgc_chunk *chunk;

	kgc_for_each_chunk(chunk, &gc->space) {
		kept += chunk->movable_bytes;
		if (chunk->movable_bytes && chunk->movable_bytes < SPARSE)
			gain += KGC_CHUNK_SIZE - chunk->movable_bytes;
	}
	kgc_for_each_chunk(chunk, &gc->space) {
		chunk->closed = gain > MIN_GAIN && gain > kept / 4 && chunk->movable_bytes &&
				chunk->movable_bytes < SPARSE;
		if (chunk->closed)
			bytes += chunk->movable_bytes;
		else
			bitmap_zero(chunk->sets[KGC_SET_TO_COPY], KGC_CHUNK_PAGES);
	}
	gc->progress.compacting = bytes;
	return bytes;
}

void kgc_evacuate_choose(struct kgc_gc *gc)
{
	struct kgc_chunk *chunk;

	if (!(gc->space.flags & KGC_HEAP_MOVING))
		return;
	kgc_job_run(gc, survey_work);
	if (gc->plan.major) {
		gc->progress.bytes_to_copy = choose_sparse_chunks(gc);
		return;
	}
	kgc_for_each_active(chunk, &gc->space)
		gc->progress.bytes_to_copy += chunk->movable_bytes;
}

/* As far as memory allows, with a margin for blocks that end up part full. */
static void make_room(struct kgc_gc *gc, u64 bytes)
{
	s64 missing = bytes + bytes / 16 + SZ_256K;
	struct kgc_growth growth;
	struct kgc_chunk *chunk;

	missing -= gc->space.bytes.committed - gc->space.bytes.blocks;
	kgc_for_each_pause_chunk(chunk, gc)
		if (chunk->closed)
			missing += kgc_page_offset(chunk->free_pages);
	while (missing > 0 && kgc_space_plan_growth(&gc->space, 1, false, &growth) &&
	       !kgc_space_grow(&gc->space, &growth))
		missing -= KGC_CHUNK_SIZE;
	for (u32 i = 0; i < gc->space.nr_kinds; i++)
		memset(gc->space.kinds[i]->destinations, 0,
		       sizeof(gc->space.kinds[i]->destinations));
}

/* Large buffers are taken less often. Those that are left over come to an eighth of the copies at most. */
static u32 buffer_bytes(const struct kgc_gc *gc)
{
	return clamp_t(u64, gc->progress.bytes_to_copy / (8 * KGC_BUFFERS * gc->nr_workers), 256,
		       SZ_16K);
}

static void retire_buffer(struct kgc_worker *worker, struct kgc_buffer *buffer)
{
	worker->tally.wasted_bytes += (u64)buffer->left * buffer->size;
	buffer->left = 0;
}

static void fill_buffer(struct kgc_gc *gc, struct kgc_buffer *buffer, const struct kgc_span *like,
			bool old)
{
	struct kgc_destination *to = &like->kind->destinations[old][like->size_class];
	struct kgc_page_run run = { .pages = like->pages, .small = true };
	struct kgc_span span;

	mutex_lock(&gc->space.lock);
	if (to->next_slot == to->slots && kgc_runs_find(&gc->space, &run)) {
		kgc_block_make(&gc->space, &run, like->kind, like->size_class);
		*to = (struct kgc_destination){ .page = run.page, .slots = like->slots };
	}
	if (to->next_slot < to->slots &&
	    kgc_span_at(&gc->space, kgc_page_offset(to->page), &span)) {
		buffer->size = span.size;
		buffer->left = clamp_t(u32, buffer_bytes(gc) / span.size, 1,
				       to->slots - to->next_slot);
		buffer->offset = span.offset + to->next_slot * span.size;
		buffer->state = &span.state[to->next_slot];
		to->next_slot += buffer->left;
	}
	mutex_unlock(&gc->space.lock);
}

static bool fails_for_test(struct kgc_worker *worker)
{
	return kgc_testing(worker->gc->status, KGC_TEST_FAIL_COPIES) &&
	       !hash_64(worker->copier.random++, 2);
}

/* Survivors and objects that are or become old go apart, so that pages are of one generation. */
static struct kgc_buffer *find_room(struct kgc_worker *worker, const struct kgc_span *like,
				    u8 state)
{
	bool old = state & (KGC_STATE_OLD | (kgc_pause_ages(worker->gc) ? KGC_STATE_AGED : 0));
	u32 key = (like->kind->id * KGC_SMALL_CLASSES + like->size_class) * 2 + old;
	struct kgc_buffer *buffer = &worker->copier.buffers[key % KGC_BUFFERS];

	if (buffer->key != key)
		retire_buffer(worker, buffer);
	buffer->key = key;
	if (!buffer->left)
		fill_buffer(worker->gc, buffer, like, old);
	return buffer->left && !fails_for_test(worker) ? buffer : NULL;
}

static void copy_object(struct kgc_worker *worker, const struct kgc_obj *object,
			struct kgc_buffer *buffer)
{
	struct kgc_gc *gc = worker->gc;

	kgc_heap_store(&gc->space, buffer->offset, kgc_words_at(&gc->space, object->offset),
		       object->size / sizeof(u64));
	kgc_heap_store_word(&gc->space, object->offset, buffer->offset);
	WRITE_ONCE(*buffer->state, *object->state);
	WRITE_ONCE(*object->state, KGC_STATE_MOVED);
	buffer->offset += object->size;
	buffer->state++;
	buffer->left--;
	worker->tally.copied_bytes += object->size;
}

static void copy_block(struct kgc_worker *worker, u32 page)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_obj object;
	struct kgc_span span;

	if (!kgc_span_at(&gc->space, kgc_page_offset(page), &span) ||
	    kgc_os_pinned(gc->os, page / KGC_CHUNK_PAGES, page % KGC_CHUNK_PAGES, span.pages))
		return;
	for (u32 i = 0; (i = kgc_span_find(&span, i, span.slots, KGC_STATE_MARK)) < span.slots;
	     i++) {
		struct kgc_buffer *buffer;

		if (!kgc_is_survivor(gc, span.state[i]) || span.state[i] & KGC_STATE_PIN)
			continue;
		kgc_span_object(&span, i, &object);
		buffer = find_room(worker, &span, span.state[i]);
		/* An object that stays keeps its mark, and the sweep treats it like any other. */
		kgc_worker_enter(worker,
				 buffer ? KGC_PHASE_OBJECT_COPY : KGC_PHASE_EVACUATION_FAILURE);
		if (buffer)
			copy_object(worker, &object, buffer);
		else
			worker->tally.failed_copies++;
		kgc_worker_count(worker, 1);
		kgc_worker_spend(worker, 1 + span.size / 128);
	}
}

static void copy_work(struct kgc_worker *worker)
{
	kgc_cards_work(worker, KGC_SET_TO_COPY, copy_block);
	kgc_worker_enter(worker, KGC_PHASE_MERGE);
	for (u32 i = 0; i < KGC_BUFFERS; i++)
		retire_buffer(worker, &worker->copier.buffers[i]);
}

void kgc_evacuate_copy(struct kgc_gc *gc)
{
	make_room(gc, gc->progress.bytes_to_copy);
	gc->report.buffer_bytes = buffer_bytes(gc);
	kgc_job_run(gc, copy_work);
}
