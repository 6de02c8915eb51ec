/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The memory and the CPUs that this process's cgroups, and the machine, leave it. */
#ifndef BASE_CONTAINER_H
#define BASE_CONTAINER_H

#include "base/sys.h"

#include <kgc/report.h>
#include <limits.h>

/**
 * struct lk_allowance - the process's surroundings at one moment
 * @source: of the limit that leaves least; KGC_MEMORY_NONE if none could be read
 * @limit: that limit
 * @charged: what counts against it and cannot be dropped
 * @cpus: the whole CPUs that it can keep busy, at least 1
 * @resident: the process's own pages
 * @peak_resident: the most that it has had
 */
struct lk_allowance {
	enum kgc_memory_source source;
	uint64_t limit;
	uint64_t charged;
	uint64_t cpus;
	uint64_t resident;
	uint64_t peak_resident;
};

/* The buffers are here because a runtime may allocate on a small stack. */
struct lk_container {
	struct lk_file status;
	uint64_t filters; /* one more than the seccomp filters at the start, or 0 */
	bool sealed; /* another has come since */
	char text[4096];
	char cgroups[4096];
	char path[PATH_MAX];
};

/* Returns false once the process has a new seccomp filter. These two leave errno alone. */
bool lk_container_look(struct lk_container *container, struct lk_allowance *allowance);
/* In a new process. @own_table says that it does not share its parent's descriptors. */
void lk_container_forked(struct lk_container *container, bool own_table);

#endif
