// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The heap's size: its limits, and the figures that a program can ask for. */
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/threads/threads.h"

#include <string.h>

#define DEFAULT_DIVISOR 3

GC_word GC_free_space_divisor = DEFAULT_DIVISOR;
GC_on_heap_resize_proc GC_on_heap_resize;
void *GC_least_plausible_heap_addr = (void *)UINTPTR_MAX;
void *GC_greatest_plausible_heap_addr;

static const struct kgc_status no_heap;
static const struct kgc_status *status = &no_heap;

static size_t limit;
/* KGC_MAX_HEAP, which a program can lower but not raise. */
static size_t outer_limit;
/* What GC_expand_hp() has made the heap's size, though none of it is committed until used. */
static size_t promised;
static size_t last_size, peak_size;
static size_t last_reclaimed, reclaimed_before;
static GC_word applied_divisor = DEFAULT_DIVISOR;
static uint64_t default_growth;
static uint64_t full_ns;
static bool measuring;
static size_t declared_freed;
static size_t recycled_before;

static size_t effective_limit(void)
{
	return limit && limit < outer_limit ? limit : outer_limit;
}

void GC_set_max_heap_size(GC_word bytes)
{
	lgc_guard();

	limit = bytes && bytes < KGC_CHUNK_SIZE ? KGC_CHUNK_SIZE : bytes;
	if (lgc_heap && kgc_heap_set(lgc_heap, KGC_OPT_MAX_HEAP, effective_limit()))
		lgc_die("%s: %s", __func__, kgc_error());
}

void lgc_size_init(void)
{
	char *base = kgc_heap_base(lgc_heap);

	status = kgc_heap_status(lgc_heap);
	default_growth = status->options[KGC_OPT_GROWTH_PERCENT];
	outer_limit = status->options[KGC_OPT_MAX_HEAP] ?: kgc_heap_reserved(lgc_heap);
	if (limit)
		GC_set_max_heap_size(limit);
	/* A program's copy of these is a root, so neither may point at an object. */
	GC_least_plausible_heap_addr = base - WORD;
	GC_greatest_plausible_heap_addr = base + kgc_heap_reserved(lgc_heap);
}

int GC_expand_hp(size_t bytes)
{
	size_t size;

	lgc_need_heap();
	lgc_guard();
	size = lgc_add(GC_get_heap_size(), bytes);
	if (size > effective_limit())
		return 0;
	if (size > status->options[KGC_OPT_MIN_HEAP] &&
	    kgc_heap_set(lgc_heap, KGC_OPT_MIN_HEAP, size))
		return 0;
	promised = size;
	lgc_note_size();
	return 1;
}

/* Boehm's collector leaves room for about twice the live data over the divisor. */
void lgc_follow_divisor(void)
{
	GC_word divisor = GC_free_space_divisor;

	if (divisor == applied_divisor || !divisor)
		return;
	if (divisor == DEFAULT_DIVISOR)
		kgc_heap_set(lgc_heap, KGC_OPT_GROWTH_PERCENT, default_growth);
	else
		kgc_heap_set(lgc_heap, KGC_OPT_GROWTH_PERCENT, divisor < 20 ? 200 / divisor : 10);
	applied_divisor = divisor;
}

static size_t heap_size(void)
{
	size_t committed = status->committed_bytes, used = status->block_bytes;

	/* The limit is on blocks, and the chunks that hold them may come to more. */
	if (committed > effective_limit())
		committed = used > effective_limit() ? used : effective_limit();
	return committed > promised ? committed : promised;
}

size_t GC_get_heap_size(void)
{
	return heap_size();
}

static noinline void note_new_size(void)
{
	lgc_guard();

	last_size = GC_get_heap_size();
	if (last_size > peak_size)
		peak_size = last_size;
	if (GC_on_heap_resize)
		GC_on_heap_resize(last_size);
}

void lgc_note_size(void)
{
	if (unlikely(heap_size() != last_size))
		note_new_size();
}

