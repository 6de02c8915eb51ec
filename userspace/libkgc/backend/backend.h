/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two places where the collector can run. Both speak the ioctl contract. */
#ifndef LIBKGC_BACKEND_BACKEND_H
#define LIBKGC_BACKEND_BACKEND_H

#include <kgc/ioctl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

struct lk_panel;

struct lk_backend {
	const struct lk_backend_ops *ops;
};

/**
 * struct lk_backend_ops - a back end; results are 0 or a negative errno
 * @name: as in $KGC_BACKEND
 * @create: takes over the free range that @arg describes
 * @destroy: ends the heap and unmaps it
 * @call: an ioctl of the heap file
 * @wait: sleeps until kgc_status.wanted is not 0, or for about @ms
 * @show: optional, as the module speaks for itself; it is to keep the history and events of @panel
 * @want: with @show; sets KGC_WANT_* bits for kgcctl
 * @paused: optional; the world runs again after a pause. It starts a thread only if @may_spawn.
 * @notice: optional; what the user ought to know about the heap's speed, or NULL
 * @idle: optional; no thread is attached any more, so the back end's own must end
 * @fork_prepare: optional
 * @fork_parent: optional
 * @fork_child: makes the child's copy of the heap its own. Unless it was @prepared, the back end's
 *	threads may have been at work, and the parent may share the table of descriptors.
 */
struct lk_backend_ops {
	const char *name;
	int (*create)(struct kgc_ioc_create *arg, struct lk_backend **backend);
	void (*destroy)(struct lk_backend *backend);
	int (*call)(struct lk_backend *backend, unsigned long request, void *arg);
	void (*wait)(struct lk_backend *backend, unsigned int ms);
	void (*show)(struct lk_backend *backend, struct lk_panel *panel);
	void (*want)(struct lk_backend *backend, uint64_t bits);
	void (*paused)(struct lk_backend *backend, bool may_spawn);
	const char *(*notice)(struct lk_backend *backend);
	void (*idle)(struct lk_backend *backend);
	void (*fork_prepare)(struct lk_backend *backend);
	void (*fork_parent)(struct lk_backend *backend);
	int (*fork_child)(struct lk_backend *backend, bool prepared);
};

extern const struct lk_backend_ops lk_kernel_backend, lk_user_backend;

/* Unmaps what kgc_status.mapped covers. */
static inline void lk_range_unmap(const struct kgc_status *status, uintptr_t base)
{
	uint64_t mapped = status->mapped;

	if (mapped)
		munmap((void *)base, mapped);
	munmap((void *)status, KGC_WINDOW_SIZE(mapped));
}

#endif
