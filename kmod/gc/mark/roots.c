// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reading root ranges. Only worker 0 may wait for a page, because only it can be killed: a helper
 * whose read would fault leaves the rest of its claim to worker 0.
 */
#include "gc/base/status.h"
#include "gc/mark/bundles.h"
#include "gc/mark/mark.h"
#include "gc/mark/phases.h"
#include "gc/mark/roots.h"

#define CLAIM_BYTES SZ_16K
#define GATHER_BATCH 16
/* Kept from the start, so that an ordinary pause needs no memory when there is none. */
#define RESERVED_RANGES 64
#define TEST_DELAY_NS (100 * NSEC_PER_MSEC)

int kgc_roots_init(struct kgc_gc *gc)
{
	struct kgc_root_queue *queues[] = { &gc->roots->threads, &gc->roots->others,
					    &gc->roots->answers, &gc->roots->weak };

	for (u32 i = 0; i < ARRAY_SIZE(queues); i++) {
		spin_lock_init(&queues[i]->lock);
		if (!kgc_vec_reserve(gc->os, &queues[i]->ranges, RESERVED_RANGES))
			return -ENOMEM;
	}
	return 0;
}

void kgc_roots_destroy(struct kgc_gc *gc)
{
	kgc_os_free(gc->roots->threads.ranges.items);
	kgc_os_free(gc->roots->others.ranges.items);
	kgc_os_free(gc->roots->answers.ranges.items);
	kgc_os_free(gc->roots->weak.ranges.items);
}

static void empty(struct kgc_root_queue *queue)
{
	queue->ranges.len = 0;
	queue->next = 0;
	queue->consumed = 0;
	queue->unfinished = 0;
}

static int check(const struct kgc_range *range, u32 more_flags)
{
	if (range->flags &
		    ~(KGC_RANGE_THREAD | KGC_RANGE_INTERIOR | KGC_RANGE_PRECISE | more_flags) ||
	    range->__reserved)
		return -EOPNOTSUPP;
	if (range->flags & (KGC_RANGE_WEAK | KGC_RANGE_OLD) &&
	    (range->flags & ~KGC_RANGE_OLD) != KGC_RANGE_WEAK)
		return -EINVAL;
	return range->start > range->end || range->end > S64_MAX ? -EINVAL : 0;
}

int kgc_range_check(const struct kgc_range *range)
{
	return check(range, 0);
}

static int add(struct kgc_gc *gc, struct kgc_root_queue *queue, struct kgc_range range)
{
	struct kgc_range *added;

	range.start = round_up(range.start, sizeof(u64));
	range.end = round_down(range.end, sizeof(u64));
	if (range.start >= range.end)
		return 0;
	if (range.flags & KGC_RANGE_WEAK)
		queue = &gc->roots->weak;
	else if (!queue)
		queue = range.flags & KGC_RANGE_THREAD ? &gc->roots->threads : &gc->roots->others;
	added = kgc_vec_append(gc->os, &queue->ranges);
	if (!added)
		return -ENOMEM;
	*added = range;
	if (queue != &gc->roots->answers && queue != &gc->roots->weak)
		gc->root_bytes += range.end - range.start;
	return 0;
}

/* With no @queue, each range goes to the one that its flags call for. */
static int gather(struct kgc_gc *gc, struct kgc_root_queue *queue, const struct kgc_safepoint *at)
{
	struct kgc_range batch[GATHER_BATCH];
	u32 more_flags = queue ? KGC_RANGE_TRACED | KGC_RANGE_UNMARK :
				 KGC_RANGE_WEAK | KGC_RANGE_OLD;
	int err = at->nr_ranges > KGC_MAX_ROOTS ? -ENOSPC : 0;

	for (u64 done = 0; !err && done < at->nr_ranges; done += GATHER_BATCH) {
		size_t count = min_t(u64, at->nr_ranges - done, GATHER_BATCH);

		err = kgc_os_read(batch, at->ranges + done * sizeof(*batch),
				  count * sizeof(*batch));
		for (size_t i = 0; !err && i < count; i++)
			err = check(&batch[i], more_flags) ?: add(gc, queue, batch[i]);
		cond_resched();
	}
	return err;
}

