// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The owner's page-table entries. The caller holds its mmap lock and kgc_area.lock. */
#include "base/compat.h"
#include "base/os.h"

#define INSERT_BATCH 64

/* Whether a mapping is guarded makes no difference to an entry that the module makes. */
static pgprot_t protection(const struct vm_area_struct *vma, bool lent)
{
	return vm_get_page_prot(lent ? vma->vm_flags & ~VM_SHARED : vma->vm_flags | VM_SHARED);
}

/* Maps what lies in @vma of the @size bytes at @start, passing over pages that are present. */
static int insert(struct vm_area_struct *vma, bool lent, unsigned long start, void *memory,
		  size_t size)
{
	/* A mapping that really had this flag would never merge again after an mprotect(). */
	struct vm_area_struct stand_in = {
		.vm_mm = vma->vm_mm,
		.vm_start = vma->vm_start,
		.vm_end = vma->vm_end,
		.vm_flags = VM_MIXEDMAP,
		.vm_page_prot = protection(vma, lent),
	};
	unsigned long address = max(start, vma->vm_start), end = min(start + size, vma->vm_end);
	struct page *pages[INSERT_BATCH];

	while (address < end) {
		unsigned long nr = min_t(unsigned long, PFN_DOWN(end - address), INSERT_BATCH);

		for (unsigned long i = 0; i < nr; i++)
			pages[i] = kgc_frame_at(memory + (address - start) + i * PAGE_SIZE);

		for (unsigned long left = nr; left;) {
			unsigned long done = nr - left;
			int err;

			err = vm_insert_pages(&stand_in, address + done * PAGE_SIZE, pages + done,
					      &left);
			kgc_mm_flush_resident(vma->vm_mm);
			if (err == -EBUSY)
				left--;
			else if (err)
				return err;
		}
		address += nr * PAGE_SIZE;
	}
	return 0;
}

/* A read-only entry cannot become dirty under us, and the TLB may go on seeing it for a while. */
static int allow_write(pte_t *entry, unsigned long address, void *writable)
{
	pte_t old = ptep_get(entry), new;

	if (!pte_present(old) || pte_write(old) || kgc_pte_is_watched(old))
		return 0;
	new = pfn_pte(pte_pfn(old), *(pgprot_t *)writable);
	set_pte(entry, pte_dirty(old) ? pte_mkdirty(new) : new);
	return 0;
}

/* For a chunk whose words are not lent. It saves each page a fault of its own. */
void kgc_entries_allow_writes(struct kgc_os *os, struct kgc_backing *backing)
{
	unsigned long start = os->area.base + kgc_chunk_offset(backing->index);
	unsigned long end = start + KGC_CHUNK_SIZE;
	struct vm_area_struct *vma;

	VMA_ITERATOR(vmi, os->mm, start);

	mmap_assert_locked(os->mm);
	lockdep_assert_held(&os->area.lock);
	kgc_writes_open(os, backing);
	for_each_vma_range(vmi, vma, end) {
		unsigned long from = max(start, vma->vm_start), to = min(end, vma->vm_end);
		pgprot_t writable = protection(vma, false);

		if (kgc_vma_maps(vma, os) && vma->vm_flags & VM_WRITE)
			apply_to_page_range(os->mm, from, to - from, allow_write, &writable);
	}
}

void kgc_entries_reopen(struct kgc_os *os, struct kgc_backing *backing)
{
	if (kgc_writes_want_reopening(backing) && !kgc_words_are_lent(backing) &&
	    !READ_ONCE(backing->hidden[KGC_PART_WORDS]))
		kgc_entries_allow_writes(os, backing);
}

static int fill(struct kgc_os *os, struct kgc_hold *hold, size_t skip, size_t size)
{
	unsigned long offset = kgc_part_offset(&os->area, hold->index, hold->part) + skip;
	unsigned long start = os->area.base + offset;
	struct vm_area_struct *vma;
	int err = 0;

	VMA_ITERATOR(vmi, os->mm, start);

	if (hold->lent && hold->borrowed)
		WRITE_ONCE(hold->piece->seen, true);
	for_each_vma_range(vmi, vma, start + size) {
		/* mremap() can stretch a mapping of words over where the window was. */
		if (!err && kgc_vma_maps(vma, os) &&
		    kgc_vma_is_of_words(vma) == (hold->part == KGC_PART_WORDS))
			err = insert(vma, hold->lent, start, hold->piece->memory + skip, size);
	}
	return err;
}

