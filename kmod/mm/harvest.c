// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finds out which pages were written. The CPU says so in the owner's page tables. Whatever goes
 * round those, or drops an entry, calls kgc_dirty_folio(), which sets a software card.
 */
#include <linux/bitmap.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>

#include "compat.h"
#include "heap.h"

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

/* Must not sleep. The page stays clean, so that the next write comes here again. */
bool kgc_dirty_folio(struct address_space *mapping, struct folio *folio)
{
	struct kgc_os *os = mapping->host->i_private;
	struct kgc_backing *backing;

	rcu_read_lock();
	backing = xa_load(&os->area.chunks, folio->index / KGC_CHUNK_FRAMES);
	if (backing) {
		/* Whoever takes the card must see the write. Pairs with take_cards(). */
		smp_mb__before_atomic();
		set_bit(folio->index % KGC_CHUNK_FRAMES, backing->cards);
	}
	rcu_read_unlock();
	return false;
}

static void take_cards(struct kgc_backing *backing, unsigned long *dirty)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(backing->cards); i++) {
		if (READ_ONCE(backing->cards[i]))
			dirty[i] |= xchg(&backing->cards[i], 0);
	}
}

/* Finds the first run of wanted frames from *@end on. */
static bool next_run(const unsigned long *wanted, unsigned int gap, unsigned int *first,
		     unsigned int *end)
{
	unsigned int page = find_next_bit(wanted, KGC_CHUNK_PAGES, *end * KGC_FRAME_PAGES);

	if (page == KGC_CHUNK_PAGES)
		return false;
	*first = page / KGC_FRAME_PAGES;
	do {
		page = find_next_zero_bit(wanted, KGC_CHUNK_PAGES, page);
		*end = DIV_ROUND_UP(page, KGC_FRAME_PAGES);
		page = find_next_bit(wanted, KGC_CHUNK_PAGES, page);
	} while (page < KGC_CHUNK_PAGES && page / KGC_FRAME_PAGES < *end + gap);
	return true;
}

static __always_inline void harvest_by_helper(struct kgc_os *os, u32 index,
					      const unsigned long *wanted, unsigned long *dirty)
{
	pgoff_t origin = (pgoff_t)index * KGC_CHUNK_FRAMES;
	unsigned int first, end = 0;

	while (next_run(wanted, HELPER_GAP, &first, &end))
		kgc_clean_and_record(os->area.file->f_mapping, origin + first, end - first, origin,
				     dirty);
}

static void map_again(struct kgc_os *os, unsigned long offset, void *memory, size_t size)
{
	if (!mmget_not_zero(os->mm))
		return;
	/* A fork may hold the lock and be waiting for us. The owner will fault the pages in. */
	if (mmap_read_trylock(os->mm)) {
		kgc_vma_populate(os, offset, memory, size);
		mmap_read_unlock(os->mm);
	}
	/* Tearing the mm down here could destroy the heap from one of its own workers. */
	mmput_async(os->mm);
}

/* Unmapping turns dirty bits into software cards, and the new entries are clean. */
static void harvest_by_unmap(struct kgc_os *os, u32 index, struct kgc_backing *backing,
			     const unsigned long *wanted)
{
	unsigned int first, end = 0;

	while (next_run(wanted, UNMAP_GAP, &first, &end)) {
		size_t skip = first * PAGE_SIZE, size = (end - first) * PAGE_SIZE;
		unsigned long offset = kgc_chunk_offset(index) + skip;

		unmap_mapping_range(os->area.file->f_mapping, offset, size, true);
		map_again(os, offset, (void *)backing->memory.words + skip, size);
	}
}

int kgc_os_harvest(struct kgc_os *os, u32 index, const unsigned long *wanted,
		   unsigned long *written)
{
	struct kgc_backing *backing = xa_load(&os->area.chunks, index);
	DECLARE_BITMAP(dirty, KGC_CHUNK_FRAMES) = {};
	unsigned int first, end;

	if (use_helper())
		harvest_by_helper(os, index, wanted, dirty);
	else
		harvest_by_unmap(os, index, backing, wanted);
	/* Last, because an entry that is dropped meanwhile moves its dirty bit here. */
	take_cards(backing, dirty);

	for_each_set_bitrange(first, end, dirty, KGC_CHUNK_FRAMES)
		bitmap_set(written, first * KGC_FRAME_PAGES, (end - first) * KGC_FRAME_PAGES);
	return 0;
}
