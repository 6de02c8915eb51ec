// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The thread that gives empty chunks back after a pause. It ends when there are none left. Where
 * there can be no thread, the pauses do it.
 */
#include "libkgc/backend/timer.h"
#include "platform/os.h"

static bool sleep_unless_cancelled(struct lk_timer *timer)
{
	uint64_t now = lk_now_ns(), deadline = now + KGC_TRIM_MS * 1000000ULL;

	for (; now < deadline && !lk_load(&timer->cancelled); now = lk_now_ns())
		lk_futex_wait(&timer->cancelled, 0, (deadline - now) / 1000000 + 1);
	return !lk_load(&timer->cancelled);
}

static void *run(void *arg)
{
	struct lk_timer *timer = arg;
	struct kgc_os *os = timer->os;
	bool again = true;

	while (again) {
		again = sleep_unless_cancelled(timer);
		lk_mutex_lock(&os->lock);
		again = again && kgc_gc_trim(os->gc);
		timer->armed = again;
		lk_mutex_unlock(&os->lock);
	}
	lk_add(&timer->nr_threads, -1);
	return NULL;
}

static void trim_if_due(struct lk_timer *timer)
{
	uint64_t now = lk_now_ns();

	if (now - timer->trimmed_ns < KGC_TRIM_MS * 1000000ULL)
		return;
	timer->trimmed_ns = now;
	kgc_gc_trim(timer->os->gc);
}

void lk_timer_arm(struct lk_timer *timer, bool may_spawn)
{
	struct kgc_os *os = timer->os;

	lk_mutex_lock(&os->lock);
	if (timer->enabled && !timer->armed) {
		timer->armed = may_spawn && !lk_spawn(run, timer, "kgc-trim");
		lk_add(&timer->nr_threads, timer->armed);
		if (!timer->armed)
			trim_if_due(timer);
	}
	lk_mutex_unlock(&os->lock);
}

void lk_timer_cancel(struct lk_timer *timer)
{
	if (!lk_load_acquire(&timer->nr_threads))
		return;
	lk_store(&timer->cancelled, 1);
	lk_futex_wake(&timer->cancelled, 1);
	while (lk_load_acquire(&timer->nr_threads))
		lk_sleep_us(50);
	lk_store(&timer->cancelled, 0);
}
