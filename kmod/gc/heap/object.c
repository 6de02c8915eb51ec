// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/heap/object.h"

static_assert(sizeof(unsigned long) == sizeof(u64));
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "states are read eight at a time");
static_assert(sizeof(struct kgc_map) <= KGC_MAP_STRIDE);
static_assert(KGC_MAX_OBJECT / KGC_PAGE_SIZE < 1 << 24, "a descriptor has 24 bits for a run");
static_assert(KGC_MAX_OBJECT / sizeof(u64) < U32_MAX);
static_assert(KGC_MAX_RESERVED <= BIT_ULL(KGC_TASK_KIND_SHIFT));
static_assert(KGC_CLASS_SIZE(KGC_CLASS_MAX_SMALL) == KGC_MAX_SMALL);
static_assert(KGC_MAX_BLOCK_PAGES * KGC_PAGE_SIZE * KGC_MAX_SMALL < BIT_ULL(32),
	      "or multiplying by the reciprocal is not exact");

#define CLASS_OF(size, pages)                                                           \
	{                                                                               \
		size, U32_MAX / (size) + 1, ((pages) << KGC_PAGE_SHIFT) / (size), pages \
	}
#define ONE_CLASS(c) CLASS_OF(KGC_CLASS_SIZE(c), KGC_CLASS_PAGES(c))
#define FOUR_CLASSES(c) ONE_CLASS(c), ONE_CLASS((c) + 1), ONE_CLASS((c) + 2), ONE_CLASS((c) + 3)

const struct kgc_class kgc_classes[KGC_SMALL_CLASSES] = {
	{},
	FOUR_CLASSES(1),
	FOUR_CLASSES(5),
	FOUR_CLASSES(9),
	FOUR_CLASSES(13),
	FOUR_CLASSES(17),
	FOUR_CLASSES(21),
	FOUR_CLASSES(25),
	FOUR_CLASSES(29),
	FOUR_CLASSES(33),
	FOUR_CLASSES(37),
	FOUR_CLASSES(41),
};

static u64 descriptor(const struct kgc_gc *gc, u32 page)
{
	if (!kgc_chunk_at(gc, page / KGC_CHUNK_PAGES))
		return KGC_CLASS_FREE;
	return READ_ONCE(kgc_place_of(gc, page)->map->pages[page % KGC_CHUNK_PAGES]);
}

bool kgc_span_at(const struct kgc_gc *gc, u64 offset, struct kgc_span *span)
{
	u64 top = (u64)kgc_nr_places(gc) << KGC_CHUNK_SHIFT, desc;
	u32 page;

	if (offset >= top)
		return false;
	page = kgc_page_of(array_index_nospec(offset, top));
	desc = descriptor(gc, page);
	if (KGC_DESC_CLASS(desc) == KGC_CLASS_TAIL) {
		page -= KGC_DESC_RUN(desc);
		desc = descriptor(gc, page);
		/* The marker and the census can meet an object that is half made. */
		if (KGC_DESC_CLASS(desc) != KGC_CLASS_LARGE)
			return false;
	}

	span->size_class = KGC_DESC_CLASS(desc);
	if (span->size_class == KGC_CLASS_FREE)
		return false;
	if (span->size_class == KGC_CLASS_LARGE) {
		span->pages = KGC_DESC_RUN(desc);
		span->size = kgc_page_offset(span->pages);
		span->slots = 1;
	} else {
		const struct kgc_class *class = &kgc_classes[span->size_class];

		page -= KGC_DESC_RUN(desc);
		span->pages = class->pages;
		span->size = class->size;
		span->slots = class->slots;
	}
	span->offset = kgc_page_offset(page);
	span->fresh = KGC_DESC_FRESH(desc);
	span->state = &kgc_place_of(gc, page)->map->state[page % KGC_CHUNK_PAGES * KGC_PAGE_SLOTS];
	span->kind = READ_ONCE(gc->kinds[KGC_DESC_KIND(desc)]);
	return span->kind;
}

bool kgc_span_next(const struct kgc_gc *gc, const struct kgc_chunk *chunk, enum kgc_set set,
		   struct kgc_span *span)
{
	u32 first = chunk->index * KGC_CHUNK_PAGES;
	u32 page = span->pages ? kgc_page_of(span->offset) - first + 1 : 0;

	page = find_next_bit(chunk->sets[set], KGC_CHUNK_PAGES, page);
	return page < KGC_CHUNK_PAGES && kgc_span_at(gc, kgc_page_offset(first + page), span);
}

bool kgc_object_at(const struct kgc_gc *gc, u64 address, struct kgc_object *object)
{
	u64 offset = address - gc->base;
	struct kgc_span span;

	/* The slot past a block's last has a state too: it is 0, and never fresh. */
	return kgc_span_at(gc, offset, &span) &&
	       kgc_span_object(&span, kgc_span_index(&span, offset), object);
}

bool kgc_address_is_young(const struct kgc_gc *gc, u64 address)
{
	struct kgc_object object;

	return kgc_object_at(gc, address, &object) && !(READ_ONCE(*object.state) & KGC_STATE_OLD);
}

