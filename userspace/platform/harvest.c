// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cards from userfaultfd's asynchronous write-protection, read and re-armed by PAGEMAP_SCAN. A page
 * that was never armed reads as written.
 */
#include "platform/os.h"

#include <errno.h>
#include <limits.h>
#include <linux/bitops.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.7's interface, under names that do not clash with newer headers. */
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

/* Collapsing a chunk, and scanning all its cards after that, cost as much as this many small scans. */
#define COLLAPSE_AFTER_PAUSES 400
#define MAX_DEFERRALS 2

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

bool lk_harvest_works(struct kgc_os *os)
{
	unsigned long written[CHUNK_WORDS];

	return !scan(os->tracker.pagemap.fd, os->base, 0, 1, false, written);
}

static void all_written(unsigned long *written)
{
	memset(written, 0xff, CHUNK_WORDS * sizeof(*written));
}

static unsigned int count_pages(const unsigned long *pages)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < CHUNK_WORDS; i++)
		count += __builtin_popcountl(pages[i]);
	return count;
}

/* While the program runs, it may close descriptors; the next pause will mend that. */
static int pagemap_of(struct kgc_os *os)
{
	return lk_load_acquire(&os->gang.in_pause) ? lk_load(&os->tracker.pagemap.fd) :
						     lk_file_fd(&os->tracker.pagemap);
}

/* A page that was pinned when it was armed can be written unseen until no pin is left. */
static void allow_for_pins(struct kgc_os *os, struct lk_chunk *chunk, unsigned long *written)
{
	bool excluded = lk_load(&os->pins.excluded), in_pause = lk_load(&os->gang.in_pause);

	if (excluded && next_of(written, 0) < KGC_CHUNK_PAGES)
		lk_store(&os->pins.armed, true);
	for (unsigned int i = 0; i < CHUNK_WORDS; i++) {
		unsigned long both = written[i] | chunk->unproven[i];

		if (excluded || in_pause)
			written[i] = both;
		chunk->unproven[i] = excluded ? 0 : both;
	}
}

/* Pins can be ruled out only while the program is stopped. */
bool kgc_os_harvest_is_final(void)
{
	return false;
}

static void harvest_chunk(struct kgc_os *os, u32 index, const unsigned long *wanted,
			  unsigned long *written)
{
	struct lk_tracker *tracker = &os->tracker;
	struct lk_chunk *chunk = lk_chunk_at(os, index);
	unsigned int epoch = lk_load_acquire(&tracker->epoch);
	bool was_armed = lk_load(&chunk->armed[0]);
	int pagemap = pagemap_of(os);

	if (pagemap <= 0 || harvest(pagemap, os->base + index * KGC_CHUNK_SIZE, wanted, written)) {
		lk_store(&tracker->suspect, true);
		all_written(written);
	} else if (epoch > 1 && chunk->epoch != epoch) {
		all_written(written);
	}
	chunk->epoch = epoch;
	chunk->cooled_at = 0;
	if (was_armed ? next_of(written, 0) < KGC_CHUNK_PAGES :
			count_pages(wanted) < KGC_CHUNK_PAGES)
		lk_store(&chunk->huge, false);
	allow_for_pins(os, chunk, written);
	for (unsigned int i = 0; i < CHUNK_WORDS; i++)
		if (wanted[i] & ~lk_load(&chunk->armed[i]))
			__atomic_fetch_or(&chunk->armed[i], wanted[i], __ATOMIC_RELAXED);
}

/*
 * A huge page is 18 times cheaper to scan, and stays one only if it is armed whole. So that waits a
 * little for the allocator to move on.
 */
int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written)
{
	struct lk_chunk *chunk = lk_chunk_at(os, index);
	unsigned long all[CHUNK_WORDS];

	if (lk_load(&os->tracker.lost))
		return -EOPNOTSUPP;
	if (lk_load(&chunk->huge) && !lk_load(&chunk->armed[0])) {
		bool in_use = lk_load(&chunk->granted_at) == lk_load(&os->status->collections);

		if (in_use && chunk->deferrals < MAX_DEFERRALS) {
			chunk->deferrals += lk_load(&os->gang.in_pause);
			return -EAGAIN;
		}
		if (!in_use && count_pages(wanted) >= KGC_CHUNK_PAGES / 2)
			wanted = memset(all, 0xff, sizeof(all));
	}
	harvest_chunk(os, index, wanted, written);
	return 0;
}

bool kgc_os_cool(struct kgc_os *os, u32 index, unsigned long *written)
{
	unsigned long all[CHUNK_WORDS];

	if (lk_load(&os->tracker.lost))
		return false;
	all_written(all);
	harvest_chunk(os, index, all, written);
	lk_chunk_at(os, index)->cooled_at = os->status->collections + 1;
	return true;
}

/* The first chunk from @first up to @end that has a written page, or @end; or an error. */
static long find_written(struct kgc_os *os, int pagemap, u32 first, u32 end)
{
	struct region region;
	struct scan arg = {
		.size = sizeof(arg),
		.flags = SCAN_CHECK_WPASYNC,
		.start = os->base + first * KGC_CHUNK_SIZE,
		.end = os->base + end * KGC_CHUNK_SIZE,
		.regions = (uintptr_t)&region,
		.max_regions = 1,
		.max_pages = 1,
		.all_of = CATEGORY_WRITTEN,
		.returned = CATEGORY_WRITTEN,
	};
	long count = syscall(SYS_ioctl, pagemap, IOC_SCAN, &arg);

	if (count < 0 || (!count && arg.walk_end != arg.end))
		return -EIO;
	return count ? (region.start - os->base) / KGC_CHUNK_SIZE : end;
}

