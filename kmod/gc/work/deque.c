// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where tasks go when a deque is full, when others are hungry, and when the marker is parked. */
#include "gc/work/deque.h"

#define FEW_WORDS 2

static bool turn_grey(struct kgc_gc *gc, enum kgc_set set, struct kgc_task task)
{
	u32 page = kgc_page_of(KGC_TASK_OFFSET(task) + (u64)task.from * sizeof(u64));
	/* A task has no last word if its layout has no words at all. */
	u64 end = KGC_TASK_OFFSET(task) + (u64)task.to * sizeof(u64);
	bool changed = false;

	/* Fully ordered, so whoever takes the card with xchg() sees the object's mark. */
	for (; kgc_page_offset(page) < end; page++) {
		kgc_chunk_wake(&gc->space, page / KGC_CHUNK_PAGES);
		changed |= !test_and_set_bit(page % KGC_CHUNK_PAGES,
					     kgc_place_of(&gc->space, page)->chunk->sets[set]);
	}
	return changed;
}

/* Leaves a task for the marker to find. */
void kgc_task_shade(struct kgc_gc *gc, struct kgc_task task)
{
	turn_grey(gc, KGC_SET_GREY, task);
}

/* A task that cannot be kept becomes cards: scanning their marked objects again covers it. */
static void put_off(struct kgc_worker *worker, struct kgc_task task)
{
	if (turn_grey(worker->gc, kgc_worker_grey_set(worker), task))
		atomic_inc(&worker->gc->job.grey);
}

void kgc_deque_overflow(struct kgc_worker *worker, struct kgc_task task)
{
	struct kgc_deque *deque = &worker->deque;
	size_t used = deque->top - deque->bottom;

	if (deque->bottom - deque->tasks > used / 8) {
		memmove(deque->tasks, deque->bottom, used * sizeof(task));
		deque->bottom = deque->tasks;
		deque->top = deque->tasks + used;
		*deque->top++ = task;
		return;
	}
	worker->tally.overflows++;
	put_off(worker, task);
}

/* The oldest tasks go, as they tend to lead to the most work. The only link of a list stays. */
void kgc_deque_share(struct kgc_worker *worker)
{
	struct kgc_deque *deque = &worker->deque;
	u32 count = min_t(size_t, (deque->top - deque->bottom + 1) / 2, KGC_SHARED_TASKS);

	if (!count || READ_ONCE(deque->nr_shared) ||
	    (deque->top - deque->bottom == 1 &&
	     deque->bottom->to - deque->bottom->from <= FEW_WORDS))
		return;
	spin_lock(&deque->lock);
	memcpy(deque->shared, deque->bottom, count * sizeof(*deque->shared));
	WRITE_ONCE(deque->nr_shared, count);
	spin_unlock(&deque->lock);
	deque->bottom += count;
}

static bool steal(struct kgc_worker *worker, struct kgc_deque *from)
{
	struct kgc_deque *deque = &worker->deque;
	u32 count;

	if (!READ_ONCE(from->nr_shared))
		return false;
	deque->bottom = deque->tasks;
	spin_lock(&from->lock);
	count = worker->gc->nr_workers > 2 ? (from->nr_shared + 1) / 2 : from->nr_shared;
	count = min_t(size_t, count, deque->end - deque->tasks);
	WRITE_ONCE(from->nr_shared, from->nr_shared - count);
	memcpy(deque->tasks, &from->shared[from->nr_shared], count * sizeof(*from->shared));
	spin_unlock(&from->lock);
	deque->top = deque->tasks + count;
	return count;
}

void kgc_deque_spill(struct kgc_worker *worker)
{
	struct kgc_deque *deque = &worker->deque;

	do {
		while (deque->top > deque->bottom)
			put_off(worker, *--deque->top);
	} while (steal(worker, deque));
}

static bool grey_changed(const struct kgc_worker *worker)
{
	return atomic_read(&worker->gc->job.grey) != worker->tracer.grey_seen;
}

/* A worker counts as active before it takes anything, or the others could end without that work. */
static bool try_rejoin(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	for (u32 i = 1; i <= gc->nr_allocated; i++) {
		struct kgc_deque *victim = &gc->workers[(worker->id + i) % gc->nr_allocated]->deque;

		if (!READ_ONCE(victim->nr_shared) && !grey_changed(worker))
			continue;
		if (!atomic_inc_not_zero(&gc->job.active))
			return false;
		if (steal(worker, victim) || grey_changed(worker))
			return true;
		atomic_dec_return(&gc->job.active);
	}
	return false;
}

/*
 * For an active worker whose own tasks are done. A worker goes idle only with nothing on offer and
 * no card of its own making left grey, so when none is active the tracing is complete.
 */
bool kgc_deque_find_work(struct kgc_worker *worker)
{
	struct kgc_job *job = &worker->gc->job;
	bool found = false;
	u32 phase;

	if (steal(worker, &worker->deque) || grey_changed(worker))
		return true;
	phase = kgc_worker_enter(worker, KGC_PHASE_TERMINATION);
	if (!atomic_dec_return(&job->active))
		return false;

	atomic_inc(&job->hungry);
	for (u32 round = 0; !found && atomic_read_acquire(&job->active); round++) {
		if (kgc_os_killed())
			kgc_job_fail(worker->gc, -EINTR);
		if (kgc_job_stopped(worker->gc))
			break;
		found = try_rejoin(worker);
		if (!found)
			kgc_os_relax(round);
	}
	atomic_dec(&job->hungry);
	kgc_worker_count(worker, found);
	kgc_worker_enter(worker, phase);
	return found;
}