int kgc_roots_gather(struct kgc_gc *gc, const struct kgc_safepoint *at)
{
	struct kgc_entry_ref ref;
	int err;

	empty(&gc->roots->threads);
	empty(&gc->roots->others);
	empty(&gc->roots->answers);
	empty(&gc->roots->weak);
	gc->root_bytes = 0;
	err = gather(gc, NULL, at);
	gc->roots->first_registered = gc->roots->others.ranges.len;
	for (u32 id = 0; !err && kgc_table_next(&gc->tables[KGC_TABLE_ROOTS], &id, &ref); id++)
		err = add(gc, NULL,
			  (struct kgc_range){ .start = ref.entry->range.start,
					      .end = ref.entry->range.end,
					      .flags = ref.entry->flags });
	return err;
}

int kgc_roots_gather_answers(struct kgc_gc *gc, const struct kgc_safepoint *at)
{
	empty(&gc->roots->answers);
	return at->nr_log ? -EINVAL : gather(gc, &gc->roots->answers, at);
}

static bool read_or_fail(struct kgc_worker *worker, u64 from, size_t size)
{
	for (u32 tries = worker->gc->progress.committed ? KGC_LATE_TRIES : 1; tries; tries--)
		if (!kgc_os_read(worker->scratch, from, size))
			return true;
	kgc_job_fault(worker->gc, from);
	return false;
}

/* The start of @range, up to the end of a page. */
static struct kgc_range first_piece(const struct kgc_range *range)
{
	struct kgc_range piece = *range;

	piece.end = min(range->end, round_up(range->start + 1, KGC_PAGE_SIZE));
	return piece;
}

/* Into the worker's scratch words. */
static bool read_piece(struct kgc_worker *worker, const struct kgc_range *piece)
{
	size_t size = piece->end - piece->start;

	return worker->id ? !kgc_os_read_nofault(worker->scratch, piece->start, size) :
			    read_or_fail(worker, piece->start, size);
}

static void read_range(struct kgc_worker *worker, struct kgc_range range, kgc_root_fn *fn)
{
	while (range.start < range.end) {
		struct kgc_range piece = first_piece(&range);

		if (!kgc_worker_spend(worker, 16) || !read_piece(worker, &piece))
			return;
		fn(worker, &piece, worker->scratch);
		range.start = piece.end;
	}
}

void kgc_roots_read(struct kgc_gc *gc, u32 precise, kgc_root_fn *fn)
{
	struct kgc_root_queue *queues[] = { &gc->roots->threads, &gc->roots->others };
	struct kgc_range *range;

	for (u32 i = 0; i < ARRAY_SIZE(queues); i++)
		kgc_vec_for_each(range, &queues[i]->ranges)
			if ((range->flags & KGC_RANGE_PRECISE) == precise)
				read_range(gc->workers[0], *range, fn);
}

void kgc_roots_read_queue(struct kgc_gc *gc, const struct kgc_root_queue *queue, kgc_root_fn *fn)
{
	const struct kgc_range *range;

	kgc_vec_for_each(range, &queue->ranges)
		if (gc->plan.major || !(range->flags & KGC_RANGE_OLD))
			read_range(gc->workers[0], *range, fn);
}

/* A piece of one large range, or several small ones. */
static bool claim_pieces(struct kgc_root_queue *queue, struct kgc_root_claim *claim)
{
	u64 room = CLAIM_BYTES;

	claim->queue = queue;
	claim->next = 0;
	claim->count = 0;
	spin_lock(&queue->lock);
	while (room && claim->count < KGC_ROOT_CLAIMS && queue->next < queue->ranges.len) {
		const struct kgc_range *range = &queue->ranges.items[queue->next];
		struct kgc_range *piece = &claim->pieces[claim->count++];

		*piece = *range;
		piece->start += queue->consumed;
		piece->end = min(range->end, piece->start + room);
		room -= piece->end - piece->start;
		queue->consumed = piece->end < range->end ? piece->end - range->start : 0;
		queue->next += !queue->consumed;
	}
	queue->unfinished += !!claim->count;
	spin_unlock(&queue->lock);
	return claim->count;
}

