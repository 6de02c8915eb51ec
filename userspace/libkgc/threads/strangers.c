// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Threads that the runtime knows, and that are not attached. They hold no run and never defer a stop,
 * so a summons parks them wherever they are. They are named afresh for each stop.
 */
#include "base/error.h"
#include "libkgc/threads/process.h"
#include "libkgc/threads/threads.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#define LOOK_MS 10

/* Under the world lock. A stranger's record may be reused once it is parked, so it waits on these. */
static struct lk_world *stopping;
static unsigned int restarts;

static int compare(const void *left, const void *right)
{
	pthread_t a = *(const pthread_t *)left, b = *(const pthread_t *)right;

	return (a > b) - (a < b);
}

static struct lk_stranger *find(const struct lk_world *world, pthread_t id)
{
	return bsearch(&id, world->strangers.data,
		       lk_vec_len(&world->strangers, struct lk_stranger),
		       sizeof(struct lk_stranger), compare);
}

int kgc_stop_too(struct kgc_heap *heap, pthread_t thread)
{
	struct lk_world *world = lk_world_of(heap);
	struct lk_stranger stranger = { .id = thread };
	clockid_t clock;

	if (!lk_locks_held || !world->naming)
		return lk_fail(-EINVAL, "%s() is only for kgc_hooks.lock", __func__);
	if (pthread_getcpuclockid(thread, &clock))
		return lk_fail(-ESRCH, "cannot stop a thread that has ended");
	/* That is the one way to another thread's id, and the kernel's encoding of it. */
	stranger.tid = ~(clock >> 3);
	if (thread == pthread_self() || lk_vec_push(&world->strangers, stranger))
		return 0;
	world->naming_error = -ENOMEM;
	return lk_no_memory();
}

void lk_sort_strangers(struct lk_world *world)
{
	struct lk_stranger *all = world->strangers.data, *stranger;
	size_t count = lk_vec_len(&world->strangers, *all), kept = 0;

	if (!count)
		return;
	qsort(all, count, sizeof(*all), compare);
	for (size_t i = 0; i < count; i++) {
		if (!kept || all[kept - 1].id != all[i].id)
			all[kept++] = all[i];
	}
	world->strangers.used = kept * sizeof(*all);
	for (struct lk_thread *thread = world->threads; thread; thread = thread->next) {
		stranger = find(world, thread->id);
		if (stranger && stranger->tid == thread->tid)
			stranger->tid = 0;
	}
}

static void park(uintptr_t sp, void *arg)
{
	struct lk_world *world = lk_load_acquire(&stopping);
	struct lk_stranger *self = find(world, pthread_self());
	unsigned int seen = lk_load(&restarts);

	self->context = (struct lk_context){ .sp = sp };
	lk_find_signal_stack(&self->context);
	lk_store_release(&self->state, LK_PARKED);
	lk_futex_wake(&self->state, 1);
	while (lk_load_acquire(&restarts) == seen)
		lk_futex_wait(&restarts, seen, 0);
}

static void park_in_handler(void)
{
	int saved = errno;

	lk_with_registers(park, NULL);
	errno = saved;
}

static bool is_gone(const struct lk_stranger *stranger)
{
	return tgkill(lk_pid, stranger->tid, 0) && errno == ESRCH;
}

static int summon(struct lk_stranger *stranger)
{
	stranger->state = LK_ASKED;
	while (!lk_summon(stranger->tid, LK_SUMMON_STRANGER, park_in_handler)) {
		if (errno != EAGAIN) {
			stranger->state = LK_RUNNING;
			return is_gone(stranger) ?
				       0 :
				       lk_fail(-EPERM, "cannot signal thread %d to stop",
					       stranger->tid);
		}
		lk_sleep_us(100);
	}
	return 0;
}

int lk_stop_strangers(struct lk_world *world)
{
	struct lk_stranger *stranger;
	int error = 0;

	lk_store_release(&stopping, world);
	lk_vec_for_each(stranger, &world->strangers) {
		if (stranger->tid)
			error = summon(stranger) ?: error;
	}
	lk_vec_for_each(stranger, &world->strangers) {
		while (lk_load_acquire(&stranger->state) == LK_ASKED) {
			lk_futex_wait(&stranger->state, LK_ASKED, LOOK_MS);
			if (lk_load(&stranger->state) == LK_ASKED && is_gone(stranger))
				stranger->state = LK_RUNNING;
		}
	}
	return error;
}

void lk_restart_strangers(const struct lk_world *world)
{
	if (!world->strangers.used)
		return;
	lk_add(&restarts, 1);
	lk_futex_wake(&restarts, INT_MAX);
}
