// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cards from userfaultfd's asynchronous write-protection, read and re-armed by PAGEMAP_SCAN. A page
 * that was never armed reads as written.
 */
#include "os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.7's interface, under names that do not clash with newer headers. */
#define FEATURE_WP_UNPOPULATED (1 << 13)
#define FEATURE_WP_ASYNC (1 << 15)
#define SCAN_WP_MATCHING 0x1
#define SCAN_CHECK_WPASYNC 0x2
#define CATEGORY_WRITTEN 0x2

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t categories;
};

struct scan {
	uint64_t size;
	uint64_t flags;
	uint64_t start;
	uint64_t end;
	uint64_t walk_end;
	uint64_t regions;
	uint64_t max_regions;
	uint64_t max_pages;
	uint64_t inverted;
	uint64_t all_of;
	uint64_t any_of;
	uint64_t returned;
};

#define IOC_SCAN _IOWR('f', 16, struct scan)

#define WORD_BITS (CHAR_BIT * sizeof(long))
#define CHUNK_WORDS (KGC_CHUNK_PAGES / WORD_BITS)

static bool has(const unsigned long *pages, unsigned int page)
{
	return pages[page / WORD_BITS] >> page % WORD_BITS & 1;
}

/* The first of @pages from @page on, or KGC_CHUNK_PAGES. */
static unsigned int next_of(const unsigned long *pages, unsigned int page)
{
	for (; page < KGC_CHUNK_PAGES; page = (page | (WORD_BITS - 1)) + 1) {
		unsigned long rest = pages[page / WORD_BITS] >> page % WORD_BITS;

		if (rest)
			return page + __builtin_ctzl(rest);
	}
	return KGC_CHUNK_PAGES;
}

/* One past the last of @pages below @end; there is one. */
static unsigned int end_of(const unsigned long *pages, unsigned int end)
{
	while (!has(pages, end - 1))
		end--;
	return end;
}

/* Adds to @written the written pages from @first to @end, widened to the CPU's pages. */
static int scan(int pagemap, uintptr_t chunk, unsigned int first, unsigned int end, bool rearm,
		unsigned long *written)
{
	struct region regions[KGC_CHUNK_PAGES / 2 + 1];
	uint64_t cpu_page = getpagesize();
	struct scan arg = {
		.size = sizeof(arg),
		.flags = SCAN_CHECK_WPASYNC | (rearm ? SCAN_WP_MATCHING : 0),
		.start = (chunk + first * KGC_PAGE_SIZE) & -cpu_page,
		.end = (chunk + end * KGC_PAGE_SIZE + cpu_page - 1) & -cpu_page,
		.regions = (uintptr_t)regions,
		.max_regions = sizeof(regions) / sizeof(*regions),
		.all_of = CATEGORY_WRITTEN,
		.returned = CATEGORY_WRITTEN,
	};
	long count = syscall(SYS_ioctl, pagemap, IOC_SCAN, &arg);

	if (count < 0 || arg.walk_end != arg.end)
		return -EIO;
	for (struct region *region = regions; region < regions + count; region++) {
		for (uint64_t page = (region->start - chunk) >> KGC_PAGE_SHIFT;
		     page < (region->end - chunk) >> KGC_PAGE_SHIFT; page++)
			written[page / WORD_BITS] |= 1UL << page % WORD_BITS;
	}
	return 0;
}

/*
 * A page that is armed needlessly costs a fault, which is dearer than a system call. So look first,
 * and then re-arm the stretches between the written pages that are not wanted.
 */
static int harvest(int pagemap, uintptr_t chunk, const unsigned long *wanted,
		   unsigned long *written)
{
	unsigned long dirty[CHUNK_WORDS] = {}, spared[CHUNK_WORDS];
	unsigned int first = next_of(wanted, 0), end, i;
	int error;

	if (first == KGC_CHUNK_PAGES)
		return 0;
	end = end_of(wanted, KGC_CHUNK_PAGES);
	for (i = 0; i < CHUNK_WORDS; i++)
		spared[i] = ~wanted[i];
	if (next_of(spared, first) >= end)
		return scan(pagemap, chunk, first, end, true, written);

	error = scan(pagemap, chunk, first, end, false, dirty);
	for (i = 0; i < CHUNK_WORDS; i++) {
		spared[i] &= dirty[i];
		dirty[i] &= wanted[i];
	}
	for (first = next_of(dirty, 0); !error && first < KGC_CHUNK_PAGES;
	     first = next_of(dirty, end)) {
		end = next_of(spared, first);
		error = scan(pagemap, chunk, first, end_of(dirty, end), true, written);
	}
	return error;
}

static void all_written(unsigned long *written)
{
	memset(written, 0xff, CHUNK_WORDS * sizeof(*written));
}

int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written)
{
	struct lk_tracker *tracker = &os->tracker;
	unsigned int epoch = lk_load_acquire(&tracker->epoch);
	int pagemap;

	if (lk_load(&tracker->unsupported))
		return -EOPNOTSUPP;

	/* While the program runs, it may close descriptors; the next pause will mend that. */
	pagemap = lk_load_acquire(&os->gang.in_pause) ? lk_load(&tracker->pagemap.fd) :
							lk_file_fd(&tracker->pagemap);
	if (pagemap <= 0 || harvest(pagemap, os->base + index * KGC_CHUNK_SIZE, wanted, written) ||
	    (epoch > 1 && tracker->chunk_epochs[index] != epoch))
		all_written(written);
	tracker->chunk_epochs[index] = epoch;
	return 0;
}

static int start_tracking(struct kgc_os *os)
{
	struct uffdio_api api = {
		.api = UFFD_API,
		.features = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED,
	};
	struct uffdio_register range = {
		.range = { os->base, os->reserved },
		.mode = UFFDIO_REGISTER_MODE_WP,
	};
	struct lk_tracker *tracker = &os->tracker;
	int fd;

	/* This needs no privilege, and asynchronous faults are resolved for system calls too. */
	fd = lk_file_adopt(&tracker->faults,
			   syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
	if (fd < 0)
		return fd;
	if (ioctl(fd, UFFDIO_API, &api) || ioctl(fd, UFFDIO_REGISTER, &range)) {
		lk_file_close(&tracker->faults);
		return -EOPNOTSUPP;
	}
	lk_store_release(&tracker->epoch, tracker->epoch + 1);
	return 0;
}

static int open_pagemap(struct lk_tracker *tracker)
{
	/* Unlike /proc/self, this still works when the main thread has exited. */
	return lk_file_adopt(&tracker->pagemap,
			     syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap",
				     O_RDONLY | O_CLOEXEC));
}

void lk_tracker_check(struct kgc_os *os)
{
	struct lk_tracker *tracker = &os->tracker;
	int result = 0;

	if (tracker->unsupported)
		return;
	if (lk_file_fd(&tracker->pagemap) < 0) {
		lk_store(&tracker->pagemap.fd, 0);
		result = open_pagemap(tracker);
	}
	if (result >= 0 && lk_file_fd(&tracker->faults) < 0)
		result = start_tracking(os);
	/* A shortage may pass, and until then every page reads as written. */
	if (result < 0 && result != -EMFILE && result != -ENFILE && result != -ENOMEM) {
		lk_store(&tracker->unsupported, true);
		lk_tracker_close(tracker);
	}
}

void lk_tracker_close(struct lk_tracker *tracker)
{
	lk_file_close(&tracker->faults);
	lk_file_close(&tracker->pagemap);
}