bool kgc_state_claim(u8 *state, u8 claim, u8 bits)
{
	u8 old;

	do {
		old = READ_ONCE(*state);
		if (old & claim)
			return false;
	} while (cmpxchg(state, old, old | claim | bits) != old);
	return true;
}

bool kgc_state_unclaim(u8 *state, u8 claim)
{
	u8 old;

	do {
		old = READ_ONCE(*state);
		if (!(old & claim))
			return false;
	} while (cmpxchg(state, old, old & ~claim) != old);
	return true;
}

void kgc_heap_store(struct kgc_gc *gc, u64 offset, const u64 *words, size_t count)
{
	u64 *to = (u64 *)kgc_words_at(gc, offset);

	for (size_t i = 0; i < count; i++)
		WRITE_ONCE(to[i], kgc_load(&words[i]));
	if (kgc_testing(gc, KGC_TEST_NO_STORE_BARRIER))
		return;
	/* The kernel's alias bypasses the owner's page table, so no dirty bit records this. */
	for (u32 page = kgc_page_of(offset); kgc_page_offset(page) < offset + count * sizeof(u64);
	     page++) {
		kgc_page_add(gc, KGC_SET_DIRTY, page);
		kgc_page_add(gc, KGC_SET_WRITTEN, page);
	}
}

void kgc_edges_init_page(struct kgc_edges *edges, const struct kgc_object *object, u32 page)
{
	u64 start = kgc_page_offset(page);

	edges->object = *object;
	edges->words = min_t(u64, object->size / sizeof(u64), object->kind->words);
	edges->next = start > object->offset ? (start - object->offset) / sizeof(u64) : 0;
	edges->end = min_t(u64, edges->words,
			   (start + KGC_PAGE_SIZE - object->offset) / sizeof(u64));
}

bool kgc_edges_turn_page(struct kgc_edges *edges)
{
	u32 left = edges->words - edges->end;

	edges->end += min_t(u32, left, KGC_PAGE_WORDS);
	return left;
}

static const enum kgc_edge_type referent_edges[] = {
	[KGC_REF_SOFT] = KGC_EDGE_SOFT,
	[KGC_REF_WEAK] = KGC_EDGE_WEAK,
	[KGC_REF_FINAL] = KGC_EDGE_FINAL,
	[KGC_REF_PHANTOM] = KGC_EDGE_PHANTOM,
	[KGC_REF_EPHEMERON] = KGC_EDGE_EPHEMERON_KEY,
};

static void read_header_edge(const struct kgc_gc *gc, const struct kgc_object *object, u32 word,
			     struct kgc_edge *edge)
{
	bool active = !kgc_heap_load(gc, object->offset + KGC_REF_NEXT * sizeof(u64));
	u8 type = object->kind->ref_type;

	edge->address = word != KGC_REF_EXTRA || type == KGC_REF_EPHEMERON ? edge->word : 0;
	if (!active || word == KGC_REF_NEXT)
		edge->type = KGC_EDGE_PRECISE;
	else
		edge->type = word == KGC_REF_EXTRA ? KGC_EDGE_EPHEMERON_VALUE :
						     referent_edges[type];
}

bool kgc_edges_next(const struct kgc_gc *gc, struct kgc_edges *edges, struct kgc_edge *edge)
{
	const struct kgc_kind *kind = edges->object.kind;

	while (edges->next < edges->end) {
		u32 word = edges->next++;
		bool header = kind->scan == KGC_SCAN_REFERENCE && word < KGC_REF_WORDS;

		if (!header && !kgc_kind_pointers(kind, word, word + 1))
			continue;
		edge->slot = edges->object.offset + word * sizeof(u64);
		edge->word = kgc_heap_load(gc, edge->slot);
		if (header) {
			read_header_edge(gc, &edges->object, word, edge);
		} else {
			edge->address = kgc_kind_untag(kind, edge->word);
			if (kind->scan == KGC_SCAN_WEAK_TABLE)
				edge->type = KGC_EDGE_WEAK_TABLE;
			else
				edge->type = kind->ambiguous ? KGC_EDGE_AMBIGUOUS :
							       KGC_EDGE_PRECISE;
		}
		if (kgc_in_heap(gc, edge->address))
			return true;
	}
	return false;
}

void kgc_page_edges(struct kgc_worker *worker, u32 page, u8 states, kgc_edge_fn *fn)
{
	struct kgc_gc *gc = worker->gc;
	struct kgc_object object;
	struct kgc_edges edges;
	struct kgc_edge edge;
	struct kgc_span span;
	u32 index, end;

	if (!kgc_span_at(gc, kgc_page_offset(page), &span) || span.kind->scan == KGC_SCAN_NONE)
		return;
	index = kgc_span_index(&span, kgc_page_offset(page));
	end = kgc_span_page_end(&span, page);
	for (; (index = kgc_span_find(&span, index, end, states)) < end; index++) {
		kgc_span_object(&span, index, &object);
		kgc_edges_init_page(&edges, &object, page);
		while (kgc_edges_next(gc, &edges, &edge)) {
			fn(worker, &object, &edge);
			worker->credit--;
		}
	}
	kgc_worker_spend(worker, 16);
}
