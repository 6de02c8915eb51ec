// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Turning marks into ages and free slots. Only states are touched here: the owner finds the free
 * slots of a block, and zeroes them, when it comes to allocate there.
 *
 * Sweeping a chunk's states concerns that chunk alone, so workers do it in parallel. The merge
 * then settles the accounts, pools and free pages, in address order.
 *
 * A remark sweeps only the young blocks. The others are swept one by one afterwards, and young pauses
 * go on meanwhile: they take the objects without a mark there for dead.
 */
#include "gc/base/status.h"
#include "gc/cards/cards.h"
#include "gc/heap/loans.h"
#include "gc/reclaim/reclaim.h"
#include "gc/work/collector.h"

/* Bit 0 of each byte whose state has @bit. */
static u64 having(u64 states, u8 bit)
{
	return states >> __ffs(bit) & KGC_EACH(1);
}

/* Counts of a block's slots, spread over the bytes of a word. */
struct counts {
	u64 old;
	u64 young;
	u64 tenured;
};

static_assert(KGC_CLASS_PAGES(1) * KGC_PAGE_SLOTS / 8 <= U8_MAX);

static u16 sum_of(u64 bytes)
{
	u64 pairs = (bytes & 0x00ff00ff00ff00ffULL) + (bytes >> 8 & 0x00ff00ff00ff00ffULL);

	return pairs * 0x0001000100010001ULL >> 48;
}

/* What a sweep does, as masks of bit 0 in each byte or none. */
struct rules {
	u64 spare_old; /* old objects stay, marks and all */
	u64 age;
	u64 skip_ageing;
	u64 mark_tenured;
};

static u64 sweep_eight(u64 states, const struct rules *rules, struct counts *counts)
{
	u64 old = having(states, KGC_STATE_OLD), aged = having(states, KGC_STATE_AGED);
	u64 spared = old & rules->spare_old;
	u64 marked = having(states, KGC_STATE_MARK) & ~spared;
	u64 tenured = marked & ~old & (aged | rules->skip_ageing) & rules->age;
	u64 young = marked & ~old & ~tenured;

	counts->old += spared | (marked & ~young);
	counts->young += young;
	counts->tenured += tenured;
	return (states & spared * U8_MAX) | marked * KGC_STATE_LIVE |
	       (marked & ~young) * KGC_STATE_OLD | (young & (aged | rules->age)) * KGC_STATE_AGED |
	       (tenured & rules->mark_tenured) * KGC_STATE_MARK;
}

static void sweep_states(struct kgc_gc *gc, const struct kgc_span *span, struct rules rules)
{
	struct kgc_block *block = kgc_block_at(&gc->space, span->offset);
	u64 *states = (u64 *)span->state, *end = states + DIV_ROUND_UP(span->slots, 8);
	struct counts counts = {};

	for (; states < end; states++) {
		u64 eight = READ_ONCE(*states);

		if (eight)
			WRITE_ONCE(*states, sweep_eight(eight, &rules, &counts));
	}
	block->swept_old = sum_of(counts.old);
	block->swept_young = sum_of(counts.young);
	block->tenured = sum_of(counts.tenured);
}

static struct rules rules_of_pause(const struct kgc_gc *gc)
{
	return (struct rules){
		.spare_old = KGC_EACH(!gc->plan.major),
		.age = KGC_EACH(kgc_pause_ages(gc)),
		.skip_ageing = KGC_EACH(gc->plan.tenure_all),
		/* The marker passed over it while it was young, and will not come by again. */
		.mark_tenured = KGC_EACH(kgc_cycle_has_marks(gc->status)),
	};
}

/*
 * Tenuring makes old-to-young pointers with no write. But on a page that was watched and not written
 * since the last young pause, all that an object points at survived that pause too, and is now old.
 * Only a young pause knows which pages those are.
 */
static bool may_point_at_young(const struct kgc_gc *gc, u32 page)
{
	return gc->plan.major || !kgc_page_in(&gc->space, KGC_SET_OLD, page) ||
	       kgc_page_in(&gc->space, KGC_SET_SCAN, page);
}

static void note_old_pages(struct kgc_gc *gc, const struct kgc_span *span, bool tenured)
{
	u32 first = kgc_page_of(span->offset);

	for (u32 page = first; page < first + span->pages; page++) {
		u32 index = kgc_span_index(span, kgc_page_offset(page));
		u32 end = kgc_span_page_end(span, page);

		if (tenured && may_point_at_young(gc, page))
			kgc_pages_assign(&gc->space, KGC_SET_DIRTY, page, 1, true);
		kgc_pages_assign(&gc->space, KGC_SET_OLD, page, 1,
				 kgc_span_find(span, index, end, KGC_STATE_OLD) < end);
	}
	/* The marker gets marked objects that it has not scanned. */
	if (tenured)
		kgc_pages_assign(&gc->space, KGC_SET_WRITTEN, first, span->pages, true);
}

