// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The files are opened afresh for each look, so that a process can be moved, and holds one descriptor
 * and not five for each ancestor. That one shows whether it has put itself under a seccomp filter,
 * which might kill it for an open(): then there are no more looks.
 */
#include "base/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOUNTS "/sys/fs/cgroup"
/* Cgroup v1 has no word for "no limit", only a huge number. */
#define UNLIMITED (1ULL << 62)

/* The files of one version of cgroups. */
static const struct version {
	const char *limits[2];
	enum kgc_memory_source sources[2];
	const char *usage;
	const char *caches[3];
	const char *quota;
	const char *period; /* unless it follows the quota */
} v1 = {
	.limits = { "memory.limit_in_bytes" },
	.sources = { KGC_MEMORY_V1 },
	.usage = "memory.usage_in_bytes",
	.caches = { "\ntotal_inactive_file ", "\ntotal_active_file " },
	.quota = "cpu.cfs_quota_us",
	.period = "cpu.cfs_period_us",
}, v2 = {
	.limits = { "memory.max", "memory.high" },
	.sources = { KGC_MEMORY_MAX, KGC_MEMORY_HIGH },
	.usage = "memory.current",
	.caches = { "\ninactive_file ", "\nactive_file ", "\nslab_reclaimable " },
	.quota = "cpu.max",
};

/* One cgroup. Its directory is the first @length bytes of the container's path. */
struct level {
	struct lk_container *container;
	const struct version *version;
	size_t length;
};

/* Not open() and the like, where the thread could be cancelled with a lock held. */
static int open_path(const char *path)
{
	return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* These two give "" for what cannot be read. */
static const char *read_fd(int fd, char *text, size_t size)
{
	long length = fd < 0 ? 0 : syscall(SYS_pread64, fd, text, size - 1, 0L);

	text[MAX(length, 0)] = '\0';
	return text;
}

static const char *read_path(const char *path, char *text, size_t size)
{
	int fd = open_path(path);

	read_fd(fd, text, size);
	if (fd >= 0)
		syscall(SYS_close, fd);
	return text;
}

static const char *read_file(const struct level *level, const char *name)
{
	struct lk_container *container = level->container;

	snprintf(container->path + level->length, sizeof(container->path) - level->length, "/%s",
		 name);
	return read_path(container->path, container->text, sizeof(container->text));
}

static uint64_t field(const char *text, const char *name)
{
	const char *found = name ? strstr(text, name) : NULL;

	return found ? strtoull(found + strlen(name), NULL, 10) : 0;
}

/* "max", -1 and a missing file all mean that there is none. */
static uint64_t limit_in(const char *text)
{
	return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : UNLIMITED;
}

static void offer(struct lk_allowance *allowance, enum kgc_memory_source source, uint64_t limit,
		  uint64_t charged)
{
	if (allowance->source &&
	    (int64_t)(allowance->limit - allowance->charged) <= (int64_t)(limit - charged))
		return;
	allowance->source = source;
	allowance->limit = limit;
	allowance->charged = charged;
}

static uint64_t charged_to(const struct level *level)
{
	uint64_t usage = field(read_file(level, level->version->usage), "");
	const char *stat = read_file(level, "memory.stat");

	for (size_t i = 0; i < 3; i++)
		usage -= MIN(usage, field(stat, level->version->caches[i]));
	return usage;
}

static void look_at_memory(const struct level *level, struct lk_allowance *allowance)
{
	const struct version *version = level->version;

	for (size_t i = 0; i < 2 && version->limits[i]; i++) {
		uint64_t limit = limit_in(read_file(level, version->limits[i]));

		if (limit < UNLIMITED)
			offer(allowance, version->sources[i], limit, charged_to(level));
	}
}

/* Rounded down: one worker more would use up the period's quota, and the pause would wait. */
static void look_at_quota(const struct level *level, struct lk_allowance *allowance)
{
	const struct version *version = level->version;
	const char *text = read_file(level, version->quota);
	uint64_t quota = limit_in(text), period;

	if (quota >= UNLIMITED)
		return;
	period = version->period ? field(read_file(level, version->period), "") : field(text, " ");
	if (period)
		allowance->cpus = MIN(allowance->cpus, MAX(quota / period, 1));
}

/* The path in a line "ID:CONTROLLER,...:PATH" that lists @controller, which may be "" for v2. */
static const char *find_path(const char *line, const char *controller)
{
	size_t length = strlen(controller);

	while ((line = strchr(line, ':'))) {
		const char *end = line + 1 + strcspn(line + 1, ":\n");

		for (; *end == ':' && line < end; line += 1 + strcspn(line + 1, ",:")) {
			if (strcspn(line + 1, ",:") == length &&
			    !strncmp(line + 1, controller, length))
				return end + 1;
		}
		line = strchrnul(end, '\n');
	}
	return NULL;
}

/* A container with no cgroup namespace has its own group at the mount point, so that is read too. */
static void climb(struct lk_container *container, const char *controller,
		  void (*look)(const struct level *level, struct lk_allowance *allowance),
		  struct lk_allowance *allowance)
{
	const char *path = find_path(container->cgroups, controller);
	struct level level = { .container = container, .version = path ? &v1 : &v2 };
	size_t top;

	top = snprintf(container->path, sizeof(container->path), path ? MOUNTS "/%s" : MOUNTS,
		       controller);
	path = path ?: find_path(container->cgroups, "");
	/* A group outside the namespace is not below any that can be seen. */
	if (!path || (!strncmp(path, "/..", 3) && strchr("/\n", path[3])))
		return;
	level.length = top + MIN(strcspn(path, "\n"), sizeof(container->path) - top - NAME_MAX);
	memcpy(container->path + top, path, level.length - top);
	level.length -= container->path[level.length - 1] == '/';
	for (;;) {
		look(&level, allowance);
		if (level.length <= top)
			return;
		while (--level.length > top && container->path[level.length] != '/')
			;
	}
}

/* The caller's. The status file shows the main thread's. */
static long seccomp_mode(void)
{
	return syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L);
}