/*
 * Maps @size bytes of a part, from @skip on. What this leaves out, a fault will fill in. -EAGAIN says
 * that its loan has to end first.
 */
int kgc_entries_fill(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part,
		     size_t skip, size_t size)
{
	struct kgc_hold *hold = backing->holds[part];
	int err;

	mmap_assert_locked(os->mm);
	lockdep_assert_held(&os->area.lock);
	if (os->area.closed)
		return 0;
	if (part == KGC_PART_MAP)
		return fill(os, hold, skip, size);

	if (!kgc_discard_begin_fill(backing))
		return -EAGAIN;
	kgc_stall(fill_began);
	if (!hold->lent)
		kgc_writes_stir(os, backing);
	err = fill(os, hold, skip, size);
	kgc_discard_end_fill(os, backing);
	return err;
}

/* Maps all of a part, so that its other pages do not fault in their turn. */
int kgc_entries_show(struct kgc_os *os, struct kgc_backing *backing, enum kgc_part part)
{
	int err;

	lockdep_assert_held_write(&os->area.lock);
	kgc_resident_note(os, backing->index, part, false);
	err = kgc_entries_fill(os, backing, part, 0, kgc_part_size(part));
	if (err)
		kgc_resident_note(os, backing->index, part, true);
	return err;
}

/*
 * Calls @fn for a chunk's first entry alone, since a call for each would cost more than the reading.
 * A page table is an array with one lock, which is held, and an aligned chunk lies in one table, so
 * the other entries are as safe to read. Should the owner have mapped something else over some of
 * them, they only cause needless work. Returns whether @fn was called, and returned 0.
 */
static bool read_table(struct kgc_os *os, struct kgc_backing *backing, pte_fn_t fn, void *data)
{
	unsigned long address = os->area.base + kgc_chunk_offset(backing->index);
	struct page *first = kgc_frame_at(kgc_part_memory(backing, KGC_PART_WORDS));
	struct vm_area_struct *vma;

	static_assert(PMD_SIZE % KGC_CHUNK_SIZE == 0);
	mmap_assert_locked(os->mm);
	/* There may be no table, and apply_to_page_range() would allocate one. */
	if (!kgc_page_entries(first) || pte_index(address) + KGC_CHUNK_FRAMES > PTRS_PER_PTE)
		return false;
	/* The owner may have just unmapped the chunk, or put a huge page in its place. */
	vma = vma_lookup(os->mm, address);
	return vma && kgc_vma_maps(vma, os) &&
	       !apply_to_page_range(os->mm, address, PAGE_SIZE, fn, data);
}

static int note_dirty(pte_t *entries, unsigned long address, void *dirty)
{
	for (unsigned int frame = 0; frame < KGC_CHUNK_FRAMES; frame++) {
		if (unlikely(pte_dirty(ptep_get(&entries[frame]))))
			__set_bit(frame, dirty);
	}
	return 0;
}

/* Returns false if it could not look. */
bool kgc_entries_find_dirty(struct kgc_os *os, struct kgc_backing *backing, unsigned long *dirty)
{
	return read_table(os, backing, note_dirty, dirty);
}

static int refuse_writable(pte_t *entries, unsigned long address, void *unused)
{
	for (unsigned int frame = 0; frame < KGC_CHUNK_FRAMES; frame++) {
		pte_t entry = ptep_get(&entries[frame]);

		if (pte_write(entry) || pte_dirty(entry))
			return -EBUSY;
	}
	return 0;
}

/* Whether they are known to be read-only and clean. mprotect() would make a dirty one writable. */
bool kgc_entries_are_protected(struct kgc_os *os, struct kgc_backing *backing)
{
	return read_table(os, backing, refuse_writable, NULL);
}
