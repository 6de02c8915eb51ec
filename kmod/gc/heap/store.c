// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/base/status.h"
#include "gc/heap/store.h"

void kgc_heap_store(struct kgc_space *space, u64 offset, const u64 *words, size_t count)
{
	u64 *to = (u64 *)kgc_words_at(space, offset);

	for (size_t i = 0; i < count; i++)
		WRITE_ONCE(to[i], kgc_load(&words[i]));
	if (kgc_testing(space->status, KGC_TEST_NO_STORE_BARRIER))
		return;
	/* The kernel's alias bypasses the owner's page table, so no dirty bit records this. */
	for (u32 page = kgc_page_of(offset); kgc_page_offset(page) < offset + count * sizeof(u64);
	     page++) {
		kgc_page_add(space, KGC_SET_DIRTY, page);
		kgc_page_add(space, KGC_SET_WRITTEN, page);
	}
}