int kgc_os_find_stirred(struct kgc_os *os, const unsigned long *cold, unsigned long *active, u32 nr,
			bool paused)
{
	struct lk_tracker *tracker = &os->tracker;
	unsigned int epoch = lk_load_acquire(&tracker->epoch);
	int pagemap = pagemap_of(os);
	/* A new registration has forgotten the writes before it. */
	bool blind = pagemap <= 0 || (epoch > 1 && tracker->cold_epoch != epoch);

	for (u32 index = 0, end = 0; (index = find_next_bit(cold, nr, index)) < nr; index++) {
		long found = index;

		if (index >= end)
			end = find_next_zero_bit(cold, nr, index);
		if (!blind)
			found = find_written(os, pagemap, index, end);
		blind |= found < 0;
		if (found == end) {
			index = end;
			continue;
		}
		index = found < 0 ? index : found;
		set_bit(index, active);
	}
	tracker->cold_epoch = epoch;
	return 0;
}

/* Returns whether any of the block's pages was thought to be armed. */
static bool forget_armed(struct kgc_os *os, const struct uffdio_range *block)
{
	uint64_t first = (block->start - os->base) >> KGC_PAGE_SHIFT;
	bool any = false;

	for (uint64_t page = first; page < first + (block->len >> KGC_PAGE_SHIFT); page++) {
		struct lk_chunk *chunk = lk_chunk_at(os, page / KGC_CHUNK_PAGES);
		uint64_t *word = &chunk->armed[page % KGC_CHUNK_PAGES / 64],
			 bit = 1ULL << page % 64;

		if (lk_load(word) & bit) {
			__atomic_fetch_and(word, ~bit, __ATOMIC_RELAXED);
			lk_store(&chunk->huge, false);
			any = true;
		}
	}
	return any;
}

/* If this fails, the pages just take their faults. */
static void disarm(struct kgc_os *os, int *fd, const struct uffdio_range *range)
{
	struct uffdio_writeprotect arg = { .range = *range };

	if (!range->len)
		return;
	*fd = *fd ?: lk_file_fd(&os->tracker.faults);
	if (*fd > 0)
		syscall(SYS_ioctl, *fd, UFFDIO_WRITEPROTECT, &arg);
}

/* Blocks that are handed out are about to be written, and one call is cheaper than their faults. */
void lk_harvest_disarm(struct kgc_os *os, const struct kgc_ioc_refill *refill)
{
	const struct kgc_order *orders = (void *)(uintptr_t)refill->orders;
	const struct kgc_grant *grants = (void *)(uintptr_t)refill->grants;
	struct uffdio_range stretch = {};
	int fd = 0;

	for (uint32_t i = 0; i < refill->out_nr_grants; i++) {
		const struct kgc_order *order = &orders[grants[i].order];
		struct uffdio_range block = { grants[i].address, order->bytes & -KGC_PAGE_SIZE };

		lk_store(&lk_chunk_at(os, (block.start - os->base) / KGC_CHUNK_SIZE)->granted_at,
			 lk_load(&os->status->collections));
		if (order->size_class != KGC_CLASS_LARGE)
			block.len = KGC_CLASS_PAGES(order->size_class) * KGC_PAGE_SIZE;
		/* A small order is only a guess that its size class will be used again. */
		if (order->bytes < 2 * KGC_MAX_SMALL || !forget_armed(os, &block))
			continue;
		if (block.start + block.len == stretch.start) {
			stretch = (struct uffdio_range){ block.start, block.len + stretch.len };
		} else if (stretch.start + stretch.len == block.start) {
			stretch.len += block.len;
		} else {
			disarm(os, &fd, &stretch);
			stretch = block;
		}
	}
	disarm(os, &fd, &stretch);
}

/* Between pauses: looks at one chunk, and makes it a huge page again if it has been cold for long. */
void lk_harvest_tidy(struct kgc_os *os)
{
	u32 nr = lk_load(&os->status->top) >> KGC_CHUNK_SHIFT, index;
	uint64_t cycle = lk_load(&os->status->cycle);
	struct uffdio_range range;
	struct lk_chunk *chunk;
	int fd = 0;

	/* The marker harvests too, and only the pause that parks it orders that before this. */
	if (!nr || cycle == KGC_CYCLE_MARKING || cycle == KGC_CYCLE_MARKED)
		return;
	index = os->tracker.to_collapse++ % nr;
	chunk = lk_chunk_at(os, index);
	if (!chunk->committed || !chunk->dense || chunk->huge || !chunk->cooled_at ||
	    os->status->collections < chunk->cooled_at + COLLAPSE_AFTER_PAUSES)
		return;
	range = (struct uffdio_range){ os->base + index * KGC_CHUNK_SIZE, KGC_CHUNK_SIZE };
	forget_armed(os, &range);
	disarm(os, &fd, &range);
	chunk->huge = lk_chunk_collapse(os, index);
	chunk->dense = chunk->huge;
}
