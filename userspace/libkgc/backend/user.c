// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The back end that runs the collector inside the process. Its calls stand in for the ioctls. */
#include "base/error.h"
#include "base/variable.h"
#include "libkgc/backend/backend.h"
#include "libkgc/backend/timer.h"
#include "platform/os.h"

#include <errno.h>
#include <linux/err.h>
#include <sched.h>
#include <sys/mman.h>

struct user {
	struct lk_backend backend;
	struct lk_timer timer;
	struct kgc_os os;
};

static struct user *user_of(struct lk_backend *backend)
{
	return (struct user *)backend;
}

static struct kgc_os *os_of(struct lk_backend *backend)
{
	return &user_of(backend)->os;
}

static int call_collector(struct kgc_gc *gc, unsigned long request, void *arg)
{
	switch (request) {
	case KGC_IOC_ADD_KIND:
		return kgc_gc_add_kind(gc, arg);
	case KGC_IOC_REFILL:
		return kgc_gc_refill(gc, arg);
	case KGC_IOC_PAUSE:
		return kgc_gc_pause(gc, arg);
	case KGC_IOC_RESUME:
		return kgc_gc_resume(gc, arg);
	case KGC_IOC_ABORT:
		return kgc_gc_abort(gc, arg);
	case KGC_IOC_EVENTS:
		return kgc_gc_events(gc, arg);
	case KGC_IOC_SWEEP:
		return kgc_gc_sweep(gc, arg);
	case KGC_IOC_EXTEND:
		return kgc_gc_extend(gc, arg);
	case KGC_IOC_WALK:
		return kgc_gc_walk(gc, arg);
	case KGC_IOC_WALK_MORE:
		return kgc_gc_walk_more(gc, arg);
	default:
		return -EOPNOTSUPP;
	}
}

static int user_call(struct lk_backend *backend, unsigned long request, void *arg)
{
	bool pausing = request == KGC_IOC_PAUSE || request == KGC_IOC_RESUME;
	struct kgc_os *os = os_of(backend);
	int error;

	if (request == KGC_IOC_SET)
		return kgc_gc_set(os->gc, arg);
	if (request == KGC_IOC_MEMORY)
		return kgc_gc_memory(os->gc, arg);
	if (request == KGC_IOC_STOPPED) {
		lk_owner_stopped(os, arg);
		return 0;
	}
	if (request == KGC_IOC_FAILED) {
		lk_owner_failed(os);
		return 0;
	}
	if (request == KGC_IOC_DONATE) {
		if (((struct kgc_ioc_plain *)arg)->flags & KGC_DONATE_DISMISS)
			lk_gang_dismiss(&os->gang);
		else
			lk_gang_work(&os->gang);
		return 0;
	}

	lk_mutex_lock(&os->lock);
	if (request == KGC_IOC_PAUSE) {
		lk_tracker_check(os);
		lk_pins_before_pause(os);
	}
	lk_store_release(&os->gang.in_pause, pausing);
	error = call_collector(os->gc, request, arg);
	lk_owner_note_allocation(os);
	if (!error && request == KGC_IOC_REFILL)
		lk_harvest_disarm(os, arg);
	lk_store(&os->gang.in_pause, false);
	lk_mutex_unlock(&os->lock);
	return error;
}

static void user_wait(struct lk_backend *backend, unsigned int ms)
{
	struct kgc_os *os = os_of(backend);
	unsigned int wants = lk_load_acquire(&os->wants);

	if (!lk_load(&os->status->wanted))
		lk_futex_wait(&os->wants, wants, ms);
}

static void user_show(struct lk_backend *backend, struct lk_panel *panel)
{
	os_of(backend)->panel = panel;
}

static void user_want(struct lk_backend *backend, uint64_t bits)
{
	kgc_gc_want(os_of(backend)->gc, bits);
}

static void user_paused(struct lk_backend *backend, bool may_spawn)
{
	struct kgc_os *os = os_of(backend);

	lk_mutex_lock(&os->lock);
	lk_pins_after_pause(os);
	lk_harvest_tidy(os);
	lk_mutex_unlock(&os->lock);
	lk_timer_arm(&user_of(backend)->timer, may_spawn);
}

static const char *user_notice(struct lk_backend *backend)
{
	const struct kgc_os *os = os_of(backend);

	if (*os->tracker.notice)
		return os->tracker.notice;
	return os->pins.holder ? os->pins.notice : NULL;
}

