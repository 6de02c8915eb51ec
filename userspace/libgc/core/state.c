// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "libgc/core/state.h"

struct kgc_heap *lgc_heap;
bool lgc_interior;
size_t lgc_extra;
bool lgc_pausing;
struct kgc_visitor *lgc_visitor;
const void *lgc_disclaiming;

int GC_find_leak;
GC_word GC_gc_no;
GC_word GC_non_gc_bytes;

void GC_alloc_lock(void)
{
	lk_lock(lgc_need_heap());
}

void GC_alloc_unlock(void)
{
	lk_unlock(lgc_heap);
}

void *GC_call_with_alloc_lock(GC_fn_type fn, void *data)
{
	lgc_guard();

	return fn(data);
}