static bool scan_piece(struct kgc_worker *worker, const struct kgc_range *piece)
{
	const struct kgc_bundles *bundles = worker->gc->bundles;
	size_t count = (piece->end - piece->start) / sizeof(u64);
	bool tagged = piece->flags & KGC_RANGE_PRECISE ||
		      worker->gc->space.flags & KGC_HEAP_TAG_RANGE;
	const u64 *words = tagged ? NULL : kgc_os_in_place(piece->start);

	if (!words && !read_piece(worker, piece))
		return false;
	if (piece->flags & KGC_RANGE_UNMARK)
		return true;
	words = words ?: worker->scratch;
	for (size_t i = 0; tagged && i < count; i++)
		worker->scratch[i] = kgc_root_untag(worker->gc, worker->scratch[i], piece->flags);
	if (piece->flags & KGC_RANGE_TRACED)
		kgc_callbacks_mark_traced(worker, words, count);
	else
		kgc_mark_words(worker, words, count, piece->flags);
	for (size_t i = 0; piece->flags & KGC_RANGE_THREAD && bundles->code_size && i < count;
	     i++) {
		u64 word = kgc_load(&words[i]);

		if (word - bundles->code_start < bundles->code_size)
			kgc_bundles_scan_running(worker, word);
	}
	kgc_worker_count(worker, count);
	worker->credit -= count / 8 + 4;
	return true;
}

static bool scan_claim(struct kgc_worker *worker, struct kgc_root_claim *claim)
{
	for (; claim->next < claim->count; claim->next++) {
		struct kgc_range *range = &claim->pieces[claim->next];

		while (range->start < range->end) {
			struct kgc_range piece = first_piece(range);

			if (!kgc_worker_spend(worker, 0) || !scan_piece(worker, &piece))
				return false;
			range->start = piece.end;
			kgc_trace_make_room(worker);
		}
	}
	spin_lock(&claim->queue->lock);
	claim->queue->unfinished--;
	spin_unlock(&claim->queue->lock);
	return true;
}

static void delay_for_test(struct kgc_worker *worker)
{
	u64 until = ktime_get_ns() + TEST_DELAY_NS;

	if (!worker->id)
		kgc_job_recruit(worker->gc);
	for (u32 round = 0; ktime_get_ns() < until; round++)
		kgc_os_relax(round);
}

void kgc_roots_scan(struct kgc_worker *worker, struct kgc_root_queue *queue)
{
	struct kgc_root_claim *claim = &worker->tracer.claim;
	struct kgc_gc *gc = worker->gc;

	/* The claim is worker 0's while it is owed; pairs with kgc_roots_pay_debts(). */
	while (!smp_load_acquire(&claim->owed) && claim_pieces(queue, claim)) {
		if (queue == &gc->roots->threads &&
		    kgc_testing(gc->status, KGC_TEST_DELAY_THREAD_ROOTS) &&
		    claim->pieces[0].start == queue->ranges.items[0].start)
			delay_for_test(worker);
		if (!scan_claim(worker, claim)) {
			/* Hands the claim over. */
			smp_store_release(&claim->owed, true);
			return;
		}
	}
}

void kgc_roots_pay_debts(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	for (u32 id = 1; id < gc->nr_workers; id++) {
		struct kgc_root_claim *claim = &gc->workers[id]->tracer.claim;

		/* Pairs with the hand-over in kgc_roots_scan(). */
		if (smp_load_acquire(&claim->owed) && scan_claim(worker, claim))
			/* Hands it back. */
			smp_store_release(&claim->owed, false);
	}
}

/* Between jobs. */
bool kgc_roots_owed(struct kgc_gc *gc)
{
	return gc->roots->threads.unfinished || gc->roots->others.unfinished ||
	       gc->roots->answers.unfinished;
}

/* Likewise: leaves unread what a job that was stopped has claimed. */
void kgc_roots_abandon(struct kgc_gc *gc)
{
	for (u32 id = 0; id < gc->nr_workers; id++)
		gc->workers[id]->tracer.claim.owed = false;
	gc->roots->threads.unfinished = 0;
	gc->roots->others.unfinished = 0;
}

/* Claims are counted, not workers: some never come, and some leave their claim to worker 0. */
void kgc_roots_await_threads(struct kgc_worker *worker)
{
	struct kgc_root_queue *queue = &worker->gc->roots->threads;

	kgc_worker_count(worker, 1);
	for (u32 round = 0; kgc_worker_spend(worker, KGC_POLL_EFFORT); round++) {
		bool done;

		if (!worker->id)
			kgc_roots_pay_debts(worker);
		spin_lock(&queue->lock);
		done = queue->next == queue->ranges.len && !queue->unfinished;
		spin_unlock(&queue->lock);
		if (done)
			return;
		kgc_os_relax(round);
	}
}
