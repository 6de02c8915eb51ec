// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tracing until a worker has nothing left. Its sifted words serve as a stack. Each round visits the
 * newest, and scans the short objects among them at once: most objects are short, and a trip through
 * the deque would cost them more than their marking. Others see only the deque, so the stack is
 * emptied into it when one is hungry for more than that has, when the stack is deep, and when the job stops.
 *
 * The steps are functions of their own so that each loop has all the registers.
 */
#include "gc/mark/near.h"
#include "gc/mark/visit.h"

/* Following pointers within blocks pays while it marks this many objects for each one tried. */
#define NEAR_YIELD 4
/* The neighbours of the object that comes this much later are prefetched meanwhile. */
#define NEAR_LEAD 4

/* A round starts below the depth, or an object past it after near.c; fetched tasks have under two pages. */
static_assert(KGC_SIFTED_DEPTH + KGC_NEAR_WORDS + KGC_TARGETS * KGC_SHORT_WORDS +
		      2 * KGC_PAGE_WORDS <
	      KGC_SIFTED_ROOM);

/* What a round scans: the worker's short objects up to @last, and these tasks. */
struct round {
	struct kgc_short *last;
	struct kgc_task tasks[KGC_FETCHED];
	u32 nr_tasks;
	u32 tries; /* so many of each are followed to their neighbours */
};

static noinline struct kgc_short *visit_some(struct kgc_worker *worker, const u64 *from,
					     const u64 *to)
{
	const struct kgc_target *target = worker->tracer.targets, *last;
	struct kgc_short *next = worker->tracer.shorts;
	const struct view view = view_of(worker);
	bool young = false;

	last = locate_all(worker, &view, from, to, view.interior, &young);
	if (view.interior) {
		for (; target < last; target++)
			visit_target(worker, &view, target, true, &next);
	} else {
		for (; target < last; target++)
			visit_target(worker, &view, target, false, &next);
	}
	return next;
}

/* Keeps a page's worth, and leaves the rest in halves so that a thief gets a large piece. */
static noinline struct kgc_task split(struct kgc_worker *worker, struct kgc_task task)
{
	task.to = min(task.to, worker->gc->space.kinds[KGC_TASK_KIND(task)]->words);
	while (task.to > task.from + KGC_PAGE_WORDS) {
		struct kgc_task rest = task;

		rest.from += round_up((task.to - task.from) / 2, KGC_PAGE_WORDS);
		task.to = rest.from;
		kgc_deque_push(worker, rest);
	}
	return task;
}

static const u64 *words_of(const struct view *view, struct kgc_task task)
{
	return words_at(view, KGC_TASK_OFFSET(task) + (u64)task.from * sizeof(u64));
}

static noinline void fetch(struct kgc_worker *worker, struct round *round)
{
	struct kgc_deque *deque = &worker->deque;
	const struct view view = view_of(worker);
	u32 total = 0;

	for (u32 i = 0; i < KGC_FETCHED && total < KGC_PAGE_WORDS && deque->top > deque->bottom;
	     i++) {
		struct kgc_task task = *--deque->top;
		const u64 *words;

		if (unlikely(task.to - task.from > KGC_PAGE_WORDS))
			task = split(worker, task);
		total += task.to - task.from;
		words = words_of(&view, task);
		prefetch(words);
		if (task.to - task.from > KGC_LINE_WORDS)
			prefetch(words + KGC_LINE_WORDS);
		if (task.to <= KGC_NEAR_WORDS &&
		    view.actions[KGC_TASK_KIND(task)] == KGC_ACTION_SCAN_ALL)
			*round->last++ = (struct kgc_short){ words, words + task.to,
							     KGC_TASK_OFFSET(task) };
		else
			round->tasks[round->nr_tasks++] = task;
	}
	worker->credit -= total / 8;
}

/* An object has an even number of words. An index takes fewer steps to advance than a pointer. */
static __always_inline size_t sift_short(const struct view *view, u64 *sifted, size_t at,
					 const struct kgc_short *object, bool young)
{
	const u64 *words = object->words, *end = object->end;

	do {
		u64 first = kgc_load(words++) - view->base, second = kgc_load(words++) - view->base;

		sifted[at] = first;
		at += may_matter(view, first, young);
		sifted[at] = second;
		at += may_matter(view, second, young);
	} while (words < end);
	return at;
}

