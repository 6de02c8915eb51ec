// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A worker's memory, clock and figures. */
#include "gc/base/status.h"
#include "gc/work/deque.h"
#include "gc/work/worker.h"

/* Worker 0 works alone for this many polls: waking the gang costs about as much. */
#define POLLS_ALONE 8

static struct kgc_worker *make_worker(struct kgc_gc *gc, u32 id)
{
	struct kgc_worker *worker = kgc_os_alloc(gc->os, sizeof(*worker));

	if (!worker)
		return NULL;
	worker->gc = gc;
	worker->id = id;
	worker->phase = KGC_NO_PHASE;
	worker->copier.random = id + 1;
	spin_lock_init(&worker->deque.lock);
	for (u32 i = 0; i < KGC_NR_REF_TYPES; i++)
		kgc_bag_init(&worker->tracer.found[i]);
	kgc_bag_init(&worker->tracer.preserved);
	kgc_bag_init(&worker->tracer.callbacks);
	kgc_bag_init(&worker->share);
	return worker;
}

/* A deque that cannot have the size asked for keeps the one that it has. */
static bool size_deque(struct kgc_gc *gc, struct kgc_deque *deque)
{
	size_t size = kgc_option(gc->status, KGC_OPT_MARK_STACK);
	struct kgc_task *tasks;

	if (deque->tasks && deque->end - deque->tasks == size)
		return true;
	tasks = kgc_os_alloc(gc->os, size * sizeof(*tasks));
	if (!tasks)
		return deque->tasks;
	kgc_os_free(deque->tasks);
	deque->tasks = tasks;
	deque->top = tasks;
	deque->bottom = tasks;
	deque->end = tasks + size;
	return true;
}

/* Returns how many are ready, which is fewer than @wanted if memory is short. */
int kgc_workers_prepare(struct kgc_gc *gc, u32 wanted)
{
	for (u32 id = 0; id < wanted; id++) {
		struct kgc_worker *worker = gc->workers[id] ?: make_worker(gc, id);

		if (!worker)
			return id;
		if (!size_deque(gc, &worker->deque)) {
			kgc_os_free(worker);
			return id;
		}
		gc->workers[id] = worker;
		gc->nr_allocated = max(gc->nr_allocated, id + 1);
	}
	return wanted;
}

static void drop_work(struct kgc_worker *worker)
{
	kgc_deque_empty(&worker->deque);
	worker->tracer.claim.owed = false;
	for (u32 i = 0; i < KGC_NR_REF_TYPES; i++)
		kgc_bag_clear(&worker->tracer.found[i]);
	kgc_bag_clear(&worker->tracer.preserved);
	kgc_bag_clear(&worker->tracer.callbacks);
	kgc_bag_clear(&worker->share);
}

void kgc_workers_reset(struct kgc_gc *gc)
{
	for (u32 id = 0; id < gc->nr_allocated; id++) {
		struct kgc_worker *worker = gc->workers[id];

		drop_work(worker);
		worker->tracer.marking = gc->progress.marking;
		memset(&worker->tally, 0, sizeof(worker->tally));
		memset(worker->timings, 0, sizeof(worker->timings));
	}
}

void kgc_workers_destroy(struct kgc_gc *gc)
{
	for (u32 id = 0; id < gc->nr_allocated; id++) {
		drop_work(gc->workers[id]);
		kgc_os_free(gc->workers[id]->deque.tasks);
		kgc_os_free(gc->workers[id]);
	}
}

u32 kgc_worker_enter(struct kgc_worker *worker, u32 phase)
{
	u32 left = worker->phase;
	u64 now;

	/* The marker's time is not divided into phases. */
	if (phase == left || kgc_worker_is_concurrent(worker))
		return left;
	now = ktime_get_ns();
	worker->timings[left].ns += now - worker->phase_start;
	if (!worker->timings[phase].start_ns)
		worker->timings[phase].start_ns = now;
	worker->phase = phase;
	worker->phase_start = now;
	return left;
}

bool kgc_worker_poll(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;

	cond_resched();
	if (kgc_os_killed())
		kgc_job_fail(gc, -EINTR);
	if (gc->job.deadline_ns && ktime_get_ns() > gc->job.deadline_ns)
		kgc_job_fail(gc, -EAGAIN);
	if (kgc_job_stopped(gc))
		return false;

	worker->credit = KGC_POLL_EFFORT;
	if (!worker->id && ++gc->job.polls == POLLS_ALONE)
		kgc_job_recruit(gc);
	if (atomic_read(&gc->job.hungry))
		kgc_deque_share(worker);
	return true;
}

void kgc_workers_tally(const struct kgc_gc *gc, struct kgc_tally *sum)
{
	*sum = (struct kgc_tally){};
	for (u32 id = 0; id < gc->nr_workers; id++) {
		const struct kgc_tally *tally = &gc->workers[id]->tally;

		sum->written_cards += tally->written_cards;
		sum->overflows += tally->overflows;
		sum->copied_bytes += tally->copied_bytes;
		sum->wasted_bytes += tally->wasted_bytes;
		sum->failed_copies += tally->failed_copies;
		sum->links_cleared += tally->links_cleared;
		sum->table_slots_cleared += tally->table_slots_cleared;
		sum->finalizers_ready += tally->finalizers_ready;
		for (u32 type = 0; type < KGC_NR_REF_TYPES; type++)
			sum->cleared[type] += tally->cleared[type];
	}
}