static void user_idle(struct lk_backend *backend)
{
	lk_timer_cancel(&user_of(backend)->timer);
}

static void user_fork_prepare(struct lk_backend *backend)
{
	struct kgc_os *os = os_of(backend);

	lk_mutex_lock(&os->lock);
	kgc_gc_fork_prepare(os->gc);
}

static void user_fork_parent(struct lk_backend *backend)
{
	struct kgc_os *os = os_of(backend);

	kgc_gc_fork_parent(os->gc);
	lk_mutex_unlock(&os->lock);
}

static int user_fork_child(struct lk_backend *backend, bool prepared)
{
	struct lk_timer *timer = &user_of(backend)->timer;
	struct kgc_os *os = os_of(backend);

	os->gang = (struct lk_gang){};
	*timer = (struct lk_timer){ .os = os, .enabled = timer->enabled };
	os->lock = (struct lk_mutex){};
	if (prepared) {
		kgc_gc_fork_child(os->gc);
		lk_tracker_close(&os->tracker);
		lk_pins_close(&os->pins);
	} else {
		lk_arena_salvage(&os->arena);
		kgc_gc_fork_unprepared(os->gc);
	}
	/* Through the inherited descriptor, a scan would clear the parent's record of writes. */
	os->tracker.pagemap = (struct lk_file){};
	os->tracker.faults = (struct lk_file){};
	lk_tracker_check(os);
	if (os->tracker.lost)
		lk_store(&os->status->tracked, 0);
	lk_pins_open(os);
	return 0;
}

static void user_destroy(struct lk_backend *backend)
{
	struct kgc_os *os = os_of(backend);

	if (os->gc)
		kgc_gc_destroy(os->gc);
	lk_tracker_close(&os->tracker);
	lk_pins_close(&os->pins);
	lk_range_unmap(os->status, os->base);
	lk_arena_destroy(&os->arena);
	munmap(backend, sizeof(struct user));
}

static unsigned int default_workers(void)
{
	cpu_set_t cpus;

	/* This fails only where there are more CPUs than the set has room for. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > KGC_MAX_DEFAULT_WORKERS)
		return KGC_MAX_DEFAULT_WORKERS;
	return CPU_COUNT(&cpus);
}

static int start_collector(struct kgc_os *os, const struct kgc_ioc_create *arg)
{
	struct kgc_gc_params params = {
		.os = os,
		.status = os->status,
		.base = os->base,
		.reserved = os->reserved,
		.flags = arg->flags,
		.root_tags = kgc_gc_root_tags(arg),
		.workers = default_workers(),
	};
	struct kgc_gc *gc;

	gc = kgc_gc_create(&params);
	if (IS_ERR(gc))
		return (int)PTR_ERR(gc);
	os->gc = gc;
	lk_tracker_check(os);
	lk_pins_open(os);
	return 0;
}

static int user_create(struct kgc_ioc_create *arg, struct lk_backend **backend)
{
	struct kgc_os *os;
	struct user *user;
	bool trim = true;
	int error;

	error = lk_read_switch("KGC_TRIM", &trim);
	if (error)
		return error;
	user = lk_map(sizeof(*user));
	if (!user)
		return lk_no_memory();
	if (lk_map_at(arg->base + arg->reserved, KGC_WINDOW_SIZE(0))) {
		munmap(user, sizeof(*user));
		return lk_no_memory();
	}
	os = &user->os;
	user->backend.ops = &lk_user_backend;
	os->base = arg->base;
	os->reserved = arg->reserved;
	os->moving = arg->flags & KGC_HEAP_MOVING;
	os->status = (void *)(uintptr_t)(arg->base + arg->reserved);
	user->timer = (struct lk_timer){ .os = os, .enabled = trim };

	error = start_collector(os, arg);
	if (error) {
		user_destroy(&user->backend);
		return lk_fail_to(error, "create a heap");
	}
	*backend = &user->backend;
	return 0;
}

const struct lk_backend_ops lk_user_backend = {
	.name = "user",
	.create = user_create,
	.destroy = user_destroy,
	.call = user_call,
	.wait = user_wait,
	.show = user_show,
	.want = user_want,
	.paused = user_paused,
	.notice = user_notice,
	.idle = user_idle,
	.fork_prepare = user_fork_prepare,
	.fork_parent = user_fork_parent,
	.fork_child = user_fork_child,
};
