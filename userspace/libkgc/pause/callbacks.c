// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Answering the collector about callback objects. A chain of them comes one to a batch, and would cost a
 * round trip for each link. So with a small batch, the objects that it leads to are traced unasked.
 */
#include "libkgc/heap/lookup.h"
#include "libkgc/pause/pause.h"

#define SMALL_BATCH 16
#define MAX_AHEAD (1 << (AHEAD_BITS - 1))
#define AHEAD_BITS 12
/* The chain may pass through a few small conservative objects. */
#define MAX_DETOURS 8
#define MAX_DETOUR_BYTES 128

/* @seen is an open hash table of the objects in @traced, and is empty between batches. */
struct ahead {
	uintptr_t seen[1 << AHEAD_BITS];
	uintptr_t *places[MAX_AHEAD];
	uintptr_t traced[MAX_AHEAD];
	size_t count;
};

/* Under the world lock. It is mapped, as the library's variables may be roots. */
static struct ahead *ahead;

static __always_inline bool first_sight(uintptr_t object)
{
	size_t at = (object / KGC_GRANULE) * 0x9e3779b97f4a7c15ULL >> (64 - AHEAD_BITS);

	for (; ahead->seen[at]; at = (at + 1) % (1 << AHEAD_BITS)) {
		if (ahead->seen[at] == object)
			return false;
	}
	ahead->seen[at] = object;
	ahead->places[ahead->count] = &ahead->seen[at];
	ahead->traced[ahead->count++] = object;
	return true;
}

/* Follows only what the collector would: @word is an answer, or in an object that one leads to. */
static __attribute__((noinline)) void follow(struct kgc_heap *heap, uintptr_t word,
					     unsigned int done)
{
	uintptr_t words[MAX_DETOURS * MAX_DETOUR_BYTES / sizeof(word) + 1];
	unsigned int detours = 0, count = 1;
	struct kgc_object object;

	words[0] = word;
	for (unsigned int i = 0; i < count && ahead->count < MAX_AHEAD; i++) {
		const struct lk_kind *kind;

		if (!kgc_lookup_slot(heap, (void *)words[i], &object) || object.state & done ||
		    (i && words[i] != (uintptr_t)object.base))
			continue;
		kind = &heap->kinds[object.kind];
		if (kind->scan == KGC_SCAN_CALLBACK && first_sight((uintptr_t)object.base))
			kind->trace(&heap->answers, object.base, object.size, kind->data);
		if (kind->scan == KGC_SCAN_CONSERVATIVE && object.size <= MAX_DETOUR_BYTES &&
		    detours++ < MAX_DETOURS) {
			for (size_t at = 0; at < object.size / sizeof(word); at++)
				words[count++] = lk_load((uintptr_t *)object.base + at);
		}
	}
}

/*
 * Traces the answers from the @i-th on while they name objects in the block of @slot, as a chain's mostly
 * do. Returns the index of the first that does not.
 */
static size_t trace_in_block(struct kgc_heap *heap, size_t i, const struct lk_slot *slot,
			     unsigned int done)
{
	const uintptr_t block = slot->block, page = lk_page_in_chunk(block);
	const uintptr_t bytes = KGC_CLASS_PAGES(slot->size_class) * KGC_PAGE_SIZE;
	const struct lk_class class = lk_classes[slot->size_class - 1];
	const struct kgc_map *map = lk_map_of(heap, block);
	const uint64_t desc = lk_load(&map->pages[page]);
	const struct lk_kind *kind = &heap->kinds[KGC_DESC_KIND(desc)];
	const struct lk_vec *words = &heap->answers.words;

	for (; i < lk_vec_len(words, uintptr_t) && ahead->count < MAX_AHEAD; i++) {
		/* Going by the word and not by its index lets the CPU run ahead on the chain. */
		uintptr_t start = ((uintptr_t *)words->data)[i] & -KGC_GRANULE;
		uint64_t index = (start - block) * class.reciprocal >> 32;
		unsigned int state;

		if (start - block >= bytes || start - block != index * class.size)
			break;
		state = lk_load(&map->state[page * KGC_PAGE_SLOTS + index]);
		if (kgc_state_exists(state, index, KGC_DESC_FRESH(desc)) && !(state & done) &&
		    first_sight(start))
			kind->trace(&heap->answers, (void *)start, class.size, kind->data);
	}
	return i;
}

static void trace_ahead(struct kgc_heap *heap, bool old_too)
{
	unsigned int done = KGC_STATE_MARK | (old_too ? 0 : KGC_STATE_OLD);
	struct lk_vec *words = &heap->answers.words;

	for (size_t i = 0, next; i < lk_vec_len(words, uintptr_t) && ahead->count < MAX_AHEAD;
	     i = MAX(next, i + 1)) {
		uintptr_t word = ((uintptr_t *)words->data)[i];
		struct kgc_object object;
		struct lk_slot slot;

		next = i;
		if (!lk_find_slot(heap, word, &object, &slot) || object.state & done)
			continue;
		if (slot.size_class != KGC_CLASS_LARGE &&
		    heap->kinds[object.kind].scan == KGC_SCAN_CALLBACK)
			next = trace_in_block(heap, i, &slot, done);
		if (next == i)
			follow(heap, word, done);
	}
	for (size_t i = 0; i < ahead->count; i++)
		*ahead->places[i] = 0;
}

/* The links of a chain are among the answers in the order of their tracing, and need to be told only once. */
static void drop_traced(struct lk_vec *answers)
{
	uintptr_t *words = answers->data, *kept = words;
	const uintptr_t *traced = ahead->traced, *end = traced + ahead->count;

	for (size_t i = 0, count = lk_vec_len(answers, uintptr_t); i < count; i++) {
		if (traced < end && words[i] == *traced)
			traced++;
		else
			*kept++ = words[i];
	}
	answers->used = (kept - words) * sizeof(*words);
}

int lk_answer_batch(struct kgc_heap *heap, struct kgc_ioc_pause *arg)
{
	struct kgc_range *ranges, traced = { .flags = KGC_RANGE_TRACED };

	lk_visitor_reset(&heap->answers);
	ahead = ahead ?: lk_map(sizeof(*ahead));
	/* It goes first, so that the collector knows of them before it comes across them. */
	if (!lk_vec_push(&heap->answers.ranges, traced))
		return lk_no_memory();
	lk_trace(heap, heap->batch, arg->out_nr_batch);
	if (ahead && arg->out_nr_batch <= SMALL_BATCH) {
		ahead->count = 0;
		trace_ahead(heap, arg->out_traces_old);
		drop_traced(&heap->answers.words);
		ranges = heap->answers.ranges.data;
		ranges->start = (uintptr_t)ahead->traced;
		ranges->end = (uintptr_t)(ahead->traced + ahead->count);
	}
	arg->at = (struct kgc_safepoint){};
	return lk_visitor_seal(&heap->answers, &arg->at);
}
