// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finds out which pages were written. The CPU says so in the owner's page tables; writes.c has the
 * writes that go round those.
 */
#include <linux/bitmap.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>

#include "base/compat.h"
#include "base/os.h"

/* Each run of frames costs a TLB flush, so runs are joined across gaps shorter than these. */
#define HELPER_GAP 64
#define UNMAP_GAP 8

enum {
	HARVEST_AUTO,
	HARVEST_UNMAP
};

static const char *const choices[] = { [HARVEST_AUTO] = "auto", [HARVEST_UNMAP] = "unmap" };
/* Both methods leave the same state behind, so this can change at any time. */
static int choice;

static int set_choice(const char *value, const struct kernel_param *param)
{
	int found = sysfs_match_string(choices, value);

	if (found < 0)
		return found;
	WRITE_ONCE(choice, found);
	return 0;
}

static int get_choice(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", choices[READ_ONCE(choice)]);
}

static const struct kernel_param_ops choice_ops = { .set = set_choice, .get = get_choice };
module_param_cb(harvest, &choice_ops, NULL, 0644);
MODULE_PARM_DESC(harvest, "How to read dirty bits: auto (default) or unmap");

static __always_inline bool use_helper(void)
{
	return IS_ENABLED(CONFIG_MAPPING_DIRTY_HELPERS) && READ_ONCE(choice) == HARVEST_AUTO;
}

const char *kgc_harvest_name(void)
{
	return use_helper() ? "helper" : "unmap";
}

/*
 * It stops, and does not say so, at a mapping that a guard has unshared. On a host's file it would take
 * the host's dirty bits too.
 */
static __always_inline bool can_use_helper(struct kgc_os *os)
{
	lockdep_assert_held(&os->area.lock);
	return use_helper() && !(KGC_GUARD_UNSHARES && os->area.guarded) && !os->area.host;
}

/* A fork may hold the mmap lock and be waiting for us, so callers must be able to do without. */
static bool try_lock_mm(struct mm_struct *mm)
{
	if (!mmget_not_zero(mm))
		return false;
	if (mmap_read_trylock(mm))
		return true;
	mmput_async(mm);
	return false;
}

static void unlock_mm(struct mm_struct *mm)
{
	mmap_read_unlock(mm);
	/* Tearing the mm down here could destroy the heap from one of its own workers. */
	mmput_async(mm);
}

/*
 * Most old pages are clean, and reading their entries costs far less than either way of cleaning
 * them. A write that this misses is left for the next harvest.
 */
static bool find_dirty(struct kgc_os *os, struct kgc_backing *backing, unsigned long *dirty)
{
	bool found;

	if (!try_lock_mm(os->mm))
		return false;
	kgc_entries_reopen(os, backing);
	found = kgc_entries_find_dirty(os, backing, dirty);
	unlock_mm(os->mm);
	return found;
}

/* Finds the first run of @frames from *@end on. */
static bool next_run(const unsigned long *frames, unsigned int gap, unsigned int *first,
		     unsigned int *end)
{
	unsigned int next = find_next_bit(frames, KGC_CHUNK_FRAMES, *end);

	if (next == KGC_CHUNK_FRAMES)
		return false;
	*first = next;
	do {
		*end = find_next_zero_bit(frames, KGC_CHUNK_FRAMES, next);
		next = find_next_bit(frames, KGC_CHUNK_FRAMES, *end);
	} while (next < KGC_CHUNK_FRAMES && next < *end + gap);
	return true;
}

/* Clean entries cost the helper little, so one call serves all of @todo in a run of @wanted. */
static __always_inline void harvest_by_helper(struct kgc_os *os, u32 index,
					      const unsigned long *wanted,
					      const unsigned long *todo, unsigned long *dirty)
{
	pgoff_t origin = (pgoff_t)index * KGC_CHUNK_FRAMES;
	unsigned int first, end = 0;

	while (next_run(wanted, HELPER_GAP, &first, &end)) {
		first = find_next_bit(todo, end, first);
		if (first < end)
			kgc_clean_and_record(os->area.file->f_mapping, origin + first,
					     find_last_bit(todo, end) + 1 - first, origin, dirty);
	}
}

/* Unmapping turns dirty bits into software cards, and the new entries are clean. */
static void harvest_by_unmap(struct kgc_os *os, struct kgc_backing *backing,
			     const unsigned long *todo)
{
	unsigned int first, end = 0;

	while (next_run(todo, UNMAP_GAP, &first, &end)) {
		size_t skip = first * PAGE_SIZE, size = (end - first) * PAGE_SIZE;

		kgc_resident_unmap(os, backing->index, KGC_PART_WORDS, skip, size);
		kgc_stall(harvest_unmapped);
		/* Failing this, the owner faults the pages in. */
		if (!READ_ONCE(backing->hidden[KGC_PART_WORDS]) && try_lock_mm(os->mm)) {
			kgc_entries_fill(os, backing, KGC_PART_WORDS, skip, size);
			unlock_mm(os->mm);
		}
	}
}