void lgc_count_collection(const struct kgc_report *report)
{
	reclaimed_before += last_reclaimed;
	last_reclaimed = 0;
	if (report->used_before > report->used_after)
		last_reclaimed = report->used_before - report->used_after;
	if (measuring && report->kind == KGC_PAUSE_FULL)
		full_ns += report->pause_ns;
	declared_freed = 0;
	__atomic_store_n(&recycled_before, lgc_recycled_bytes(NULL), __ATOMIC_RELAXED);
	lgc_for_each_thread(thread)
		thread->freed_bytes = 0;
}

void GC_start_performance_measurement(void)
{
	measuring = true;
}

unsigned long GC_get_full_gc_total_time(void)
{
	return full_ns / 1000000;
}

static size_t recycled(void)
{
	return lgc_recycled_bytes(lgc_self ? &lgc_self->bins : NULL);
}

size_t GC_get_bytes_since_gc(void)
{
	size_t before = __atomic_load_n(&recycled_before, __ATOMIC_ACQUIRE);

	return lgc_heap ? kgc_bytes_since_collection(lgc_heap) + (recycled() - before) : 0;
}

size_t GC_get_total_bytes(void)
{
	return lgc_heap ? kgc_bytes_allocated(lgc_heap) + recycled() : 0;
}

size_t GC_get_memory_use(void)
{
	return status->block_bytes;
}

size_t GC_get_free_bytes(void)
{
	size_t size = GC_get_heap_size(), used = status->block_bytes;

	return size > used ? size - used : 0;
}

size_t GC_get_obtained_from_os_bytes(void)
{
	size_t size = GC_get_heap_size();

	return size > peak_size ? size : peak_size;
}

size_t GC_get_unmapped_bytes(void)
{
	size_t size = GC_get_heap_size();

	return size < peak_size ? peak_size - size : 0;
}

size_t GC_get_expl_freed_bytes_since_gc(void)
{
	size_t bytes;

	lgc_guard();
	bytes = declared_freed;
	lgc_for_each_thread(thread)
		bytes += thread->freed_bytes;
	return bytes;
}

void GC_incr_bytes_allocd(size_t bytes)
{
	lk_count_bytes(lgc_need_heap(), bytes);
}

void GC_incr_bytes_freed(size_t bytes)
{
	lgc_guard();

	declared_freed += bytes;
}

static void put(GC_word *result, size_t value)
{
	if (result)
		*result = value;
}

void GC_get_heap_usage_safe(GC_word *size, GC_word *unused, GC_word *unmapped, GC_word *since,
			    GC_word *total)
{
	lgc_guard();

	put(size, GC_get_heap_size());
	put(unused, GC_get_free_bytes());
	put(unmapped, GC_get_unmapped_bytes());
	put(since, GC_get_bytes_since_gc());
	put(total, GC_get_total_bytes());
}

size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s *result, size_t room)
{
	size_t unmapped = GC_get_unmapped_bytes(), since = GC_get_bytes_since_gc();
	struct GC_prof_stats_s stats = {
		.heapsize_full = GC_get_heap_size() + unmapped,
		.free_bytes_full = GC_get_free_bytes() + unmapped,
		.unmapped_bytes = unmapped,
		.bytes_allocd_since_gc = since,
		.allocd_bytes_before_gc = GC_get_total_bytes() - since,
		.non_gc_bytes = GC_non_gc_bytes,
		.gc_no = GC_gc_no,
		.markers_m1 = GC_parallel,
		.bytes_reclaimed_since_gc = last_reclaimed,
		.reclaimed_bytes_before_gc = reclaimed_before,
		.expl_freed_bytes_since_gc = GC_get_expl_freed_bytes_since_gc(),
		.obtained_from_os_bytes = GC_get_obtained_from_os_bytes(),
	};
	size_t filled = room < sizeof(stats) ? room : sizeof(stats);

	if (room)
		memcpy(memset(result, 0xff, room), &stats, filled);
	return filled;
}

size_t GC_get_prof_stats(struct GC_prof_stats_s *result, size_t room)
{
	lgc_guard();

	return GC_get_prof_stats_unsafe(result, room);
}

/* clang-format off */
LGC_ACCESSORS(GC_word, free_space_divisor, GC_free_space_divisor)
LGC_CALLBACK_ACCESSORS(GC_on_heap_resize_proc, on_heap_resize, GC_on_heap_resize)
/* clang-format on */