/* One look is cheap, and the last word is where a list keeps its link as often as the first. */
static __always_inline bool leads_near(const u64 *start, const u64 *end, u64 offset)
{
	return end > start && min(*start ^ offset, end[-1] ^ offset) < KGC_PAGE_SIZE;
}

static __always_inline u64 *scan_shorts_for(struct kgc_worker *worker, u64 *end,
					    const struct round *round, bool young)
{
	const struct kgc_short *object = worker->tracer.shorts, *last = round->last;
	const struct view view = view_of(worker);
	u64 *const sifted = worker->tracer.sifted;
	size_t at = end - sifted;

	for (u32 tries = round->tries; tries && object < last; tries--, object++) {
		u64 *start = sifted + at;

		if (last - object > NEAR_LEAD) {
			prefetch(object[NEAR_LEAD].words - KGC_LINE_WORDS);
			prefetch(object[NEAR_LEAD].words + KGC_LINE_WORDS);
		}
		at = sift_short(&view, sifted, at, object, young);
		if (leads_near(start, sifted + at, object->offset))
			at = kgc_near_follow(worker, start, object->offset) - sifted;
	}
	for (; object < last; object++)
		at = sift_short(&view, sifted, at, object, young);
	return sifted + at;
}

static noinline u64 *scan_shorts(struct kgc_worker *worker, u64 *end, const struct round *round)
{
	return view_of(worker).young_pages ? scan_shorts_for(worker, end, round, true) :
					     scan_shorts_for(worker, end, round, false);
}

static u64 *scan_tasks(struct kgc_worker *worker, u64 *end, const struct round *round)
{
	const struct view view = view_of(worker);
	bool young = false;

	for (u32 i = 0; i < round->nr_tasks; i++) {
		const struct kgc_task task = round->tasks[i];
		u64 *start = end;

		if (view.actions[KGC_TASK_KIND(task)] == KGC_ACTION_SCAN_ALL) {
			end = kgc_sift_words(worker, end, words_of(&view, task),
					     task.to - task.from);
			continue;
		}
		end = kgc_sift_layout(worker, end, words_of(&view, task), task, &young);
		if (i < round->tries && task.to <= KGC_NEAR_WORDS &&
		    leads_near(start, end, KGC_TASK_OFFSET(task)))
			end = kgc_near_follow_tagged(worker, start, task) ?: end;
	}
	return end;
}

/* Whether the poll that is due will find another worker hungry, and too little in the deque to share. */
static bool has_to_offer(const struct kgc_worker *worker)
{
	return worker->credit <= 0 && worker->deque.top - worker->deque.bottom <= 1 &&
	       atomic_read(&worker->gc->job.hungry);
}

void kgc_mark_drain(struct kgc_worker *worker)
{
	u64 *const sifted = worker->tracer.sifted, *end = sifted;
	const u64 *work = &worker->timings[worker->phase].work;
	bool near = false;

	do {
		u64 *newest = end - min_t(size_t, end - sifted, KGC_TARGETS), before;
		struct round round;
		u32 count;

		round.last = visit_some(worker, newest, end);
		round.nr_tasks = 0;
		end = newest;
		if (end - sifted < KGC_PAGE_WORDS)
			fetch(worker, &round);
		count = round.last - worker->tracer.shorts + round.nr_tasks;
		if (!count && end == sifted)
			return;

		/* Until following neighbours has paid, only the first object tries it. */
		round.tries = near ? count : 1;
		before = *work;
		end = scan_tasks(worker, scan_shorts(worker, end, &round), &round);
		near = (*work - before) / NEAR_YIELD >= round.tries;
		kgc_worker_count(worker, count);
		worker->credit -= count + 1;
		if (end - sifted >= KGC_SIFTED_DEPTH || has_to_offer(worker))
			end = kgc_mark_sifted(worker, end);
	} while (kgc_worker_spend(worker, 0));
	kgc_mark_sifted(worker, end);
}