static void clean_entries(struct kgc_os *os, struct kgc_backing *backing,
			  const unsigned long *pages, unsigned long *dirty)
{
	DECLARE_BITMAP(wanted, KGC_CHUNK_FRAMES) = {};
	DECLARE_BITMAP(todo, KGC_CHUNK_FRAMES) = {};
	unsigned int first, end;

	if (!find_dirty(os, backing, todo))
		bitmap_fill(todo, KGC_CHUNK_FRAMES);
	kgc_stall(harvest_read_table);
	if (bitmap_empty(todo, KGC_CHUNK_FRAMES))
		return;
	for_each_set_bitrange(first, end, pages, KGC_CHUNK_PAGES)
		bitmap_set(wanted, first / KGC_FRAME_PAGES,
			   DIV_ROUND_UP(end, KGC_FRAME_PAGES) - first / KGC_FRAME_PAGES);
	bitmap_and(todo, todo, wanted, KGC_CHUNK_FRAMES);

	if (can_use_helper(os))
		harvest_by_helper(os, backing->index, wanted, todo, dirty);
	else
		harvest_by_unmap(os, backing, todo);
}

int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	DECLARE_BITMAP(dirty, KGC_CHUNK_FRAMES) = {};

	/* A fork holds the lock while dirty bits are on their way to the cards. */
	down_read(&os->area.lock);
	if (!kgc_words_are_lent(backing))
		clean_entries(os, backing, wanted, dirty);
	kgc_stall(harvest_cleaned);
	/* Last, because an entry that is dropped meanwhile moves its dirty bit here. */
	kgc_writes_take(backing, dirty, written);
	up_read(&os->area.lock);
	return 0;
}

bool kgc_os_harvest_is_final(void)
{
	return true;
}

static __always_inline void protect_by_helper(struct kgc_os *os, u32 first, u32 end)
{
	struct address_space *mapping = os->area.file->f_mapping;

	kgc_write_protect(mapping, (pgoff_t)first * KGC_CHUNK_FRAMES,
			  (pgoff_t)(end - first) * KGC_CHUNK_FRAMES);
	for (u32 index = first; index < end; index++) {
		struct kgc_backing *backing = xa_load(&os->area.chunks, index);
		DECLARE_BITMAP(dirty, KGC_CHUNK_FRAMES) = {};
		pgoff_t origin = (pgoff_t)index * KGC_CHUNK_FRAMES;

		if (!kgc_entries_find_dirty(os, backing, dirty) ||
		    !bitmap_empty(dirty, KGC_CHUNK_FRAMES))
			kgc_clean_and_record(mapping, origin, KGC_CHUNK_FRAMES, origin, dirty);
		kgc_writes_keep(backing, dirty);
		cond_resched();
	}
}

static void protect(struct kgc_os *os, u32 first, u32 end)
{
	if (can_use_helper(os)) {
		protect_by_helper(os, first, end);
		return;
	}
	for (u32 index = first; index < end; index++) {
		kgc_resident_hide(os, index, KGC_PART_WORDS);
		cond_resched();
	}
}

static bool needs_protecting(struct kgc_os *os, struct kgc_backing *backing)
{
	return !kgc_words_are_lent(backing) && !kgc_entries_are_protected(os, backing);
}

/* Like the next, for one chunk. Its dirty bits become software cards. */
void kgc_harvest_protect_chunk(struct kgc_os *os, struct kgc_backing *backing)
{
	lockdep_assert_held_write(&os->area.lock);
	if (needs_protecting(os, backing))
		protect(os, backing->index, backing->index + 1);
}

/* For a fork: leaves every entry of the heap read-only and clean, or takes it away. */
void kgc_harvest_protect(struct kgc_os *os)
{
	struct kgc_backing *backing;
	u32 first = 0, end = 0;
	unsigned long index;

	mmap_assert_write_locked(os->mm);
	lockdep_assert_held_write(&os->area.lock);
	xa_for_each(&os->area.chunks, index, backing) {
		if (!needs_protecting(os, backing))
			continue;
		if (index != end) {
			if (first < end)
				protect(os, first, end);
			first = index;
		}
		end = index + 1;
	}
	if (first < end)
		protect(os, first, end);
	xa_for_each(&os->area.chunks, index, backing)
		kgc_writes_shut(backing, false);
}