/* A pause that is not strict may free more in the block, and leaves no poison. */
static bool stays_in_quarantine(const struct kgc_gc *gc, struct kgc_block *block)
{
	bool over = kgc_memory_is_short(gc) || gc->plan.flags & KGC_PAUSE_RELEASE ||
		    kgc_option(gc->status, KGC_OPT_VERIFY) != KGC_VERIFY_STRICT;

	block->quarantine = over ? 0 : block->quarantine - 1;
	return block->quarantine;
}

static void merge_block(struct kgc_gc *gc, const struct kgc_span *span, struct kgc_reuse reuse)
{
	struct kgc_block *block = kgc_block_at(&gc->space, span->offset);
	struct kgc_accounts *bytes = &gc->space.bytes;
	s64 old = ((s64)block->swept_old - block->old) * (s64)span->size;
	s64 young = ((s64)block->swept_young - block->young) * (s64)span->size;
	bool held = block->quarantine && stays_in_quarantine(gc, block);

	kgc_block_unpool(&gc->space, span);
	block->epoch = gc->space.epoch;
	bytes->old += old;
	bytes->young += young;
	if (span->kind->scan == KGC_SCAN_NONE)
		bytes->pointer_free += old + young;
	block->old = block->swept_old;
	block->young = block->swept_young;
	if (!block->old && !block->young && !held) {
		kgc_block_free(&gc->space, span);
		return;
	}

	if (span->fresh)
		kgc_block_set_fresh(&gc->space, span, 0);
	kgc_pages_assign(&gc->space, KGC_SET_YOUNG, block->page, 1, block->young || held);
	if ((old || block->tenured) && kgc_span_has_cards(span))
		note_old_pages(gc, span, block->tenured);
	if (block->tenured)
		gc->progress.tenured_bytes += block->tenured * span->size;
	if (!held)
		kgc_block_pool(&gc->space, span, reuse);
}

static u32 merge_chunk(struct kgc_gc *gc, struct kgc_chunk *chunk, enum kgc_set set,
		       struct kgc_reuse reuse)
{
	struct kgc_span span;
	u32 blocks = 0;

	kgc_for_each_span(&span, &gc->space, chunk, set) {
		merge_block(gc, &span, reuse);
		blocks++;
	}
	if (blocks)
		bitmap_zero(chunk->sets[KGC_SET_HANDED], KGC_CHUNK_PAGES);
	if (chunk->closed)
		kgc_runs_freed(&gc->space, chunk->index * KGC_CHUNK_PAGES, KGC_CHUNK_PAGES);
	chunk->closed = false;
	return blocks;
}

static void sweep_work(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	while ((chunk = kgc_pause_claim_chunk(gc))) {
		kgc_for_each_span(&span, &gc->space, chunk, kgc_pause_blocks(gc)) {
			sweep_states(gc, &span, rules_of_pause(gc));
			kgc_worker_count(worker, 1);
			kgc_worker_spend(worker, 1 + span.slots / 128);
		}
	}
}

void kgc_sweep_now(struct kgc_gc *gc)
{
	kgc_job_run(gc, sweep_work);
}

static void swept_all(struct kgc_gc *gc, bool cycle)
{
	struct kgc_sample now = kgc_steering_sample(gc);

	kgc_policy_swept_all(&gc->policy, &now, cycle, ktime_get_ns());
}

void kgc_sweep_merge(struct kgc_gc *gc)
{
	struct kgc_reuse reuse = kgc_steering_reuse(gc);
	struct kgc_worker *worker = gc->workers[0];
	struct kgc_chunk *chunk;

	mutex_lock(&gc->space.lock);
	if (gc->plan.kind == KGC_PAUSE_REMARK) {
		gc->space.epoch = !gc->space.epoch;
		gc->space.unswept = 0;
		WRITE_ONCE(gc->status->cycle, KGC_CYCLE_SWEEPING);
	}
	kgc_for_each_pause_chunk(chunk, gc) {
		u32 blocks = merge_chunk(gc, chunk, kgc_pause_blocks(gc), reuse);

		kgc_worker_count(worker, blocks);
		kgc_worker_spend(worker, blocks);
	}
	/* Nothing young is left to point at. */
	if (gc->plan.tenure_all)
		kgc_cards_clear(gc, KGC_SET_DIRTY);
	gc->space.bytes.fresh = 0;
	if (gc->plan.kind == KGC_PAUSE_FULL)
		swept_all(gc, false);
	mutex_unlock(&gc->space.lock);
}

