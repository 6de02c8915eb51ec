// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The two descriptors that the harvest needs. They are opened as early as can be, because they go on
 * working after a chroot, a change of user or a filter on open() would refuse them.
 */
#include "base/release.h"
#include "base/tools.h"
#include "platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.7's interface, under names that do not clash with newer headers. */
#define FEATURE_WP_UNPOPULATED (1 << 13)
#define FEATURE_WP_ASYNC (1 << 15)

/* This needs no privilege, and asynchronous faults are resolved for system calls too. */
#define FAULT_FLAGS (O_CLOEXEC | UFFD_USER_MODE_ONLY)

#define ALLOW_FAULTS "allow the userfaultfd system call or /dev/userfaultfd"

/* Returns false. A shortage may pass, and until then every page reads as written. */
static bool fail(struct lk_tracker *tracker, int error, const char *what, const char *remedy)
{
	bool passing = error == EMFILE || error == ENFILE || error == ENOMEM;

	/* A child that holds our last descriptor keeps the heap registered with that one. */
	if (error == EBUSY)
		return false;
	snprintf(
		tracker->notice, sizeof(tracker->notice),
		"writes are not tracked, so every pause reads the whole heap: %s (%s); %s, or use the kgc module",
		what, strerrordesc_np(error) ?: "?",
		passing ? "leave two descriptors free" : remedy);
	if (!passing) {
		lk_store(&tracker->lost, true);
		lk_tracker_close(tracker);
	}
	return false;
}

static int open_path(const char *path)
{
	return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* Unlike /proc/self, this still works when the main thread has exited. */
static bool open_pagemap(struct lk_tracker *tracker)
{
	int fd;

	lk_store(&tracker->pagemap.fd, 0);
	fd = lk_file_adopt(&tracker->pagemap, open_path("/proc/thread-self/pagemap"));
	/* To be dumpable for just this call would let the user's other processes in meanwhile. */
	if (fd == -EACCES && prctl(PR_GET_DUMPABLE) != 1)
		return fail(
			tracker, -fd,
			"a process forked after setuid(), or not dumpable, may not open its pagemap",
			"start the program as its user");
	return fd >= 0 ||
	       fail(tracker, -fd, "/proc/self/pagemap cannot be opened", "keep /proc mounted");
}

/* A container can be given the device without a change to its seccomp profile. */
static int new_userfaultfd(void)
{
	int fd = syscall(SYS_userfaultfd, FAULT_FLAGS), error = errno, device;

	if (fd >= 0)
		return fd;
	device = open_path("/dev/userfaultfd");
	if (device >= 0) {
		fd = ioctl(device, USERFAULTFD_IOC_NEW, FAULT_FLAGS);
		syscall(SYS_close, device);
	}
	errno = error;
	return fd;
}

static bool can_be_trusted(struct lk_tracker *tracker)
{
	if (lk_is_emulated())
		return fail(tracker, ENOSYS, "Valgrind lacks userfaultfd", "run without it");
	if (lk_scan_misses_writes())
		return fail(tracker, EOPNOTSUPP, "this kernel's PAGEMAP_SCAN can miss writes",
			    "run Linux 6.8.10 or later");
	return true;
}

static bool open_faults(struct lk_tracker *tracker)
{
	struct uffdio_api api = {
		.api = UFFD_API,
		.features = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED,
	};
	int fd = lk_file_adopt(&tracker->faults, new_userfaultfd()), error;

	if (fd < 0)
		return fail(tracker, -fd, "userfaultfd is refused", ALLOW_FAULTS);
	if (!ioctl(fd, UFFDIO_API, &api))
		return true;
	error = errno;
	lk_file_close(&tracker->faults);
	return fail(tracker, error, "userfaultfd has no asynchronous write-protection",
		    "run Linux 6.8.10 or later and allow ioctl");
}

static bool watch(int fd, uintptr_t start, size_t bytes)
{
	struct uffdio_register range = {
		.range = { start, bytes },
		.mode = UFFDIO_REGISTER_MODE_WP,
	};

	return !ioctl(fd, UFFDIO_REGISTER, &range);
}

static bool watch_all(struct kgc_os *os)
{
	struct lk_tracker *tracker = &os->tracker;

	lk_store_release(&tracker->epoch, tracker->epoch + 1);
	if (!os->status->mapped ||
	    (watch(tracker->faults.fd, os->base, os->status->mapped) && lk_harvest_works(os)))
		return true;
	return fail(tracker, errno, "the heap cannot be write-protected and scanned",
		    "allow ioctl");
}

void lk_tracker_check(struct kgc_os *os)
{
	struct lk_tracker *tracker = &os->tracker;

	if (tracker->lost || (lk_file_fd(&tracker->pagemap) < 0 && !open_pagemap(tracker)))
		return;
	if (lk_file_fd(&tracker->faults) < 0) {
		if ((!tracker->epoch && !can_be_trusted(tracker)) || !open_faults(tracker))
			return;
		lk_store(&tracker->suspect, true);
	}
	if (lk_load(&tracker->suspect))
		lk_store(&tracker->suspect, !watch_all(os));
}

/* A scan fails on what is not registered, so nothing is missed until the next check. */
void lk_tracker_extend(struct kgc_os *os, uintptr_t start, size_t bytes)
{
	int fd = lk_file_fd(&os->tracker.faults);

	if (fd < 0 || !watch(fd, start, bytes))
		lk_store(&os->tracker.suspect, true);
}

void lk_tracker_close(struct lk_tracker *tracker)
{
	lk_file_close(&tracker->faults);
	lk_file_close(&tracker->pagemap);
}