/* Leaves the file in the container's text. */
static bool read_status(struct lk_container *container)
{
	uint64_t filters;
	int fd;

	if (container->sealed)
		return false;
	fd = lk_file_fd(&container->status);
	/* With the descriptor closed, only a thread with no filter at all is known to be safe. */
	if (fd < 0 && (!container->filters || !seccomp_mode()))
		fd = lk_file_adopt(&container->status, open_path("/proc/self/status"));
	if (!*read_fd(fd, container->text, sizeof(container->text)))
		return false;
	filters = 1 + field(container->text, "\nSeccomp:") +
		  field(container->text, "\nSeccomp_filters:");
	container->filters = container->filters ?: filters;
	container->sealed = filters != container->filters;
	return !container->sealed && (filters > 1 || !seccomp_mode());
}

static void look(struct lk_container *container, struct lk_allowance *allowance)
{
	char *text = container->text;
	uint64_t total;
	cpu_set_t cpus;

	*allowance = (struct lk_allowance){
		/* The main thread's, as a runtime may bind the others to one CPU each. */
		.cpus = sched_getaffinity(getpid(), sizeof(cpus), &cpus) ? CPU_SETSIZE :
									   CPU_COUNT(&cpus),
		.resident = field(text, "\nVmRSS:") << 10,
		.peak_resident = field(text, "\nVmHWM:") << 10,
	};
	read_path("/proc/meminfo", text, sizeof(container->text));
	total = field(text, "MemTotal:") << 10;
	if (strstr(text, "\nMemAvailable:"))
		offer(allowance, KGC_MEMORY_MACHINE, total,
		      total - MIN(total, field(text, "\nMemAvailable:") << 10));
	read_path("/proc/self/cgroup", container->cgroups, sizeof(container->cgroups));
	climb(container, "memory", look_at_memory, allowance);
	climb(container, "cpu", look_at_quota, allowance);
}

bool lk_container_look(struct lk_container *container, struct lk_allowance *allowance)
{
	int saved = errno;
	bool allowed = read_status(container);

	if (allowed)
		look(container, allowance);
	errno = saved;
	return allowed;
}

/* The inherited descriptor shows the parent, whose filters the child has. It may add its own next. */
void lk_container_forked(struct lk_container *container, bool own_table)
{
	int saved = errno;

	container->sealed |= !read_status(container);
	if (own_table)
		lk_file_close(&container->status);
	container->status = (struct lk_file){};
	if (!container->sealed)
		lk_file_adopt(&container->status, open_path("/proc/self/status"));
	errno = saved;
}