static int sweep_late(struct kgc_gc *gc, struct kgc_span *span, struct kgc_reuse reuse)
{
	struct kgc_space *space = &gc->space;
	u32 page = kgc_page_of(span->offset);

	if (space->maps_lent) {
		int err = kgc_space_own_descriptors(space, page, span->pages);

		if (err)
			return err;
		kgc_span_at(space, span->offset, span);
	}
	/* A fork can come between any two stores, and kgc_space_salvage() goes by this one. */
	space->sweeping = page + 1;
	barrier();
	sweep_states(gc, span, (struct rules){});
	merge_block(gc, span, reuse);
	barrier();
	space->sweeping = 0;
	return 0;
}

int kgc_sweep_block(struct kgc_gc *gc, u64 offset)
{
	struct kgc_span span;

	lockdep_assert_held(&gc->space.lock);
	if (!kgc_span_at(&gc->space, offset, &span) || !kgc_span_is_unswept(&gc->space, &span))
		return 0;
	return sweep_late(gc, &span, kgc_steering_reuse(gc)) ?: 1;
}

bool kgc_sweep_next(struct kgc_gc *gc)
{
	struct kgc_space *space = &gc->space;
	struct kgc_chunk *chunk;
	struct kgc_reuse reuse;
	struct kgc_span span;

	lockdep_assert_held(&space->lock);
	if (kgc_cycle_state(gc->status) != KGC_CYCLE_SWEEPING || READ_ONCE(gc->status->lost))
		return false;
	chunk = kgc_chunk_from(space, space->unswept);
	if (!chunk) {
		swept_all(gc, true);
		WRITE_ONCE(gc->status->cycle, KGC_CYCLE_IDLE);
		kgc_publish(gc);
		return false;
	}
	/* The descriptors that lead through a chunk must not be taken away meanwhile. */
	if (kgc_space_own_descriptors(space, chunk->index * KGC_CHUNK_PAGES, KGC_CHUNK_PAGES))
		return false;
	reuse = kgc_steering_reuse(gc);
	kgc_for_each_span(&span, space, chunk, KGC_SET_BLOCKS) {
		if (kgc_span_is_unswept(space, &span) && sweep_late(gc, &span, reuse))
			return false;
	}
	space->unswept = chunk->index + 1;
	return true;
}

void kgc_sweep_finish(struct kgc_gc *gc)
{
	mutex_lock(&gc->space.lock);
	while (kgc_sweep_next(gc))
		cond_resched();
	mutex_unlock(&gc->space.lock);
}

static int sweep_large(struct kgc_gc *gc, u64 offset)
{
	struct kgc_space *space = &gc->space;
	struct kgc_block *block;
	struct kgc_obj object;
	struct kgc_span span;
	int err;

	if (!kgc_span_at(space, offset, &span) || span.size_class != KGC_CLASS_LARGE ||
	    span.offset != offset || !kgc_span_object(&span, 0, &object))
		return -EINVAL;
	err = kgc_space_own_descriptors(space, kgc_page_of(span.offset), span.pages);
	if (err)
		return err;
	kgc_span_at(space, span.offset, &span);
	block = kgc_block_at(space, span.offset);
	if (!block->old && !block->young)
		space->bytes.fresh -= min(space->bytes.fresh, span.size);
	WRITE_ONCE(*span.state, 0);
	space->frees++;
	sweep_states(gc, &span, (struct rules){});
	merge_block(gc, &span, (struct kgc_reuse){});
	kgc_publish(gc);
	return 0;
}

int kgc_sweep_large(struct kgc_gc *gc, u64 offset)
{
	int err;

	mutex_lock(&gc->space.lock);
	err = sweep_large(gc, offset);
	mutex_unlock(&gc->space.lock);
	return err;
}

/* Takes back the marks of a pause or a cycle that will not be finished. */
void kgc_sweep_unmark(struct kgc_gc *gc, bool old_too)
{
	struct kgc_chunk *chunk;
	struct kgc_span span;

	kgc_for_each_chunk(chunk, &gc->space) {
		kgc_for_each_span(&span, &gc->space, chunk,
				  old_too ? KGC_SET_BLOCKS : KGC_SET_YOUNG) {
			u64 *states = (u64 *)span.state;

			for (u32 i = 0; i < DIV_ROUND_UP(span.slots, 8); i++) {
				u64 spared = old_too ? 0 : having(states[i], KGC_STATE_OLD);
				u64 bits = KGC_STATE_MARK | KGC_STATE_FOUND | KGC_STATE_KEY |
					   KGC_STATE_PIN;

				if (states[i])
					WRITE_ONCE(states[i],
						   states[i] & ~((KGC_EACH(1) ^ spared) * bits));
			}
		}
		cond_resched();
	}
}
